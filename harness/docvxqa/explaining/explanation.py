"""What `explain` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

BLANK = "The page is blank, so there is nothing to explain."
NO_ANSWER = "No answer was found on this page."
SEARCH_ALL = "To search them all, give page_number=None or --find-page."
TRY_WORDS = "Crop the page, or use the words profile."
PixelBox = tuple[int, int, int, int]


@dataclass(frozen=True)
class Explanation:
    """Boxes are (x0, y0, x1, y1) in pixels of `page`, which is upright, the best first."""

    answer: str
    masked_answer: str
    pixel_ratio: float
    boxes: list[PixelBox]
    survives: bool  # whether the masked page gives the same value, however it is worded
    note: str
    page: Image.Image = field(repr=False, compare=False)
    page_number: int = 1
    text: list[str] = field(default_factory=list)  # the words in each box
    mask: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)), repr=False, compare=False)  # soft, by patch
    file: str = ""
    question: str = ""
    angle: float = 0.0  # in degrees against the clock, by which the original was turned about its centre to give `page`

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "page"}
        return plain | {"mask": self.mask.round(3).tolist(), "page_size": list(self.page.size)}

    def picture(self) -> Image.Image:
        """The page, dimmed outside the boxes."""
        from docvxqa.show.drawing import spotlight  # slow to import

        return spotlight(self.page, self.boxes)

    def _repr_png_(self) -> bytes | None:
        (picture := self.picture()).thumbnail((900, 900))
        return picture._repr_png_()

    def __str__(self) -> str:
        fate = "it survives" if self.survives else "it does not survive"
        lines = [
            f"Answer: {self.answer}",
            f"From the boxes alone: {self.masked_answer} ({fate} masking)",
            f"Kept: {self.pixel_ratio:.0%} of the page, in {', '.join(map(str, self.boxes)) or 'no box'}",
        ]
        return "\n".join([*lines, self.note]).strip() if self.answer or self.boxes else self.note
