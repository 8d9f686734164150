"""The method on plain tensors, for a training loop of your own. docs/extending.md shows it at work."""

from vxqa.head import mask_head
from vxqa.losses import vxqa_loss

__all__ = ["mask_head", "vxqa_loss"]
