"""`make showcase`: a reference's model on generated receipts, for a report that may not show its own pages."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from docvxqa.analysis import summarise
from docvxqa.cli import overrides_of
from docvxqa.commands.generated_receipts import shipped_model_on_them
from docvxqa.experiment.explainers import random, whole_page
from docvxqa.notebook import UNMASKED, Selection, StudyError, docvxqa
from docvxqa.report.explorer import PAGES, SHOWCASE
from docvxqa.report.sample import sample_pages
from docvxqa.store.files import FORMAT_VERSION, file_hash, write_bytes, write_json
from docvxqa.store.rows import write_csv, write_rows
from docvxqa.study.manifest import commit, machine, recorded_settings
from docvxqa.study.models import SAMPLE
from docvxqa.study.plan import MANIFEST, Plan, read_manifest
from docvxqa.study.study import Study

NAME = "generated-receipts"


def rows_to_explore(study: Study, areas: list[float]) -> pd.DataFrame:
    choose, seed = study.settings.evaluate, study.training_seeds[0]
    run = study.run("S+M+TI", study.settings.recipe, seed)
    kept = [Selection(area=area) for area in areas]
    boxed = [Selection(threshold=level, k=k) for level in choose.thresholds for k in choose.ks]
    parts = [
        study.evaluate(whole_page("unmasked-base"), [UNMASKED]),
        study.evaluate(docvxqa(run), kept, boxed, run=run),
    ]
    parts += [study.evaluate(explainer, kept) for explainer in [*study.rivals().values(), random(seed)]]
    return pd.concat(parts)


def main(plan: Plan, arguments: Namespace) -> None:
    if not (tested := read_manifest(plan.reference / "table1")):
        raise StudyError(f"The profile {plan.settings.profile} has no reference. Run `make repro reference` first.")
    with TemporaryDirectory() as scratch:
        study = shipped_model_on_them(plan, SAMPLE, Path(scratch), overrides_of(arguments))
        if study.plan.models["run"] not in tested["outputs"].values():
            raise StudyError("The shipped run is not the one that this reference tested, so it cannot stand for it.")
        study.make_priors()
        rows = rows_to_explore(study, tested["settings"]["evaluate"]["areas"]).assign(dataset=NAME)
        pages = sample_pages([replace(example, dataset=NAME) for example in study.sample])
    folder = plan.reference / SHOWCASE
    write_rows(folder / "rows.parquet", rows)
    write_csv(folder / "table.csv", summarise(rows))
    write_bytes(folder / PAGES, pages)
    outputs = {name: file_hash(folder / name) for name in ("rows.parquet", "table.csv", PAGES)}
    about = {"format_version": FORMAT_VERSION, "commit": commit(), "models": study.plan.models, "outputs": outputs}
    write_json(folder / MANIFEST, about | {"settings": recorded_settings(study.plan)} | machine())
    print(f"Wrote {folder}. `make reports` puts it in the report.")
