"""Builds the small shipped models. Only `make pretrain` runs this."""
