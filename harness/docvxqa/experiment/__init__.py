"""Training, trained runs, explainers and their evaluation."""
