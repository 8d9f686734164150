"""Upload a document, ask a question, and see `docvxqa.explain`'s result."""

import html
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from docvxqa import explain
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import study_root, template_root
from docvxqa.data.pages import MAX_BYTES, Document, open_document
from docvxqa.explaining.explanation import SEARCH_ALL, TRY_WORDS, Explanation
from docvxqa.store.profiles import load_settings
from PIL import Image, ImageOps

from teaching.panel import LABELLED, Panel, View, button, choice, slider

UPLOADED, BY_PATH = "my upload", "the file at the path"
HEIGHT, BOX_WIDTH, GAP = 600, 800, 16  # pixels, of which a screen shows about half
SMALL_BOX = 110  # the height of each box but the best
MODELS = ["smolvlm", "words", "receipts", "mini"]
SAMPLES = {  # each with a question, and the profile that can read it
    "invoice.png": ("What is the total due?", "smolvlm"),
    "travel-claim.pdf": ("What is the destination?", "smolvlm"),
    "mini-invoice.png": ("For washers, what net?", "mini"),
}
IN_THE_FORM = {  # what the notes advise, for someone who has no flags
    SEARCH_ALL: "To search them all, set the page to 0.",
    TRY_WORDS: "Crop the page, or choose the model words.",
}
# The kernel hears of a file only once all of it has come. Until then its button has the focus, which a style can see.
WAITING = (
    # The button would count its files, and is emptied after each.
    '<style>.widget-upload { font-size: 0 } .widget-upload::after { content: "Upload"; font-size: 13px }</style>'
    "<style>.awaited { display: none } .widget-upload:focus + * .awaited { display: inline }</style>"
    '<b class="awaited">Waiting for your file. A large one can take a minute.</b>'
)


def upload_limit() -> str:
    if os.environ.get("DOCVXQA_LARGE_UPLOADS"):
        return f"A file may have up to {MAX_BYTES // 10**6} MB."
    return "This Jupyter was not started by `make lab`, so an upload above 10 MB never arrives. Type its path instead."


def chosen(source: str, upload: Sequence[Any], path: str) -> Document:
    if source == UPLOADED and not upload:
        raise StudyError(f"No upload has arrived. {upload_limit()}")
    if source == UPLOADED:
        return Document(bytes(upload[0]["content"]), upload[0]["name"])
    root = study_root() or template_root()
    if source != BY_PATH:
        return open_document(root / "samples" / source)
    typed = os.path.expanduser(path.strip().strip("\"'"))  # noqa: PTH111 (which leaves an unknown user as typed)
    if not typed:
        raise StudyError("Type a file's path, such as samples/invoice.png, or choose another document.")
    # The file browser counts from the study's folder, and the kernel from the notebook's.
    return open_document(Path(typed) if os.path.isfile(typed) else root / typed)  # noqa: PTH113 (a name may be too long)


def enlarged(page: Image.Image, box: tuple[int, int, int, int], width: int, height: int) -> Image.Image:
    """The inked part of a box, as large as fits."""
    part = page.crop(box)
    ink = ImageOps.autocontrast(part.convert("L")).point(lambda grey: 255 * (grey < 128)).getbbox()
    if ink:
        part = part.crop(
            (max(ink[0] - 6, 0), max(ink[1] - 6, 0), min(ink[2] + 6, part.width), min(ink[3] + 6, part.height))
        )
    room = min(width, 4 * part.width) - 2, height - 2
    return ImageOps.expand(ImageOps.contain(part, room, Image.Resampling.LANCZOS), 1, "grey")


def with_boxes_enlarged(explanation: Explanation) -> Image.Image:
    """The page is too small to read in a laptop's form, so the best box stands beside it, over the next two."""
    page = explanation.picture()
    page.thumbnail((HEIGHT * 3 // 4, HEIGHT))
    if not explanation.boxes:
        return page
    best, *others = explanation.boxes[:3]
    parts = [enlarged(explanation.page, best, BOX_WIDTH, HEIGHT - (SMALL_BOX + GAP) * bool(others))]
    parts += [enlarged(explanation.page, box, (BOX_WIDTH - GAP) // 2, SMALL_BOX) for box in others]
    left, below = page.width + GAP, parts[0].height + GAP
    sheet = Image.new("RGB", (left + BOX_WIDTH, max(page.height, below + SMALL_BOX * bool(others))), "white")
    corners = [(0, 0), (left, 0), (left, below), (left + (BOX_WIDTH + GAP) // 2, below)]
    for picture, corner in zip([page, *parts], corners, strict=False):
        sheet.paste(picture, corner)
    return sheet


def explained(
    upload: Sequence[Any], source: str, path: str, number: int, question: str, run: str, **options: Any
) -> View:
    document = chosen(source, upload, path)
    explanation = explain(document, question, run=run.strip() or None, page_number=number or None, **options)
    picture = with_boxes_enlarged(explanation)
    for advice, fields in IN_THE_FORM.items():
        explanation = replace(explanation, note=explanation.note.replace(advice, fields))
    read = f"Read: {Path(document.name).name} ({len(document.content) / 1e6:.1f} MB), page {explanation.page_number}"
    words = [f"Box {place}: {text}" for place, text in enumerate(explanation.text, 1) if text]
    return View(picture, "\n".join([read, f"Question: {question}", str(explanation), *words]))


def side_by_side(panel: Panel) -> None:
    """The form at the left and the result at the right, so that a laptop shows the sliders with their picture."""
    upload = panel.controls["upload"]
    uploading = widgets.HBox([upload, widgets.HTML(WAITING)])
    fields = [uploading if control is upload else control for control in panel.controls.values()]
    form = widgets.VBox([*fields, panel.buttons], layout={"flex": "0 1 32em"})
    panel.image.layout = {
        "max_width": "100%",
        "max_height": "22em",
        "object_fit": "contain",
        "align_self": "flex-start",
    }
    result = widgets.VBox([panel.image, panel.text], layout={"flex": "1 1 20em", "max_height": "36em"})
    panel.box.children = [widgets.HBox([form, result], layout={"flex_flow": "row wrap"})]


def own_page() -> Panel:
    upload = widgets.FileUpload(accept="image/*,.pdf,.tif,.tiff,.heic")
    source, profile = choice("document", [*SAMPLES, UPLOADED, BY_PATH]), choice("model", MODELS)
    question = widgets.Text(SAMPLES[source.value][0], description="question", **LABELLED)
    path = widgets.Text(description="or a path", placeholder="on the computer that runs Jupyter", **LABELLED)
    number = widgets.BoundedIntText(0, min=0, max=9999, description="page (0 finds it)", **LABELLED)
    threshold = slider("threshold", load_settings(profile.value).explain_threshold, 0.5, 0.99, 0.01)
    sliders = {"threshold": threshold, "k": slider("boxes kept (k)", 3, 1, 10, 1)}
    held: list[Any] = []  # the last upload. The widget is emptied, or it would ignore the same file a second time
    panel = Panel(
        lambda upload, **fields: explained(held, **fields),
        live=False,
        source=source,
        upload=upload,
        path=path,
        number=number,
        question=question,
        profile=profile,
        run=widgets.Text(description="or a run's file", placeholder="optional", **LABELLED),
        **sliders,
    )

    def new_document(told: str = "Press Explain.") -> None:
        number.value = 0
        panel.show(View(None, told))

    def chose_page(_: object) -> None:
        new_document()
        question.value, profile.value = SAMPLES.get(source.value, (question.value, profile.value))

    def arrived(_: object) -> None:
        if upload.value:
            held[:], upload.value, source.value = upload.value, (), UPLOADED
            upload.blur()
            new_document(f"{held[0]['name']} has arrived. Press Explain.")

    def typed_path(_: object) -> None:
        source.value = BY_PATH
        new_document()

    def chose_model(_: object) -> None:
        panel.show(View(None, "Press Explain."))
        threshold.value = load_settings(profile.value).explain_threshold

    def ask() -> None:
        panel.show(View(None, "Reading. The first time, this also downloads and loads the model."))
        try:
            panel.refresh()
        except Exception as error:  # a widget's traceback goes to a log that nobody sees
            panel.show(View(None, f"This failed ({type(error).__name__}: {error})."))
            raise

    def entered_path(_: object) -> None:
        source.value = BY_PATH
        ask()

    with warnings.catch_warnings(action="ignore"):  # deprecated, but its successor cannot tell Enter from a click away
        question.on_submit(lambda _: ask())
        path.on_submit(entered_path)
    upload.observe(arrived, "value")
    path.observe(typed_path, "value")
    source.observe(chose_page, "value")
    profile.observe(chose_model, "value")
    for control in sliders.values():  # the reading is kept, so only the boxes are answered again
        control.observe(lambda _: panel.refresh() if panel.view.picture else None, "value")
    panel.buttons.children = [button("Explain", ask, button_style="primary"), widgets.HTML(html.escape(upload_limit()))]
    side_by_side(panel)
    panel.show(View(None, "Choose a document or upload one, type a question, and press Explain."))
    panel.still = View(None, "Run this cell to see the form.")  # so that no document is ever saved with the notebook
    return panel
