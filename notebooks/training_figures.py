"""The two figures of 02_train.ipynb."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from docvxqa.notebook import Example
from docvxqa.show import looks, one_legend, panels, sheet_of, veiled
from matplotlib.figure import Figure
from torch import Tensor
from vxqa.reader import Reader


def loss_curves(history: pd.DataFrame) -> Figure:
    terms = {"answer": "answer, masked page", "l1": "L1", "total_variation": "total variation", "prior": "prior"}
    steps = history[history.split == "train"]
    window = max(1, steps.step.max() // 30)
    means = steps.assign(step=(steps.step - 1) // window * window + window)
    means = means.groupby(["objective", "seed", "step"], sort=False, as_index=False)[list(terms)].mean()
    figure, axes = panels(1, len(terms), width=2.7, height=2.5)
    palette = looks(list(means.objective.unique()))["palette"]
    for panel, (term, title) in zip(axes[0], terms.items(), strict=True):
        sns.lineplot(
            means, x="step", y=term, hue="objective", style="objective", palette=palette, errorbar=("pi", 100), ax=panel
        )
        panel.set(title=title, ylabel="")
    one_legend(figure)
    return figure


def evolving_masks(reader: Reader, example: Example, snapshots: Mapping[str, Mapping[str, Tensor]]) -> Figure:
    """One row per run, and up to five of its snapshots of the first watched question."""
    page, grid, rows = example.load_page(), reader.prepare([example]).grids[0], []
    for masks in snapshots.values():
        steps = sorted(masks, key=int)
        steps = [steps[i] for i in np.unique(np.linspace(0, len(steps) - 1, 5).round().astype(int))]
        rows.append(
            [(f"step {s}", veiled(page, grid, grid.page(masks[s][0].numpy()), example.evidence_boxes)) for s in steps]
        )
    figure = sheet_of(rows, list(snapshots))
    figure.suptitle(f"{example.question} ({example.gold})", size=10)
    return figure
