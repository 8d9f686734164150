"""Stages, their manifests and their runner, and the object that a notebook holds."""
