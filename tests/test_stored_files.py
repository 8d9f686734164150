"""What a release stored must open in every later one. Format version 1 wrote tests/format_1/: never remake it."""

import io
import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import tiny
import torch
from docvxqa import explain
from docvxqa.analysis.summary import summarise
from docvxqa.core.columns import COLUMNS
from docvxqa.core.errors import StudyError
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.priors import prior_lookup, read_priors
from docvxqa.experiment.runs import load_run
from docvxqa.store import files
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows, write_rows
from docvxqa.store.tensors import DamagedFile, load_tensors, save_tensors
from docvxqa.study.plan import altered_outputs, read_manifest

from report import exports
from report.agreement import agreement
from tools.reference import may_publish

OLD = Path(__file__).with_name("format_1")
(RUN,) = OLD.glob("train/runs/*.safetensors")
EXAMPLE = generated_examples("forms", "test", 1)[0]


def test_version_1_priors_open():
    maps = prior_lookup(read_priors([OLD / "priors.safetensors"]))(EXAMPLE)
    assert maps.question.shape == maps.answer.shape == EXAMPLE.load_page.sheet.shape and maps.answer.max() == 1


def test_a_version_1_run_opens_and_explains():
    assert [step["step"] for step in load_run(RUN).history if step["split"] == "train"] == [
        1,
        2,
        3,
        4,
    ]
    assert not load_run(RUN).recipe.warm_start
    assert explain(EXAMPLE.load_page(), EXAMPLE.question, run=RUN).answer == EXAMPLE.gold


def test_a_version_1_result_opens_whole():
    assert read_manifest(OLD / "table5")["stage"] == "table5" and not altered_outputs(OLD / "table5")
    stored = pd.read_csv(OLD / "table5/table.csv")
    stored = stored.loc[:, ~stored.columns.str.endswith(("_low", "_high"))]  # its bootstrap intervals were too narrow
    pd.testing.assert_frame_equal(
        summarise(read_rows(OLD / "table5/rows.parquet"))[stored.columns], stored, check_dtype=False
    )


def test_version_1_rows_get_typed_columns():
    rows = read_rows(OLD / "table5/rows.parquet")
    assert (set(rows.k), set(rows.threshold), set(rows.arm)) == ({1, 3, 10}, {0.7}, {""}) and rows.area.isna().all()


def test_a_version_1_profile_opens(study_copy):
    shutil.copy(OLD / "profile.yaml", study_copy / "params/old.yaml")
    assert load_settings("old").evaluate.ks == [1, 3, 10]


def test_a_later_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("docvxqa.store.tensors.FORMAT_VERSION", files.FORMAT_VERSION + 1)
    save_tensors(tmp_path / "new", {})
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    for read in (lambda: load_tensors(tmp_path / "new"), lambda: read_manifest(tmp_path)):
        with pytest.raises(StudyError, match="format version.*Upgrade"):
            read()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-1] + b"!", lambda b: b.replace(b"note", b"nose"), lambda b: b""]
)
def test_damage_is_noticed_and_named(tmp_path, damage):
    save_tensors(path := tmp_path / "run.safetensors", {"w": torch.ones(9)}, about="note")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DamagedFile, match="run.safetensors is damaged"):
        load_tensors(path)


def test_a_run_of_another_reader_is_called_stale(tmp_path, capsys):
    tensors, notes = load_tensors(RUN)
    save_tensors(tmp_path / "run", tensors, **notes | {"models": {"reader": "mini-reader@other"}})
    load_run(tmp_path / "run")
    assert "trained on mini-reader@other" in capsys.readouterr().err


def test_awkward_answers_survive_storing_and_stay_text_in_the_workbook(tmp_path):
    rows = pd.DataFrame(0.5, range(5), COLUMNS).assign(prediction=tiny.AWKWARD_ANSWERS, question_id="007")
    write_rows(tmp_path / "rows.parquet", rows)
    stored = read_rows(tmp_path / "rows.parquet")
    assert stored.prediction.tolist() == tiny.AWKWARD_ANSWERS
    sheet = openpyxl.load_workbook(io.BytesIO(exports.workbook({"table1": stored}, "about")))["table1"]
    cells = [row[COLUMNS.index("prediction")] for row in sheet.iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(answer, "s") for answer in tiny.AWKWARD_ANSWERS]


def test_latex_is_escaped():
    text = exports.latex(pd.DataFrame({"a_b": ["50% & $1†"]}), "x_y").decode()
    assert r"50\% \& \$1$^\dagger$" in text and r"a\_b" in text and r"x\_y" in text


def test_real_pages_are_never_published():
    names = ["rows.parquet", "chart.png", "pages.png", "pages_gamma_beta.png", "03_table1.ipynb", "report.html"]
    assert [name for name in names if may_publish(name, generated=False)] == names[:2]


@pytest.mark.parametrize("change, alike", [({"objectives": ["S+M+TI"]}, True), ({"steps": 12345}, False)])
def test_a_version_1_result_is_compared_unless_it_was_trained_otherwise(tmp_path, change, alike):
    ours, manifest = shutil.copytree(OLD / "table5", tmp_path / "table5"), read_manifest(OLD / "table5")
    assert manifest["settings"]["train"] | change != manifest["settings"]["train"]
    manifest["settings"]["train"] |= change
    (ours / "manifest.json").write_text(json.dumps(manifest))
    assert agreement(ours, OLD / "table5")["agrees"].startswith("yes" if alike else "not comparable")
