"""Widgets about masks on pages."""

from functools import partial

import ipywidgets as widgets
import numpy as np
from docvxqa.data.generated import GeneratedPage
from docvxqa.show.drawing import contact_sheet
from vxqa import postprocess
from vxqa.scoring import score

from teaching.classroom import Case, Classroom
from teaching.panel import Panel, View, choice, slider

REGIONS = ("the answer", "its row label", "its column heading", "the other values", "the other labels", "all the rest")
NAMES = {
    "docvxqa": "DocVXQA",
    "raw-attention": "raw attention",
    "attention-row": "attention with its row",
    "rollout": "attention rollout",
    "grad-cam": "Grad-CAM",
    "prior": "prior (sees the answer)",
    "random": "random patches",
}
THIRD, HALF = (330, 200), (400, 185)  # of a screen's width, in two rows


def regions_of(case: Case) -> dict[str, np.ndarray]:
    """An invoice's patches, divided by what they are to the question."""
    page = case.example.load_page
    assert isinstance(page, GeneratedPage)
    boxes = [page.sheet.boxes(*entry) for entry in page.sheet.entries]
    groups = [[box] for box in case.example.evidence_boxes]
    groups += [
        [value for value, *_ in boxes],
        [label for _, *labels in boxes for label in labels],
        [(0.0, 0.0, 1.0, 1.0)],
    ]
    regions, taken = {}, np.zeros(case.grid.page_shape, bool)
    for name, group in zip(REGIONS, groups, strict=True):
        regions[name] = (case.grid.coverage(group) > 0) & ~taken
        taken |= regions[name]
    return regions


def by_hand(room: Classroom, case: Case, **ticked: bool) -> View:
    kept = np.any([region & ticked[name] for name, region in regions_of(case).items()], axis=0)
    return View(case.draw(kept), case.verdict(room.reader, kept))


def be_the_mask(room: Classroom) -> Panel:
    invoices = {name: case for name, case in room.cases.items() if case.example.dataset == "invoices"}
    boxes = {
        name: widgets.Checkbox(
            name in ("the answer", "the other values"),
            description=name,
            indent=False,
            layout={"width": "auto", "margin": "2px 1.5em 2px 2px"},
        )
        for name in REGIONS
    }
    menu = choice("question", invoices)
    menu.layout.margin = "0 calc(100% - 31em) 2px 0"  # the tick boxes get a line of their own
    return Panel(partial(by_hand, room), case=menu, **boxes)


def token_maps(room: Classroom, case: Case, text: str) -> View:
    words = {"the question": [case.example.question], "the gold answer": [case.example.gold]}
    if text not in words:
        maps = {
            "question": case.prior.question,
            "gold answer": case.prior.answer,
            "sum, clipped": case.prior.on(case.grid),
        }
    else:
        ((tokens, by_token),) = room.colpali.token_maps(case.example.load_page(), words[text])
        maps = {
            f"{i}. {token}": similarity.clip(0, 1)
            for i, (token, similarity) in enumerate(zip(tokens, by_token, strict=True), 1)
        }
    peaks = ", ".join(f"“{name.split('. ')[-1]}” {values.max():.1f}" for name, values in maps.items())
    return View(
        contact_sheet({name: case.draw(values, *THIRD) for name, values in maps.items()}),
        f"Highest value of each map: {peaks}",
    )


def colpali_maps(room: Classroom) -> Panel:
    texts = choice("maps for", ["the question", "the gold answer", "both, as the prior"])
    return Panel(partial(token_maps, room), case=choice("question", room.cases), text=texts)


def to_boxes(room: Classroom, case: Case, threshold: float, k: int) -> View:
    values, grid = case.maps["docvxqa"][0], case.grid
    above = postprocess.above_quantile(values, grid, threshold)
    inked = above & postprocess.inked(case.batch.pixels)[0]
    boxes = grid.page(postprocess.in_best_boxes(inked, values, grid, k))
    steps = {
        "1. the soft mask": grid.page(values),
        "2. above the threshold": grid.page(above),
        f"3. no blanks; regions: {len(postprocess.components(grid.page(inked))[1])}": grid.page(inked),
        f"4. the top {k} as boxes": boxes,
    }
    picture = contact_sheet({name: case.draw(mask, *HALF) for name, mask in steps.items()}, columns=2)
    return View(picture, case.verdict(room.run.reader, boxes))


def post_processing(room: Classroom) -> Panel:
    threshold, k = slider("threshold", 0.7, 0.5, 0.99, 0.01), slider("boxes kept (k)", 3, 1, 10, 1)
    return Panel(partial(to_boxes, room), case=choice("question", room.cases), threshold=threshold, k=k)


def rivals(room: Classroom, case: Case, area: float, with_row: bool = False) -> View:
    ink, pictures, lines, why = postprocess.inked(case.batch.pixels)[0], {}, [], ""
    for method in (name for name in NAMES if name != ("raw-attention" if with_row else "attention-row")):
        kept = case.grid.page(postprocess.equal_area(case.maps[method][0], ink, case.grid, area))
        answer = case.answer(room.reader, kept)
        pictures[f"{NAMES[method]}: {answer}"] = case.draw(kept, *THIRD)
        lines.append(f"{NAMES[method].split(' (')[0]} {score(case.example.answers, answer)[1]:.2f}")
        if method == "docvxqa" and not score(case.example.answers, answer)[0]:
            why = f"\nWhy DocVXQA fails here. {case.why_wrong(room.reader, kept)}"
    text = f"The answer is {case.example.gold}. ANLS at {area:.0%}: {', '.join(lines)}{why}"
    return View(contact_sheet(pictures), text)


def equal_area(room: Classroom) -> Panel:
    area = slider("area kept", 0.1, 0.01, 0.5, 0.01, readout_format=".0%")
    with_row = widgets.Checkbox(description="give attention its row", indent=False, layout={"width": "auto"})
    return Panel(partial(rivals, room), case=choice("question", room.cases), area=area, with_row=with_row)
