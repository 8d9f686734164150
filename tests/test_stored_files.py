"""What a release stored must open in every later one. Format version N wrote tests/format_N/: never remake those."""

import io
import json
import re
import shutil
from pathlib import Path

import mistune
import openpyxl
import pandas as pd
import pytest
import tiny
import torch
from bs4 import BeautifulSoup
from conftest import run_study, succeeded
from docvxqa import explain
from docvxqa.analysis.claims import read_controls
from docvxqa.analysis.summary import summarise
from docvxqa.commands.reference import may_publish
from docvxqa.core.columns import COLUMNS, METRICS
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.recipe import Recipe, stored_recipe
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import load_run, save_run
from docvxqa.report import exports
from docvxqa.store import files
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_csv, read_rows, write_csv, write_rows
from docvxqa.store.tensors import DamagedFile, load_tensors, save_tensors
from docvxqa.study.agreement import agreement
from docvxqa.study.plan import altered_outputs, read_manifest, read_verdicts

OLD = Path(__file__).with_name("format_1")
(RUN,) = OLD.glob("train/runs/*.safetensors")
SECOND = OLD.with_name("format_2")
(SECOND_RUN,) = SECOND.glob("train/runs/*.safetensors")
THIRD = OLD.with_name("format_3")
FOURTH = OLD.with_name("format_4")
EXAMPLE = generated_examples("forms", "test", 1)[0]


def judged_again(stored, study):
    """As the reference of a study of one's own."""
    folder = shutil.copytree(stored, study / "outputs/reference/old")
    succeeded(run_study("reports", folder=study))
    return folder


def test_version_1_priors_open():
    maps = prior_lookup(load_tensors(OLD / "priors.safetensors")[0])(EXAMPLE)
    assert maps.question.shape == maps.answer.shape == EXAMPLE.load_page.sheet.shape and maps.answer.max() == 1


def test_a_version_1_run_opens_and_explains():
    assert [step["step"] for step in load_run(RUN).history if step["split"] == "train"] == [
        1,
        2,
        3,
        4,
    ]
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


def test_a_run_is_refused_on_other_weights_and_accepted_on_a_copy_of_its_own(tmp_path):
    model = shutil.copytree(WEIGHTS / "mini-reader-2", tmp_path / "copy")
    save_run(load_run(SECOND_RUN), tmp_path / "run", ReaderSettings(), models=load_tensors(SECOND_RUN)[1]["models"])
    assert load_run(tmp_path / "run", model=str(model))
    for changes, message in [
        ({"model": "mini-reader"}, "it was mini-reader-2@"),
        ({"weights": "LICENSE"}, "reader.weights"),
    ]:
        with pytest.raises(StudyError, match=f"trained on another model: {message}"):
            load_run(tmp_path / "run", **changes)


def test_version_2_priors_runs_results_and_profiles_open(study_copy):
    maps = prior_lookup(load_tensors(SECOND / "priors.safetensors")[0])(EXAMPLE)
    assert maps.answer.shape == EXAMPLE.load_page.sheet.shape and maps.answer.max() == 1
    assert len(load_run(SECOND_RUN).history) == 6 and load_run(SECOND_RUN).recipe == Recipe()
    assert explain(EXAMPLE.load_page(), EXAMPLE.question, run=SECOND_RUN).answer == EXAMPLE.gold
    assert not altered_outputs(SECOND / "table5")
    stored = pd.read_csv(SECOND / "table5/table.csv").filter(regex="^(?!.*_(low|high)$|arm$)")
    remade = summarise(read_rows(SECOND / "table5/rows.parquet"))
    pd.testing.assert_frame_equal(remade[stored.columns], stored, check_dtype=False)
    assert read_controls(SECOND).id.nunique() == 7
    shutil.copy(SECOND / "profile.yaml", study_copy / "params/old.yaml")
    assert load_settings("old").evaluate.ks == [1, 3, 10]


def test_verdicts_on_our_rule_for_boxes_are_withdrawn_and_not_given_again(study_copy):
    assert list(SECOND.glob("table5/*.verdict.json")) and not read_verdicts(SECOND / "table5")
    folder = judged_again(SECOND, study_copy)
    assert not list(folder.glob("table5/*.verdict.json")) and not altered_outputs(folder / "table5")


def test_version_3_priors_runs_results_and_profiles_open(study_copy):
    assert prior_lookup(load_tensors(THIRD / "priors.safetensors")[0])(EXAMPLE).answer.max() == 1
    (run,) = THIRD.glob("train/runs/*.safetensors")
    assert load_run(run).recipe == Recipe() and len(load_run(run).history) == 6
    assert explain(EXAMPLE.load_page(), EXAMPLE.question, run=run).answer == EXAMPLE.gold
    assert not altered_outputs(THIRD / "table5") and read_controls(THIRD).id.nunique() == 8
    for stage in ("table2", "table5", "discrepancies"):
        stored, remade = read_csv(THIRD / stage / "table.csv"), summarise(read_rows(THIRD / stage / "rows.parquet"))
        pd.testing.assert_frame_equal(remade[["method", "n", *METRICS]], stored[["method", "n", *METRICS]])
    for name, source in {"old": "profile", "mini": "mini"}.items():
        shutil.copy(THIRD / f"{source}.yaml", study_copy / f"params/{name}.yaml")
    assert load_settings("old").evaluate.ks == [1, 3, 10] and load_settings("old").train.head_lr == 8e-3


def test_version_3_arms_get_the_names_of_what_they_do():
    rows, stored = (read(THIRD / "discrepancies/rows.parquet") for read in (read_rows, pd.read_parquet))
    names = dict(zip(stored.arm, rows.arm, strict=True))
    assert [names[old] for old in ("decoder-frozen", "warm-start", "paper")] == [
        "decoder-trains",
        "cold-start",
        "paper",
    ]
    assert [setting.split()[0] for setting in rows.setting] == list("arm=" + rows.arm)
    pd.testing.assert_frame_equal(
        rows[stored.columns].drop(columns=["arm", "setting"]), stored.drop(columns=["arm", "setting"])
    )


def test_version_3_verdicts_are_withdrawn_and_its_rows_are_judged_again(study_copy):
    assert not read_verdicts(THIRD / "table2") and not read_verdicts(THIRD / "discrepancies")
    folder = judged_again(THIRD, study_copy)
    records = {
        record["id"]: record for stage in ("table2", "discrepancies") for record in read_verdicts(folder / stage)
    }
    assert "a warm start" in records["prior-restores"]["answer"] and "cold-start" not in records
    assert records["minimality-costs"]["difference"] is not None


def test_version_4_priors_runs_results_and_profiles_open(study_copy):
    assert prior_lookup(load_tensors(FOURTH / "priors.safetensors")[0])(EXAMPLE).answer.max() == 1
    (run,), (copy,) = (FOURTH.glob(f"{stage}/runs/*.safetensors") for stage in ("train", "table2"))
    assert len(load_run(run).history) == 6 and not load_run(copy).history
    assert explain(EXAMPLE.load_page(), EXAMPLE.question, run=run).answer == EXAMPLE.gold
    assert not altered_outputs(FOURTH / "table5") and read_controls(FOURTH).id.nunique() == 8
    for stage in ("table1", "table2", "table5", "discrepancies"):
        stored, remade = read_csv(FOURTH / stage / "table.csv"), summarise(read_rows(FOURTH / stage / "rows.parquet"))
        pd.testing.assert_frame_equal(remade[["method", "n", *METRICS]], stored[["method", "n", *METRICS]])
    for name, source in {"old": "profile", "mini": "mini"}.items():
        shutil.copy(FOURTH / f"{source}.yaml", study_copy / f"params/{name}.yaml")
    assert load_settings("old").train.steps == 4
    records = {record["id"]: record for record in read_verdicts(judged_again(FOURTH, study_copy) / "table1")}
    assert records["beats-baselines"]["difference"] is not None and records["beats-attention-row"]["n"] is None


def test_a_warm_started_run_still_evaluates_under_a_name_of_its_own(study_copy):
    said = succeeded(run_study("table5", "PROFILE=smoke", f"SET=run={SECOND_RUN} evaluate.ks=[1,3]", folder=study_copy))
    assert "warm-started" in said and "DocVXQA" not in said
    with pytest.raises(StudyError, match="warm start is gone.*run=<file>"):
        load_settings("smoke", ["recipe.warm_start=true"])


def test_reports_that_fail_change_nothing(study_copy):
    def files():
        return {path: path.read_bytes() for path in study_copy.glob("[op]*/reference*/**/*.*")}

    shutil.copytree(FOURTH, study_copy / "outputs/reference/old")
    before = files()
    (study_copy / "notebooks/paper_claims.py").write_text("raise OSError('the disk is full')")
    assert run_study("reports", folder=study_copy).returncode and files() == before
    with (study_copy / "params/paper_values.csv").open("a") as file:
        file.write("1,DocVQA,rollout,threshold=0.5,anls,much,quoted,")
    assert "plain number" in run_study("reports", folder=study_copy).stderr and files() == before


def test_awkward_answers_survive_storing_and_stay_text_in_the_workbook(tmp_path):
    rows = pd.DataFrame(0.5, range(5), COLUMNS).assign(prediction=tiny.AWKWARD_ANSWERS, question_id="007")
    write_rows(tmp_path / "rows.parquet", rows)
    stored = read_rows(tmp_path / "rows.parquet")
    assert stored.prediction.tolist() == tiny.AWKWARD_ANSWERS
    sheet = openpyxl.load_workbook(io.BytesIO(exports.workbook({"table1": stored}, "about")))["table1"]
    cells = [row[COLUMNS.index("prediction")] for row in sheet.iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(answer, "s") for answer in tiny.AWKWARD_ANSWERS]


def test_latex_is_escaped():
    text = exports.latex(pd.DataFrame({"a_b": ["50% & $1†", "[a] <b> | c"]}), "x_y").decode()
    assert r"50\% \& \$1$^\dagger$" in text and r"a\_b" in text and r"x\_y" in text
    assert r"{[}a{]} \textless{}b\textgreater{} \textbar{} c" in text


def test_markdown_shows_a_users_text_as_it_is():
    texts = ["a|b", "<b>x</b>", "NA", "=1+1", "*a* _b_ `c`", "[a](b)", "0.5 [0.4, 0.6]", "a\\", "007"]
    page = mistune.html(exports.markdown(pd.DataFrame({"dataset": texts}), "<i>").decode())
    soup = BeautifulSoup(page, "html.parser")
    assert [cell.text for cell in soup("td")] == texts and soup.p.text == "<i>"


def test_a_csv_holds_no_formula_and_reads_back_as_it_was(tmp_path):
    table = pd.DataFrame({"dataset": ["=1+1", "@a", "-b", "'=c", "NA", "2025"], "value": -1.5})
    write_csv(tmp_path / "table.csv", table)
    assert (tmp_path / "table.csv").read_text().splitlines()[1:4] == ["'=1+1,-1.5", "'@a,-1.5", "'-b,-1.5"]
    pd.testing.assert_frame_equal(read_csv(tmp_path / "table.csv"), table)


def test_real_pages_are_never_published():
    names = ["rows.parquet", "chart.png", "pages.png", "pages_gamma_beta.png", "03_table1.ipynb", "report.html"]
    assert [name for name in names if may_publish(name, generated=False)] == names[:2]


@pytest.mark.parametrize(
    "change, why", [({"objectives": ["S+M+TI"]}, "no measured claim"), ({"steps": 12345}, "trained")]
)
def test_a_version_1_result_says_why_it_is_not_compared(tmp_path, change, why):
    ours, manifest = shutil.copytree(OLD / "table5", tmp_path / "table5"), read_manifest(OLD / "table5")
    manifest["settings"]["train"] |= change
    (ours / "manifest.json").write_text(json.dumps(manifest | {"finished": "later"}))
    assert re.match(f"not compared: .*{why}", agreement(ours, OLD / "table5")["agrees"])


def test_a_stored_released_recipe_lacks_the_quirks_that_were_found_later():
    stored = Recipe(name="released").model_dump(exclude={"header_ratio", "plain_optimiser"})
    assert stored_recipe(stored).changes == {"header_ratio": False, "plain_optimiser": False}
