"""What Make runs beside the study. No result of `make repro` passes through these."""
