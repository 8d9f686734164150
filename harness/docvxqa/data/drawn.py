"""A picture for a page that is known only by its words."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from vxqa.example import Word

CAPTION = "Drawn from its words"
FILL = 0.8  # of a box's height


@dataclass(frozen=True)
class DrawnPage:
    shown: tuple[Word, ...]  # not `words`, which a source of pages may have as a method
    size: tuple[int, int]

    def __call__(self) -> Image.Image:
        page = Image.new("RGB", self.size, "white")
        pen = ImageDraw.Draw(page)
        for text, box in self.shown:
            x0, y0, x1, y1 = np.multiply(box, self.size * 2)
            widest = 100 * (x1 - x0) / max(ImageFont.load_default(100).getlength(text), 1)
            font = ImageFont.load_default(max(min(FILL * (y1 - y0), widest), 4))
            pen.text(((x0 + x1) / 2, (y0 + y1) / 2), text, "black", font, anchor="mm")
        pen.text((self.size[0] - 3, self.size[1] - 2), CAPTION, "grey", ImageFont.load_default(11), anchor="rd")
        return page
