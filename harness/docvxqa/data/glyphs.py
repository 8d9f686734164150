"""The monospace type of the generated pages.

The small reader knows exact glyph shapes and font rendering varies between machines, so the glyphs are shipped.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from docvxqa.core.folders import WEIGHTS
from einops import rearrange
from jaxtyping import UInt8
from safetensors.numpy import load_file

ALPHABET = "".join(map(chr, range(32, 127)))
GLYPH_HEIGHT, GLYPH_WIDTH = 16, 8
CHARS_PER_PATCH = 4
PATCH_HEIGHT, PATCH_WIDTH = GLYPH_HEIGHT, GLYPH_WIDTH * CHARS_PER_PATCH


@cache
def glyphs() -> UInt8[np.ndarray, "char height width"]:
    return load_file(WEIGHTS / "glyphs.safetensors")["glyphs"]


def char_codes(lines: Sequence[str]) -> np.ndarray:
    """Each character's place in `ALPHABET`, for lines of equal length."""
    return np.frombuffer("".join(lines).encode("ascii"), np.uint8).reshape(len(lines), -1) - ord(ALPHABET[0])


def typeset(lines: Sequence[str]) -> UInt8[np.ndarray, "height width"]:
    return rearrange(glyphs()[char_codes(lines)], "line char h w -> (line h) (char w)")
