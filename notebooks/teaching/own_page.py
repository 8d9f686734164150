"""Upload a page, ask a question, and see `docvxqa.explain`'s result."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from docvxqa import explain
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import study_root, template_root
from docvxqa.data.pages import decode_page, open_page

from teaching.panel import LABELLED, Panel, View, button, choice

UPLOADED = "my upload"
SAMPLES = {  # each with a question, and the profile that can read it
    "invoice.png": ("What is the total due?", "smolvlm"),
    "travel-claim.pdf": ("What is the destination?", "smolvlm"),
    "mini-invoice.png": ("For washers, what net?", "mini"),
}


def explained(upload: Sequence[Any], source: str, number: int, question: str, profile: str, run: str) -> View:
    if source != UPLOADED:
        page = open_page((study_root() or template_root()) / "samples" / source, number)
    elif upload:
        page = decode_page(bytes(upload[0]["content"]), upload[0]["name"], number)
    else:
        raise StudyError("Nothing is uploaded yet. Press Upload, or choose a sample.")
    explanation = explain(page, question, profile=profile, run=run.strip() or None)
    picture = explanation.picture()
    picture.thumbnail((900, 900))
    return View(picture, f"Question: {question}\n{explanation}")


def own_page() -> Panel:
    upload, source = widgets.FileUpload(accept="image/*,.pdf,.tif,.tiff"), choice("page", [*SAMPLES, UPLOADED])
    question, profile = (
        widgets.Text(SAMPLES[source.value][0], description="question", **LABELLED),
        choice("model", ["smolvlm", "mini"]),
    )
    panel = Panel(
        explained,
        live=False,
        source=source,
        number=widgets.BoundedIntText(1, min=1, max=9999, description="page number", **LABELLED),
        question=question,
        profile=profile,
        run=widgets.Text(description="or a run's file", placeholder="optional", **LABELLED),
        upload=upload,
    )

    def chose_page(_: object) -> None:
        question.value, profile.value = SAMPLES.get(source.value, (question.value, profile.value))

    def ask() -> None:
        panel.show(View(None, "Reading the page. The first time, this also downloads and loads the model."))
        panel.refresh()

    upload.observe(lambda _: setattr(source, "value", UPLOADED), "value")
    source.observe(chose_page, "value")
    panel.buttons.children = [button("Explain", ask, button_style="primary")]
    panel.show(View(None, "Choose a page or upload one, type a question, and press Explain."))
    return panel
