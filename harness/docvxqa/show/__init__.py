"""Charts, tables and pictures."""

from docvxqa.show.charts import bars, captioned, curves, dots, forest
from docvxqa.show.drawing import veiled
from docvxqa.show.pictures import mask_panel, one_per_set, sheet_of
from docvxqa.show.style import BLUE, GREY, PALETTE, SEES_GOLD, looks, one_legend, panels
from docvxqa.show.tables import Shown, readable

__all__ = [
    "BLUE", "GREY", "PALETTE", "SEES_GOLD", "Shown", "bars", "captioned", "curves", "dots", "forest", "looks",
    "mask_panel", "one_legend", "one_per_set", "panels", "readable", "sheet_of", "veiled",
]  # fmt: skip
