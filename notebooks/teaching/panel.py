"""Controls, a picture and a line of numbers, which also show without a kernel."""

import html
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ipywidgets as widgets
from docvxqa.core.errors import StudyError
from PIL import Image

TEXT_STYLE = "white-space: pre-wrap; word-break: normal; overflow-wrap: break-word; line-height: 1.4; margin: 0"
LABELLED = {"style": {"description_width": "10.5em"}, "layout": {"width": "31em", "max_width": "100%"}}


@dataclass(frozen=True)
class View:
    picture: Image.Image | None
    text: str

    def png(self) -> bytes:
        buffer = io.BytesIO()
        (self.picture or Image.new("RGB", (1, 1), "white")).save(buffer, "PNG", compress_level=3)
        return buffer.getvalue()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """GitHub shows the picture, and nbval compares the text."""
        return ({"image/png": self.png()} if self.picture else {}) | {"text/plain": self.text}


def slider(label: str, value: float, low: float, high: float, step: float, **options: Any) -> widgets.Widget:
    kind = widgets.IntSlider if isinstance(step, int) else widgets.FloatSlider
    return kind(value, min=low, max=high, step=step, description=label, continuous_update=False, **LABELLED, **options)


def choice(label: str, options: Any) -> widgets.Dropdown:
    """As wide as its longest option."""
    return widgets.Dropdown(options=options, description=label, style=LABELLED["style"], layout={"width": "auto"})


def button(label: str, action: Callable[[], object], **options: Any) -> widgets.Button:
    made = widgets.Button(description=label, layout={"width": "auto"}, **options)
    made.on_click(lambda _: action())
    return made


class Panel:
    """Calls `render` with the controls' values whenever one changes, or, if not `live`, on `refresh`."""

    def __init__(self, render: Callable[..., View], live: bool = True, **controls: widgets.Widget) -> None:
        self.render, self.controls, self.live = render, controls, live
        self.still: View | None = None  # what a saved copy shows, if not the present view
        self.image, self.text = (
            widgets.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"}),
            widgets.HTML(),
        )
        self.buttons = widgets.HBox(layout={"flex_flow": "row wrap"})
        inputs = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        self.box = widgets.VBox([inputs, self.buttons, self.text, self.image])
        for control in controls.values():
            control.observe(lambda _: self.refresh() if self.live else None, "value")
        self.show(View(None, ""))
        if live:
            self.refresh()

    def show(self, view: View) -> None:
        self.view, self.image.value = view, view.png()
        self.text.value = f'<pre style="{TEXT_STYLE}">{html.escape(view.text)}</pre>'

    def refresh(self) -> None:
        try:
            self.show(self.render(**{name: control.value for name, control in self.controls.items()}))
        except StudyError as error:
            self.show(View(None, str(error)))

    def set(self, **values: Any) -> None:
        """Move several controls, and render once."""
        live, self.live = self.live, False
        for name, value in values.items():
            self.controls[name].value = value
        self.live = live
        self.refresh()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """JupyterLab shows the widget, and other viewers a still picture."""
        return self.box._repr_mimebundle_(**options) | (self.still or self.view)._repr_mimebundle_()
