"""How the small stand-in Pix2Struct cuts a generated page into patches."""

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.data.glyphs import ALPHABET, CHARS_PER_PATCH, PATCH_HEIGHT, PATCH_WIDTH, typeset
from docvxqa.data.sheets import SHAPES
from einops import rearrange
from PIL import Image
from vxqa.grid import Grid
from vxqa.patches import Patches, standardise


def typeset_patches(page: Image.Image, question: str) -> Patches:
    """Nothing is scaled, so that every patch holds four whole characters."""
    rows, cols = page.height // PATCH_HEIGHT, page.width // PATCH_WIDTH
    if (rows, cols) not in SHAPES or page.size != (cols * PATCH_WIDTH, rows * PATCH_HEIGHT):
        raise StudyError("The mini model reads only its own generated pages. Use the smolvlm profile for this one.")
    width = cols * CHARS_PER_PATCH
    if len(question) > width or not set(question) <= set(ALPHABET):
        raise StudyError(f"The mini model takes questions of up to {width} ASCII characters. Use the smolvlm profile.")
    picture = standardise(np.concatenate([typeset([question.ljust(width)]), np.asarray(page.convert("L"))]))
    patches = rearrange(picture, "(rows h) (cols w) -> (rows cols) (h w)", h=PATCH_HEIGHT, w=PATCH_WIDTH)
    return Grid(rows + 1, cols, 1 / (rows + 1)), patches
