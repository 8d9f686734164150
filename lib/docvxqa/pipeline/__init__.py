"""Runs the notebooks in order, and knows what is already done."""
