"""JupyterLab's settings under `make lab`."""

from typing import Any

LIVE_VIEW = "application/vnd.jupyter.widget-view+json"


def drop_live_views(model: dict[str, Any], **options: Any) -> None:
    """A widget is dead without its kernel, so a saved notebook keeps only each panel's still picture.

    The widgets' state goes too, since that of the form would hold the user's document.
    """
    if model["type"] != "notebook":
        return
    model["content"]["metadata"].pop("widgets", None)
    for cell in model["content"]["cells"]:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(LIVE_VIEW, None)


get_config().FileContentsManager.pre_save_hook = drop_live_views  # type: ignore[name-defined]
