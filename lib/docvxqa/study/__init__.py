"""Stages, their manifests and their runner, and the object that a notebook holds."""

from docvxqa.study.study import open_study

__all__ = ["open_study"]
