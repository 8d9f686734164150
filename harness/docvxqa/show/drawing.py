"""Masks and boxes drawn on a page. What is kept differs in brightness, so it shows to every eye."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from docvxqa.data.drawn import font_of
from PIL import Image, ImageDraw
from vxqa.grid import Box, Grid

VEIL, VEIL_OPACITY, FRAME = "#16324F", 0.62, "#D55E00"


def veiled(
    page: Image.Image, grid: Grid, kept: np.ndarray, frames: Iterable[Box] = (), longest: int = 640
) -> Image.Image:
    """The page, darkened where `kept` (rows by columns, in [0, 1]) is low, with frames drawn on it."""
    scale = longest / max(page.size)
    picture = page.convert("RGB").resize((max(1, round(page.width * scale)), max(1, round(page.height * scale))))
    top = round(max(grid.y_edges[0], 0) * picture.height)
    opacity = Image.fromarray((255 * VEIL_OPACITY * (1 - kept.astype(float))).astype(np.uint8))
    picture.paste(
        VEIL, (0, top), opacity.resize((picture.width, max(1, picture.height - top)), Image.Resampling.NEAREST)
    )
    for box in frames:
        corners = np.multiply(box, picture.size * 2).tolist()
        ImageDraw.Draw(picture).rectangle(corners, outline=FRAME, width=max(2, longest // 250))
    return picture


def spotlight(page: Image.Image, boxes: Sequence[tuple[int, int, int, int]]) -> Image.Image:
    """The page at its own size, darkened outside the boxes."""
    picture = Image.blend(page, Image.new("RGB", page.size, VEIL), VEIL_OPACITY)
    for box in boxes:
        picture.paste(page.crop(box), box)
    for box in boxes:
        ImageDraw.Draw(picture).rectangle(box, outline=FRAME, width=max(2, max(page.size) // 300))
    return picture


def contact_sheet(pictures: Mapping[str, Image.Image], columns: int = 3) -> Image.Image:
    """Titled pictures of one size in a grid. Many times faster than a matplotlib figure, which sliders need."""
    width, height = (side + gap for side, gap in zip(next(iter(pictures.values())).size, (10, 30), strict=True))
    sheet = Image.new(
        "RGB", (width * min(columns, len(pictures)), height * math.ceil(len(pictures) / columns)), "white"
    )
    for index, (title, picture) in enumerate(pictures.items()):
        row, col = divmod(index, columns)
        ImageDraw.Draw(sheet).text((col * width, row * height + 3), title, "black", font_of(14))
        sheet.paste(picture, (col * width, row * height + 24))
    return sheet
