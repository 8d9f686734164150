"""Judges and draws a finished run again, by executing those of its notebooks' cells that need only the rows."""

import ast
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pandas as pd
from docvxqa.analysis.summary import summarise
from docvxqa.core import variant
from docvxqa.core.errors import NotMeasured
from docvxqa.core.folders import find_root
from docvxqa.core.markup import Sentence
from docvxqa.core.recipe import stored_variant
from docvxqa.store.files import file_hash, write_json, write_text
from docvxqa.store.profiles import load_settings
from docvxqa.study.kernel import Kernel
from docvxqa.study.manifest import commit
from docvxqa.study.notebooks import notebook_path, read_notebook, with_answers
from docvxqa.study.plan import MANIFEST, PRINTED, WORK_LOG, Plan, read_manifest, stored_settings
from docvxqa.study.stages import STAGES, Stage
from docvxqa.study.work_log import WorkLog
from docvxqa.study.writing import StageFolder
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

FROM_ROWS = {"claims", "shows"}  # tags of cells that need nothing but the rows
NOTE = (
    "> `make reports` executed this copy on the stored rows. It leaves out the cells that measure, or that show a page."
)
OPENING = """from docvxqa.study.replay import open_stored

study, rows, setup = open_stored({stage!r}, {folder!r})
setup"""


@dataclass
class StoredStage(StageFolder):
    """Stands in for a `Study`, without its questions and models."""

    @property
    def manifest(self) -> dict:
        return read_manifest(self.folder) or {}

    @property
    def is_paper_setup(self) -> bool:
        return self.manifest.get("papers_setup", False)

    @property
    def variant(self) -> str:
        return stored_variant(self.manifest, self.manifest["settings"]["recipe"])

    @property
    def sources(self) -> list[str]:
        wanted = [name for name, stage in STAGES.items() if not (stage.arms or stage.pairs)]
        return [name for name in wanted if (self.plan.folder / name / "rows.parquet").exists()]


def is_pilot(folder: Path) -> bool:
    """By today's profile. A run without controls can give no verdict either."""
    has_profile = (find_root() / f"params/{folder.name}.yaml").exists()
    return not (folder / "controls").exists() or (has_profile and load_settings(folder.name).pilot)


def open_stored(stage: str, folder: str) -> tuple[StoredStage, pd.DataFrame | None, Sentence]:
    """`folder` is a profile's. The stage's `table.csv` is made again, with today's intervals."""
    path = find_root() / folder
    manifest = read_manifest(path / stage) or {}
    settings = stored_settings(manifest).model_copy(update={"profile": path.name, "pilot": is_pilot(path)})
    study = StoredStage(Plan(settings, find_root(), path.parent), stage)
    variant.current = study.variant
    rows = study.read_rows(stage) if (path / stage / "rows.parquet").exists() else None
    if rows is not None:
        study.save_table("table", summarise(rows))
    # Earlier releases said less of what ran.
    setup = manifest.get("setup") or "Model: {reader}. Prior: {prior}.".format(**manifest["models"])
    return study, rows, Sentence(setup)


def tags_of(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", ()))


def as_python(cell: NotebookNode) -> str:
    """A line such as `%time f()` becomes a call."""
    return TransformerManager().transform_cell(cell.source)


def from_rows(notebook: NotebookNode, stage: str, folder: str) -> NotebookNode | None:
    """The notebook with one cell in place of those that measure, which keeps their imports. None if nothing is left."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if not any(FROM_ROWS & tags_of(cell) for cell in code):
        return None
    statements = [node for cell in code if not FROM_ROWS & tags_of(cell) for node in ast.parse(as_python(cell)).body]
    imports = [ast.unparse(node) for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    opening = nbformat.v4.new_code_cell("\n".join([*imports, OPENING.format(stage=stage, folder=folder)]), id="opening")
    title, *rest = [
        c for c in notebook.cells if FROM_ROWS & tags_of(c) or (c not in code and "pages" not in tags_of(c))
    ]
    title.source += f"\n\n{NOTE}"
    cells = [title, opening, *rest, nbformat.v4.new_code_cell("study.finish()", id="finish")]
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def without_times(executed: NotebookNode) -> NotebookNode:
    """So that the same rows give the same bytes."""
    executed.metadata.pop("papermill", None)
    for cell in executed.cells:
        cell.metadata = {}
    return executed


def replay_stage(folder: Path, stage: Stage, shared_kernel: Kernel) -> None:
    """The manifest goes on listing every file, and says which were made after the run, and at which commit."""
    place, log, copies = folder / stage.name, WorkLog(), {}
    relative = folder.relative_to(find_root()) if folder.is_relative_to(find_root()) else folder
    for path in map(notebook_path, stage.notebooks):
        if notebook := from_rows(read_notebook(find_root() / path), stage.name, relative.as_posix()):
            try:
                executed = without_times(shared_kernel.run_notebook(notebook, {}))
            except NotMeasured as error:
                print(f"{path.name} is not executed again: {error}")
                continue
            notebook_log = WorkLog.take(place / WORK_LOG)
            copies[path.name] = with_answers(executed, notebook_log.answers), notebook_log.files
            log.add(notebook_log)
    manifest = read_manifest(place) or {}
    outputs, remade = manifest["outputs"], manifest.get("remade", {})
    present = {*log.files, *outputs} & {path.name for path in place.iterdir()} - manifest.get("published", {}).keys()
    changed = {name for name in present if file_hash(place / name) != outputs.get(name)}
    if changed and log.printed:
        log.write_printed(place / PRINTED)
        changed.add(PRINTED)
    for name in {name for name in present if name.endswith(".verdict.json")} - log.files:  # no claim makes it any more
        (place / name).unlink()
        del outputs[name]
    for name, (text, written) in copies.items():
        if changed & written or name in remade or name not in present:  # else the run's own copy stays, with its pages
            write_text(place / name, text)
    changed |= {name for name in copies if file_hash(place / name) != outputs.get(name)}
    outputs |= {name: file_hash(place / name) for name in sorted(changed) if (place / name).exists()}
    remade = {name: at for name, at in (remade | dict.fromkeys(sorted(changed), commit())).items() if name in outputs}
    write_json(place / MANIFEST, manifest | ({"remade": remade} if remade else {}))


def replay(folder: Path, shared_kernel: Kernel) -> None:
    """All but the report, stage by stage, so that the controls come before the verdicts that they gate."""
    for stage in STAGES.values():
        if not stage.pairs and (folder / stage.name / "rows.parquet").exists():
            replay_stage(folder, stage, shared_kernel)
