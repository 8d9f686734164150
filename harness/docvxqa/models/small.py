"""How the small stand-in Pix2Structs cut a typeset page into patches. Nothing is scaled, so letters stay whole."""

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.data import typeset as receipts
from docvxqa.data.glyphs import ALPHABET, CHARS_PER_PATCH, GLYPH_WIDTH, PATCH_HEIGHT, PATCH_WIDTH, typeset
from docvxqa.data.sheets import SHAPES
from einops import rearrange
from PIL import Image
from vxqa.grid import Grid
from vxqa.patches import Patches, standardise

RECEIPT_PATCH_WIDTH = receipts.LETTERS * GLYPH_WIDTH


def under_header(header: np.ndarray, page: Image.Image, patch_width: int) -> Patches:
    picture = standardise(np.concatenate([header, np.asarray(page.convert("L"))]))
    patches = rearrange(picture, "(rows h) (cols w) -> (rows cols) (h w)", h=PATCH_HEIGHT, w=patch_width)
    return Grid(len(picture) // PATCH_HEIGHT, page.width // patch_width, len(header) / len(picture)), patches


def form_patches(page: Image.Image, question: str) -> Patches:
    """For the model of `mini`."""
    rows, cols = page.height // PATCH_HEIGHT, page.width // PATCH_WIDTH
    if (rows, cols) not in SHAPES or page.size != (cols * PATCH_WIDTH, rows * PATCH_HEIGHT):
        raise StudyError("The mini model reads only its own generated pages. Use the smolvlm profile for this one.")
    width = cols * CHARS_PER_PATCH
    if len(question) > width or not set(question) <= set(ALPHABET):
        raise StudyError(f"The mini model takes questions of up to {width} ASCII characters. Use the smolvlm profile.")
    return under_header(typeset([question.ljust(width)]), page, PATCH_WIDTH)


def receipt_patches(page: Image.Image, question: str) -> Patches:
    """For the model of `main`."""
    is_typeset = page.width == receipts.COLUMNS * RECEIPT_PATCH_WIDTH and page.height % PATCH_HEIGHT == 0
    if not is_typeset or page.height > receipts.MOST_ROWS * PATCH_HEIGHT:
        raise StudyError("The main model reads only typeset receipts. Use the smolvlm profile for this page.")
    if not receipts.fits_header(question):
        words = receipts.HEADER_ROWS * receipts.COLUMNS
        raise StudyError(f"The main model takes questions of up to {words} short words. Use the smolvlm profile.")
    return under_header(receipts.header_picture(question), page, RECEIPT_PATCH_WIDTH)
