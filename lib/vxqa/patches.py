"""A page and its question as Pix2Struct's patches: the question is drawn above the page."""

import math
import textwrap
from pathlib import Path

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from vxqa.errors import StudyError
from vxqa.grid import Grid

Patches = tuple[Grid, Float[Tensor, "patches values"]]
PATCH_SIZE, FONT_SIZE, LINE_LENGTH, MARGIN = 16, 36, 80, 5  # as the pretrained models were trained


def draw_header(question: str, font: Path) -> Image.Image:
    """transformers draws this too, but always with a font from the hub, and does not tell its height."""
    face, text = ImageFont.truetype(font, FONT_SIZE), textwrap.fill(question, LINE_LENGTH)
    _, _, width, height = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox((0, 0), text, font=face)
    header = Image.new("RGB", (int(width) + 2 * MARGIN, int(height) + 2 * MARGIN), "white")
    ImageDraw.Draw(header).text((MARGIN, MARGIN), text, fill="black", font=face)
    return header


def fit_grid(width: int, height: int, budget: int) -> tuple[int, int]:
    """The most rows and columns of patches that keep the aspect ratio within the budget."""
    scale = math.sqrt(budget * (PATCH_SIZE / height) * (PATCH_SIZE / width))
    rows, cols = (min(max(int(scale * side / PATCH_SIZE), 1), budget) for side in (height, width))
    return rows, cols


def standardise(picture: np.ndarray) -> Tensor:
    values = picture.astype(np.float32)
    return torch.from_numpy((values - values.mean()) / max(values.std(), values.size**-0.5))


def scaled_patches(page: Image.Image, question: str, budget: int, font: Path) -> Patches:
    """Header and page are scaled to the wider one, then together to fill the budget."""
    parts = [draw_header(question, font), page.convert("RGB")]
    width = max(part.width for part in parts)
    header, body = (part.resize((width, max(1, int(part.height * (width / part.width))))) for part in parts)
    height = header.height + body.height
    grid = Grid(*fit_grid(width, height, budget), header.height / height)
    if grid.page_shape[0] < 1:
        raise StudyError("The page is too flat to get a row of patches under the question. Use a taller page.")
    picture = standardise(rearrange(np.concatenate([np.asarray(header), np.asarray(body)]), "h w c -> 1 c h w"))
    size = (grid.rows * PATCH_SIZE, grid.cols * PATCH_SIZE)
    picture = torch.nn.functional.interpolate(picture, size, mode="bilinear", antialias=True)
    return grid, rearrange(picture, "1 c (rows h) (cols w) -> (rows cols) (h w c)", h=PATCH_SIZE, w=PATCH_SIZE)
