"""Priors: a page and some texts in, one map in [0, 1] over the page out for each text."""
