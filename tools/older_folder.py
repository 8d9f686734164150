"""The module names of format version 1's release, which the notebooks of a folder made by it still import."""

import importlib
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType

from docvxqa.core.folders import PACKAGE, template_root
from docvxqa.store.files import file_hash, fingerprint


def moved(old: str, new: str, names: str) -> dict[str, str]:
    return {f"{old}{name}": f"{new}{name}" for name in names.split()}


NEW_HOMES = {  # `old_names` adds what changed in more than its place
    **moved("", "docvxqa.core.", "errors grid settings"),
    **moved("", "docvxqa.store.", "processes"),
    **moved("", "docvxqa.experiment.", "evaluation explainers runs training"),
    **moved("results.", "docvxqa.analysis.", "paper verdicts"),
    **moved("results.", "docvxqa.show.", "style tables"),
    **moved("results.", "report.", "agreement exports"),
    **moved("pipeline.", "docvxqa.study.", "plan stages"),
    **moved("audit.", "audit.", "arms catalogue checks facts"),
    **moved("lesson.", "teaching.", "classroom exercises masks optimise own_page toys"),
    **moved("readers.", "docvxqa.models.", "pix2struct smolvlm"),
    **dict.fromkeys(["audit", "lesson", "pipeline", "priors", "readers", "results"], ""),
    **dict.fromkeys(["results.claims", "results.fidelity", "results.report"], ""),
    "data.example": "docvxqa.core.example",
    "drawing": "docvxqa.show.drawing",
    "files": "docvxqa.store.files docvxqa.core.folders",
    "loading": "docvxqa.models.loading",
    "measures": "measures",
    "priors.store": "docvxqa.experiment.priors",
    "profiles": "docvxqa.store.profiles docvxqa.core.folders",
    "readers.base": "docvxqa.core.reader",
    "results.charts": "docvxqa.show.charts training_figures",
    "results.pictures": "docvxqa.show.pictures training_figures",
    "results.rows": "docvxqa.store.rows docvxqa.analysis",
    "results.statistics": "docvxqa.analysis.statistics",
    "scoring": "docvxqa.method.scoring",
    "selecting": "docvxqa.recipes.selecting",
    "tensorfiles": "docvxqa.store.tensors",
}


class Forwarding:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        changed, old = importlib.import_module("tools.old_names"), module.__name__.removeprefix("docvxqa.")
        for home in NEW_HOMES[old].split():
            names = vars(importlib.import_module(home))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})
        vars(module).update({name: getattr(changed, name) for name in changed.CHANGED.get(old, "").split()})


def spec_of(name: str) -> ModuleSpec | None:
    known = name.removeprefix("docvxqa.") in NEW_HOMES
    return ModuleSpec(name, Forwarding(), is_package=True) if known else None  # type: ignore[arg-type]


@cache
def version() -> str:
    """Old names hide what a notebook imports, so such a folder's stages count as importing everything."""
    folders = (PACKAGE, template_root() / "notebooks", template_root() / "tools")
    kinds = (".py", ".ipynb", ".html")
    return fingerprint([file_hash(path) for f in folders for path in sorted(f.rglob("*")) if path.suffix in kinds])
