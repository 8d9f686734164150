"""A picture for a page that is known only by its words."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from vxqa.example import Word

CAPTION = "Drawn from its words"
FILL = 0.8  # of a box's height


@cache
def font_of(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own has no € or £."""
    return ImageFont.truetype(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)  # type: ignore[arg-type]


@dataclass(frozen=True)
class DrawnPage:
    shown: tuple[Word, ...]  # not `words`, which a source of pages may have as a method
    size: tuple[int, int]

    def __call__(self) -> Image.Image:
        page = Image.new("RGB", self.size, "white")
        pen = ImageDraw.Draw(page)
        for text, box in self.shown:
            x0, y0, x1, y1 = np.multiply(box, self.size * 2)
            widest = 100 * (x1 - x0) / max(font_of(100).getlength(text), 1)
            font = font_of(max(round(min(FILL * (y1 - y0), widest)), 4))
            pen.text(((x0 + x1) / 2, (y0 + y1) / 2), text, "black", font, anchor="mm")
        pen.text((self.size[0] - 3, self.size[1] - 2), CAPTION, "grey", font_of(10), anchor="rd")
        return page
