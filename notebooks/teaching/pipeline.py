"""The whole method in one picture, drawn with a real question."""

import numpy as np
from docvxqa.show.style import BLUE, GREY, VERMILION
from matplotlib.figure import Figure

from teaching.classroom import Case, Classroom
from teaching.panel import View
from teaching.toys import as_image

TOP, BOTTOM = 0.72, 0.24  # the heights of the two rows


def picture(room: Classroom, case: Case) -> View:
    mask = case.grid.page(case.maps["docvxqa"][0])
    answer = case.answer(room.run.reader, mask > 0.5)
    figure = Figure((9.6, 3.7))
    sheet = figure.add_axes((0, 0, 1, 1), frame_on=False, xticks=[], yticks=[])

    def page(x: float, y: float, title: str, kept: np.ndarray) -> None:
        panel = figure.add_axes((x - 0.1, y - 0.17, 0.2, 0.34), xticks=[], yticks=[])
        panel.imshow(case.draw(kept))
        panel.set_title(title, size=9)

    def box(x: float, y: float, text: str, colour: str) -> None:
        frame = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": colour, "lw": 2}
        sheet.text(x, y, text, ha="center", va="center", size=9, bbox=frame)

    def arrow(start: tuple[float, float], end: tuple[float, float], line: str = "-") -> None:
        sheet.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": GREY, "ls": line})

    page(0.11, TOP, f"“{case.example.question}”", np.ones_like(mask))
    box(0.3, TOP, "The model\nreads the\nwhole page", GREY)
    box(0.44, TOP, "The head\nscores each\npatch", BLUE)
    page(0.63, TOP, "The page under its mask", mask)
    box(0.87, TOP, f"The model answers\nagain: {answer}", GREY)
    page(0.11, BOTTOM, "The prior", case.prior.on(case.grid))
    box(0.38, BOTTOM, "TI: is the mask\nlike this map?", VERMILION)
    box(0.63, BOTTOM, "M: is it small,\nand in one piece?", VERMILION)
    box(0.87, BOTTOM, "S: is the answer\nstill right?", VERMILION)
    for start, end in ((0.215, 0.25), (0.35, 0.39), (0.49, 0.525), (0.735, 0.79)):
        arrow((start, TOP), (end, TOP))
    arrow((0.215, BOTTOM), (0.315, BOTTOM), "--")
    for start, end in ((0.55, 0.42), (0.63, 0.63), (0.87, 0.87)):
        arrow((start, 0.62 if start > 0.8 else 0.54), (end, 0.34), "--")
    sheet.text(
        0.63, 0.06, "In training only: these three questions make the loss.", ha="center", size=9, color=VERMILION
    )
    return View(as_image(figure), f"From its mask, the model answers {answer}.")
