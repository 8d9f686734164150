"""The method, as the paper means it: head, losses, training step and post-processing."""
