"""Turns the files that the stages wrote into one page, and into tables for other programs."""
