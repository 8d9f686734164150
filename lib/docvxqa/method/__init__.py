"""The method, as the paper means it: head, losses, training step, post-processing and scores."""

from docvxqa.method.head import mask_head
from docvxqa.method.losses import L1_WEIGHT, PriorMaps, vxqa_loss
from docvxqa.method.postprocess import components
from docvxqa.method.scoring import evidence_scores, score
from docvxqa.method.step import mask_losses, soft_mask, training_losses

__all__ = [
    "L1_WEIGHT", "PriorMaps", "components", "evidence_scores", "mask_head", "mask_losses", "score", "soft_mask",
    "training_losses", "vxqa_loss",
]  # fmt: skip
