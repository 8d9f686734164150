"""`make bench`: the study against a plain baseline that does the released code’s work."""
