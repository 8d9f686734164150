"""Data sets: each yields `Example`s."""
