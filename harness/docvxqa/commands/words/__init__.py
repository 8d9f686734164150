"""Tunes the adapter with which flan-t5-small reads a page's words."""
