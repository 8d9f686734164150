"""SmolVLM, as it is published, as the judge of another reader's masks. It sees each masked page on one tile."""

from dataclasses import dataclass

import numpy as np
import torch
from docvxqa.models.smolvlm import TILE, SmolVLMReader
from PIL import Image, ImageDraw
from vxqa.grid import Grid
from vxqa.reader import Batch, Slots


def masked_tile(page: Image.Image, grid: Grid, kept: np.ndarray) -> Image.Image:
    """The page squeezed to a square, and white wherever a patch is not kept."""
    tile = page.convert("RGB").resize((TILE, TILE), Image.Resampling.LANCZOS)
    for row, col in np.argwhere(~kept).tolist():
        x0, y0, x1, y1 = (round(TILE * edge) for edge in grid.box(slice(row, row + 1), slice(col, col + 1)))
        ImageDraw.Draw(tile).rectangle((x0, y0, x1 - 1, y1 - 1), "white")
    return tile


@dataclass(frozen=True, eq=False)
class PixelJudge:
    reader: SmolVLMReader
    device: torch.device

    @classmethod
    def of(cls, reader: SmolVLMReader) -> "PixelJudge":
        images = reader.processor.image_processor
        images.do_image_splitting, images.size = False, {"longest_edge": TILE}
        return cls(reader, reader.device)

    @property
    def model(self) -> torch.nn.Module:
        return self.reader.model

    def answer(self, batch: Batch, mask: Slots | None = None) -> list[str]:
        kept = (batch.real if mask is None else mask > 0).cpu().numpy()
        answers = []
        for example, grid, slots in zip(batch.examples, batch.grids, kept, strict=True):
            tile = masked_tile(example.load_page(), grid, grid.page(slots))
            answers.append(self.reader.reply(torch.from_numpy(np.array(tile)).to(self.device), example.question))
        return answers
