"""How a reader's patches lie on the page.

A reader sees a row of *slots*: the question header's patches, then the page's, in reading order, then padding.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 as shares of the page's width and height


def overlaps(edges: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Float[np.ndarray, "cells spans"]:
    """The share of each cell between `edges` that each span covers."""
    shared = np.minimum(edges[1:, None], ends) - np.maximum(edges[:-1, None], starts)
    return shared.clip(min=0) / np.diff(edges)[:, None]


@dataclass(frozen=True)
class Grid:
    rows: int
    cols: int
    header_share: float = 0.0  # the header's measured height over that of header and page
    extra_rows: int = 0  # of the page, that are taken for header too

    @property
    def header_rows(self) -> int:
        """Rows that hold any of the header. The last may also hold a sliver of the page, which is never masked."""
        return math.ceil(round(self.rows * self.header_share, 9)) + self.extra_rows

    @property
    def page_shape(self) -> tuple[int, int]:
        return self.rows - self.header_rows, self.cols

    @property
    def page_slots(self) -> slice:
        return slice(self.header_rows * self.cols, self.rows * self.cols)

    @property
    def y_edges(self) -> np.ndarray:
        return (np.arange(self.header_rows, self.rows + 1) / self.rows - self.header_share) / (1 - self.header_share)

    @property
    def x_edges(self) -> np.ndarray:
        return np.arange(self.cols + 1) / self.cols

    def page(self, slots: Any) -> Any:
        """The page's part of an array or a tensor with one value per slot, as rows by columns."""
        return slots[self.page_slots].reshape(self.page_shape)

    def to_slots(self, page: np.ndarray, count: int) -> np.ndarray:
        """The reverse of `page`, with zeros for header and padding."""
        slots = np.zeros(count, page.dtype)
        slots[self.page_slots] = page.ravel()
        return slots

    def packed(self, kept: np.ndarray) -> str:
        """A hard mask as text: its rows and columns, where they start, and a bit for each patch in hexadecimal."""
        rows, cols = self.page_shape
        return f"{rows} {cols} {max(self.y_edges[0], 0):.4f} {np.packbits(self.page(kept)).tobytes().hex()}"

    def resample(self, picture: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "rows cols"]:
        """Each patch's mean of a map of any resolution that spans the whole page."""
        ys, xs = (np.linspace(0, 1, size + 1) for size in picture.shape)
        return overlaps(self.y_edges, ys[:-1], ys[1:]) @ picture @ overlaps(self.x_edges, xs[:-1], xs[1:]).T

    def coverage(self, boxes: Iterable[Box]) -> Float[np.ndarray, "rows cols"]:
        """The share of each patch that the boxes cover."""
        x0, y0, x1, y1 = np.array(list(boxes), float).reshape(-1, 4).T
        return (overlaps(self.y_edges, y0, y1) @ overlaps(self.x_edges, x0, x1).T).round(6).clip(max=1)

    def box(self, rows: slice, cols: slice) -> Box:
        """Where a block of the page's patches lies on the page."""
        xs, ys = self.x_edges.tolist(), self.y_edges.clip(0, 1).tolist()
        return xs[cols.start], ys[rows.start], xs[cols.stop], ys[rows.stop]
