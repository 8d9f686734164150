"""Masks and maps drawn on their pages."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from docvxqa.core.variant import named
from docvxqa.show.drawing import veiled
from docvxqa.show.style import panels
from matplotlib.figure import Figure
from PIL import Image
from vxqa.evaluate import Explainer, Rules, Selection, answer_masked, select
from vxqa.example import Example
from vxqa.reader import Reader

LEGEND = "Bright patches are kept; orange frames mark the true evidence, where it is labelled."
MOST_ACROSS = 4
Panel = tuple[str, Image.Image]


def sheet_of(rows: Sequence[Sequence[Panel]], headings: Sequence[str] = (), width: float = 2.3) -> Figure:
    """Titled pictures in rows, each row with a heading at its left."""
    shapes = [max(picture.height / picture.width for _, picture in row) for row in rows]
    columns = max(map(len, rows))
    figure, axes = panels(len(rows), columns, width, float(np.mean(shapes)) * width + 0.45, height_ratios=shapes)
    for panel in axes.flat:
        panel.set(xticks=[], yticks=[], frame_on=False)
    for line, row in zip(axes, rows, strict=True):
        for panel, (title, picture) in zip(line, row, strict=False):
            panel.imshow(picture)
            panel.set_title(
                "\n".join(textwrap.shorten(part, int(14 * width), placeholder="…") for part in title.split("\n")),
                size=8.5,
            )
    for line, heading in zip(axes, headings, strict=False):
        line[0].set_ylabel(textwrap.fill(heading, 18, max_lines=6), size=8.5, rotation=0, ha="right", va="center")
    figure.set_figwidth(figure.get_figwidth() + 1.2 * bool(headings))
    return figure


def one_per_set(examples: Sequence[Example], least: int = 2) -> list[Example]:
    """The first of each data set: examples are never picked for their looks."""
    firsts = list({example.dataset: example for example in reversed(examples)}.values())[::-1]
    return firsts if len(firsts) >= least else list(examples[:least])


def mask_panel(
    example: Example, name: str, explainer: Explainer, selection: Selection, judge: Reader, rules: Rules
) -> Panel:
    batch = judge.prepare([example])
    grid, ((_, kept),) = batch.grids[0], select(batch, explainer.maps(batch), explainer, [selection], rules, judge)
    (answer,) = answer_masked(judge, batch, [(0, kept)], per_pass=1)
    name = {"prior": "prior (sees gold)", "warm-only": "copy of the prior"}.get(name) or named(name)
    title = f"{name}, {rules.pixel_ratio(kept, grid):.0%} kept\nanswers “{answer}”"
    return title, veiled(example.load_page(), grid, grid.page(kept), example.evidence_boxes)


def gallery(
    examples: Sequence[Example], arms: Mapping[str, tuple[Explainer, Selection, Reader]], rules: Rules
) -> Figure:
    """Each arm's mask on each page, with what its judge answers from it."""
    rows = [[mask_panel(example, name, *arm, rules) for name, arm in arms.items()] for example in examples]
    questions = [f"{example.question} ({example.gold})" for example in examples]
    if len(arms) > MOST_ACROSS:  # then each question goes on over several lines
        starts = range(0, len(arms), MOST_ACROSS)
        rows = [row[start : start + MOST_ACROSS] for row in rows for start in starts]
        questions = ["" if start else question for question in questions for start in starts]
    figure = sheet_of(rows, questions, width=2.8)
    figure.supxlabel(LEGEND, size=8, color="#444444")
    return figure
