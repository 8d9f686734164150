"""Readers, which answer questions, and priors, which find a text on a page."""
