"""One look for every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import math
from collections.abc import Callable
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import seaborn as sns
from docvxqa.core.settings import RIVALS
from docvxqa.core.variant import named
from matplotlib.figure import Figure
from matplotlib.text import Text

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#777777"
PALETTE = [
    BLUE,
    ORANGE,
    GREEN,
    PURPLE,
    VERMILION,
    GREY,
    "#000000",
    SKY,
    "#882255",
    "#999933",
    "#332288",
    "#44AA99",
    "#661100",
    "#AA4499",
]
MARKERS: list[Any] = ["o", "s", "^", "D", "v", "X", "P", "*", "h", "<", ">", "p", "d", (4, 1, 0), (3, 1, 0), (6, 1, 0)]
MARKERS += [(5, 0, 36), (4, 1, 45), (3, 1, 180)]
LEGEND_WIDTH = 5.6  # inches, for two columns of names
SEES_GOLD = "prior (sees the right answer)"
METHOD_ORDER = ["docvxqa", "raw-attention", "rollout", "grad-cam", "prior", "random", *RIVALS]
METHOD_ORDER += ["evidence", "random-anywhere"]


def looks(names: list[Any]) -> dict[str, Any]:
    """seaborn's arguments for a colour and a marker per name. A method looks the same in every figure."""
    are_methods = "docvxqa" in names or set(names) <= set(METHOD_ORDER)
    order = list(dict.fromkeys([*METHOD_ORDER, *names])) if are_methods else names
    taken = {order.index(name) for name in names if order.index(name) < len(PALETTE)}
    free = cycle([place for place in range(len(MARKERS)) if place not in taken])  # for a user's own methods
    places = {name: order.index(name) if order.index(name) < len(PALETTE) else next(free) for name in names}
    return {
        "palette": {n: PALETTE[i % len(PALETTE)] for n, i in places.items()},
        "markers": {n: MARKERS[i] for n, i in places.items()},
    }


def panels(rows: int, cols: int, width: float = 3.4, height: float = 2.8, **shared: Any) -> tuple[Figure, np.ndarray]:
    """A figure outside pyplot, so that a notebook shows it only when asked to."""
    with sns.axes_style("ticks", {"axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure((cols * width, rows * height), layout="constrained")
        return figure, figure.subplots(rows, cols, squeeze=False, **shared)


def one_legend(figure: Figure, names: Callable[[str], str] | None = None) -> None:
    """Move the panels' legends into one at the top left, where a narrow screen shows it without scrolling."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        labels = [names(label) if names else SEES_GOLD if label == "prior" else named(label) for label in labels]
        entries |= dict(zip(labels, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    figure.set_figwidth(max(figure.get_figwidth(), LEGEND_WIDTH))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(entries) / 2) + 0.1)
    options = {"ncols": 2, "fontsize": 8.5, "columnspacing": 1, "frameon": False}
    figure.legend(list(entries.values()), list(entries), loc="outside upper left", **options)


def rendered(figure: Figure, kind: str, dpi: int = 100) -> bytes:
    """The same figure gives the same bytes."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # "$12 or $15" is money
    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default kind of font
        figure.savefig(buffer, format=kind, dpi=dpi, metadata={"CreationDate" if kind == "pdf" else "Software": None})
    return buffer.getvalue()


def png(figure: Figure, dpi: int = 100) -> bytes:
    return rendered(figure, "png", dpi)
