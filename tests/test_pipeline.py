"""The study as a user runs it: `make`, on the `smoke` profile, in a folder with a space in its name."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from itertools import product

import nbformat
import pandas as pd
import psutil
import pytest
from conftest import ROOT, make, make_command, wait_for
from docvxqa import cli
from docvxqa.core.columns import ARM, COLUMNS, METRICS
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.store.files import file_hash
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows, write_rows
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES
from docvxqa.study.study import open_study

from audit.catalogue import DISCREPANCIES
from report.agreement import agreement
from report.verdicts import QUESTIONS
from tools.reference import update_reference


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def ran(result):
    return re.findall(r"^(\S+): running", succeeded(result), re.MULTILINE)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Made by `docvxqa init` and run whole, with two jobs, beside a kernelspec that cannot start."""
    scratch = tmp_path_factory.mktemp("pipeline")
    (scratch / "kernels/python3").mkdir(parents=True)
    (scratch / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "", "language": "python"}'
    )
    subprocess.run([sys.executable, "-m", "docvxqa", "init", folder := scratch / "my study"], check=True)
    succeeded(
        make("-j2", "fidelity", "repro", "PROFILE=smoke", folder=folder, JUPYTER_PATH=str(scratch), OMP_NUM_THREADS="1")
    )
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "copy")


def test_every_stage_leaves_its_notebooks_and_a_full_manifest(study):
    for stage in (stage for stage in STAGES.values() if not stage.one_check):
        manifest = json.loads((study / "outputs/smoke" / stage.name / "manifest.json").read_text())
        assert {f"{name.split('/')[-1]}.ipynb" for name in stage.notebooks} <= set(manifest["outputs"])
        assert all(
            manifest[key] for key in ("settings", "code", "models", "inputs", "libraries", "device", "duration_seconds")
        )
    staged = {f"{name}.ipynb" for stage in STAGES.values() for name in stage.notebooks}
    numbered = {str(path.relative_to(ROOT / "notebooks")) for path in ROOT.glob("notebooks/**/[0-9]*.ipynb")}
    assert {name for name in numbered - staged if ".ipynb_checkpoints" not in name} == {"00_index.ipynb"}


@pytest.mark.parametrize("stage", ["controls", "table1", "table2", "table5", "discrepancies", "fidelity/curves"])
def test_a_table_is_the_means_of_its_rows(study, stage):
    rows, table = (
        read_rows(study / f"outputs/smoke/{stage}/rows.parquet"),
        pd.read_csv(study / f"outputs/smoke/{stage}/table.csv"),
    )
    assert list(rows.columns[: len(COLUMNS)]) == COLUMNS and not rows.duplicated([*ARM, "seed", "question_id"]).any()
    assert rows.survives.notna().equals(rows.judge != "none")
    pd.testing.assert_frame_equal(table[ARM + METRICS], rows.groupby(ARM, sort=False, as_index=False)[METRICS].mean())


def test_the_report_has_every_claim_and_check_and_needs_no_other_file(study):
    folder = study / "outputs/smoke"
    page = (folder / "report/report.html").read_text(encoding="utf-8")
    assert list(pd.read_csv(folder / "report/claims.csv").id) == [*QUESTIONS, "beats-rivals"]
    assert list(pd.read_csv(folder / "discrepancies/checks.csv").id) == list(DISCREPANCIES)
    assert "fidelity/weights/rows.parquet" in page and "not the paper&#39;s set-up" in page
    assert all(link.startswith("data:") for link in re.findall(r'src="([^"]*)', page))
    links = set(re.findall(r'href="([^"]*)', page)) - {"https://arxiv.org/abs/2505.07496"}
    assert links <= {f"#{name}" for name in re.findall(r' id="([^"]*)', page)}


def test_the_numbered_notebooks_import_at_most_ten_of_the_librarys_modules():
    cells = [cell for path in ROOT.glob("notebooks/**/[0-9]*.ipynb") for cell in nbformat.read(path, 4).cells]
    assert (
        0 < len({name for cell in cells for name in re.findall(r"(?:from|import) (docvxqa\.\S+)", cell.source)}) <= 10
    )


def test_a_failed_control_withholds_its_claims_verdicts_by_name(study):
    controls = pd.read_csv(study / "outputs/smoke/controls/controls.csv")
    assert list(controls) == ["id", "dataset", "value", "bound", "passed"] and controls.id.nunique() == 7
    assert not controls[controls.id == "sensitive"].passed.any()  # four questions can detect nothing
    by_set = pd.read_csv(study / "outputs/smoke/report/claims_by_set.csv").query("id == 'decoder-frozen'")
    assert list(by_set.dataset) == ["forms", "invoices", "faded"] and set(by_set.verdict) == {"inconclusive"}
    assert by_set.evidence.str.match(r"Failed on \w+: [^;]*sensitive").all()


def test_controls_can_be_measured_on_a_set_that_the_tables_leave_out(copy):
    succeeded(make("table5", "PROFILE=smoke", "SET=data.sets.faded.test=0 controls.questions=3", folder=copy))
    controls, table5 = (read_rows(copy / "outputs/smoke" / stage / "rows.parquet") for stage in ("controls", "table5"))
    asked = controls[controls.control == "judge"].groupby("dataset").question_id.nunique()
    assert asked.to_dict() == {"forms": 3, "invoices": 3, "faded": 3}
    assert table5.groupby("dataset").question_id.nunique().to_dict() == {"forms": 4, "invoices": 4}


def test_an_objective_without_the_prior_never_sees_it(study, monkeypatch, tmp_path):
    monkeypatch.chdir(study)
    opened, heads = open_study("train", "smoke", [], "outputs"), {}
    for objective, source in product(("S+M", "S+M+TI"), ("both", "evidence")):
        recipe = opened.settings.recipe.but(**OBJECTIVES[objective], prior_source=source)
        training = opened.settings.train.model_copy(update={"steps": 1, "head_lr": 0})  # only a warm start moves it
        heads[objective, source] = opened.trainer.train(recipe, 0, training, tmp_path / "progress").head[0].weight
    assert [heads[name, "both"].equal(heads[name, "evidence"]) for name in ("S+M", "S+M+TI")] == [True, False]


def test_two_workers_give_what_one_gives(study, tmp_path):
    succeeded(make("table5", "PROFILE=smoke", f"OUT={tmp_path}", folder=study, OMP_NUM_THREADS="2"))
    for stage in ("controls", "table5"):
        one, two = (out / "smoke" / stage for out in (study / "outputs", tmp_path))
        pd.testing.assert_frame_equal(read_rows(one / "rows.parquet"), read_rows(two / "rows.parquet"))
        assert read_manifest(one)["outputs"].keys() == read_manifest(two)["outputs"].keys()


def test_a_second_run_does_nothing_and_a_new_k_does_not_train(copy):
    assert ran(make("repro", "PROFILE=smoke", folder=copy)) == []
    runs = {path: path.stat().st_mtime_ns for path in copy.glob("outputs/smoke/*/runs/*")}
    assert ran(make("table5", "PROFILE=smoke", "SET=evaluate.k=2 evaluate.ks=[2, 4]", folder=copy)) == [
        "controls",
        "table5",
    ]
    assert runs == {path: path.stat().st_mtime_ns for path in copy.glob("outputs/smoke/*/runs/*")}


def test_a_damaged_run_is_named_and_made_again_the_same(copy):
    (run,) = copy.glob("outputs/smoke/train/runs/S+M+TI-*")
    whole = run.read_bytes()
    run.write_bytes(whole[:-4] + b"oops")
    result = make("table5", "PROFILE=smoke", folder=copy)
    assert ran(result) == ["train"] and f"{run.name} is missing or not as it was written" in result.stdout
    assert run.read_bytes() == whole


def test_after_a_kill_and_a_full_disk_the_rerun_gives_the_same_results(study, copy):
    folder, arguments = copy / "outputs/smoke", ["table5", "PROFILE=smoke", "SET=train.save_every=1"]
    for stage in ("train", "table5"):
        shutil.rmtree(folder / stage)
    command, environment = make_command(*arguments, folder=copy)
    process = subprocess.Popen(command, env=environment, start_new_session=True)
    wait_for(lambda: any(folder.glob("train/runs/S+M-*.progress")) or process.poll() is not None)
    for member in [*psutil.Process(process.pid).children(recursive=True)[::-1], process]:
        os.kill(member.pid, signal.SIGKILL)
    process.wait()
    (finished,) = folder.glob("train/runs/S-*.safetensors")
    written = finished.stat().st_mtime_ns
    assert not (folder / "train/manifest.json").exists()

    # A limit on file size fails a write half-way, as a full disk does.
    full = subprocess.run(
        ["sh", "-c", 'ulimit -f 1000 && exec "$@"', "sh", *command], env=environment, capture_output=True, text=True
    )
    assert full.returncode and "File too large" in full.stderr and "Traceback" not in full.stderr
    assert [path.name for path in (folder / "train").iterdir()] == ["runs"]

    assert ran(make(*arguments, folder=copy)) == ["train", "controls", "table5"]
    assert finished.stat().st_mtime_ns == written
    for path in [*folder.glob("train/runs/*"), folder / "table5/rows.parquet"]:
        assert path.read_bytes() == (study / path.relative_to(copy)).read_bytes()


def test_two_processes_give_what_one_gives(study, tmp_path):
    options = ["PROFILE=smoke", "PROCESSES=2", f"OUT={tmp_path}", "SET=evaluate.batch_size=1 prior.pages_per_file=2"]
    succeeded(make("table5", *options, folder=study))
    assert json.loads((tmp_path / "smoke/table5/manifest.json").read_text())["processes"] == 2
    for name in ("train/history.parquet", "table5/rows.parquet"):
        one, two = (read_rows(out / "smoke" / name) for out in (study / "outputs", tmp_path))
        order = ["objective", "split", "step"] if "history" in name else ["dataset", "setting", "question_id"]
        pd.testing.assert_frame_equal(*(rows.sort_values(order, ignore_index=True) for rows in (one, two)), atol=1e-3)


def test_a_notebook_that_exits_early_is_not_finished(copy):
    notebook = nbformat.read(path := copy / "notebooks/01_priors.ipynb", 4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("import sys; sys.exit(0)"))
    nbformat.write(notebook, path)
    result = make("priors", "PROFILE=smoke", folder=copy)
    assert "stopped early" in result.stderr and not (copy / "outputs/smoke/priors/manifest.json").exists()


def test_a_notebook_started_in_its_own_folder_sees_the_same_study(study, monkeypatch):
    monkeypatch.chdir(study / "notebooks/06_discrepancies")
    assert open_study("table1", "smoke", [], "outputs").plan.is_current(STAGES["table1"])


def test_a_study_joins_a_reference_only_if_it_tested_the_same_runs(copy):
    plan = Plan(load_settings("smoke"), copy, copy / "outputs")
    update_reference(plan)
    assert (plan.reference / "table1/03_table1.ipynb").is_file()
    shutil.rmtree(plan.reference / "fidelity")
    for stage in ("table1", "table2", "table5", "discrepancies"):
        shutil.rmtree(plan.folder / stage)

    manifest = plan.reference / "train/manifest.json"
    original = manifest.read_text()
    manifest.write_text(json.dumps(json.loads(original) | {"outputs": {"runs/S+M+TI.safetensors": "another"}}))
    with pytest.raises(StudyError, match="other trained runs"):
        update_reference(plan)
    assert not (plan.reference / "fidelity").exists()

    manifest.write_text(original)
    update_reference(plan)
    assert {path.parent.name for path in plan.reference.rglob("rows.parquet")} >= {"table1", "causal"}
    assert (plan.reference / "report").is_dir()


@pytest.mark.parametrize(
    "stage, differs, kept",
    [
        ("train", lambda manifest: None, True),
        ("train", lambda manifest: manifest.update(outputs={"runs/S+M+TI.safetensors": "another"}), False),
        ("table1", lambda manifest: manifest["settings"]["recipe"].update(scorer="released"), False),
    ],
)
def test_one_table_joins_a_like_reference_and_replaces_an_unlike_one(copy, stage, differs, kept):
    plan = Plan(load_settings("smoke"), copy, copy / "outputs")
    update_reference(plan)
    for name in ("table2", "table5", "discrepancies", "report"):
        shutil.rmtree(plan.folder / name)
    (plan.reference / "table1/rows.parquet").write_bytes(b"fewer questions")
    report = json.loads((path := plan.reference / "report/manifest.json").read_text())
    report["inputs"]["table1/rows.parquet"] = file_hash(plan.reference / "table1/rows.parquet")
    path.write_text(json.dumps(report))
    manifest = json.loads((path := plan.reference / stage / "manifest.json").read_text())
    differs(manifest)
    path.write_text(json.dumps(manifest))

    update_reference(plan)
    assert len(read_rows(plan.reference / "table1/rows.parquet")) and not (plan.reference / "report").exists()
    assert (plan.reference / "table2").exists() == kept


@pytest.mark.parametrize("retrained, joins", [("/S-", True), ("/S+M+TI-", False)])
def test_a_table_joins_with_its_retrained_runs_unless_the_main_run_is_one_of_them(copy, retrained, joins):
    plan = Plan(load_settings("smoke"), copy, copy / "outputs")
    update_reference(plan)
    for name in ("table1", "table5", "discrepancies", "fidelity", "report"):
        shutil.rmtree(plan.folder / name)
    for path in plan.reference.rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["outputs"] |= {name: "older" for name in manifest["outputs"] if retrained in name}
        path.write_text(json.dumps(manifest))

    with nullcontext() if joins else pytest.raises(StudyError, match="tested other trained runs"):
        update_reference(plan)
    for name in ("train", "table2"):
        assert (read_manifest(plan.reference / name) == read_manifest(plan.folder / name)) == joins
    assert (plan.reference / "table1/rows.parquet").is_file()


def test_a_reference_of_real_pages_has_no_answers_and_can_still_be_compared(copy, monkeypatch):
    monkeypatch.setattr("tools.reference.GENERATED", ())
    update_reference(plan := Plan(load_settings("smoke"), copy, copy / "outputs"))
    ours, theirs = (read_rows(folder / "table1/rows.parquet") for folder in (plan.folder, plan.reference))
    assert not (ours.prediction == theirs.prediction).any() and (plan.reference / "report").is_dir()
    pd.testing.assert_frame_equal(ours.drop(columns="prediction"), theirs.drop(columns="prediction"))
    assert agreement(plan.folder / "table1", plan.reference / "table1")["same answer, same seed"] == "100.0%"
    write_rows(plan.folder / "table1/rows.parquet", ours.assign(prediction=ours.prediction + " more"))
    assert agreement(plan.folder / "table1", plan.reference / "table1")["same answer, same seed"] == "0.0%"


def test_agreement_with_a_reference_can_fail(study, copy):
    ours, reference = study / "outputs/smoke/table1", copy / "outputs/smoke/table1"
    assert agreement(ours, reference)["agrees"] == "yes"
    rows = read_rows(reference / "rows.parquet")
    write_rows(reference / "rows.parquet", rows.assign(anls=rows.anls + 0.06 * (rows.method == "rollout")))
    assert agreement(ours, reference)["agrees"] == "no"


@pytest.mark.parametrize("shift, verdict", [(0.04, "yes"), (-0.04, "yes"), (0.06, "no")])
def test_other_seeds_must_give_the_same_headline_means_however_they_spread(study, tmp_path, shift, verdict):
    source = study / "outputs/smoke/table5"
    rows = read_rows(source / "rows.parquet")
    for name, anls, seed in (("then", 0.4, 0), ("now", 0.4 + shift, 5)):
        shutil.copytree(source, tmp_path / name)
        seeds = [rows.assign(seed=seed, anls=anls), rows.assign(seed=seed + 1, anls=anls + 0.3)]
        write_rows(tmp_path / name / "rows.parquet", pd.concat(seeds))
    found = agreement(tmp_path / "now", tmp_path / "then")
    assert (found["agrees"], found["largest change in a headline mean"]) == (verdict, f"{abs(shift):.3f}")


@pytest.mark.parametrize("every, verdict", [(20, "yes"), (2, "no")])
def test_another_precision_is_compared_by_its_answers(study, copy, every, verdict):
    ours, reference = study / "outputs/smoke/table1", copy / "outputs/smoke/table1"
    manifest = json.loads((reference / "manifest.json").read_text())
    manifest["settings"]["reader"]["bf16"] = True
    (reference / "manifest.json").write_text(json.dumps(manifest))
    rows = read_rows(reference / "rows.parquet")
    rows.loc[::every, ["prediction", "anls"]] = "another", 0.123
    write_rows(reference / "rows.parquet", rows)
    assert agreement(ours, reference)["agrees"] == f"{verdict} (untrained methods only, in another precision)"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--profile=smolvlm", "--data=nowhere"], "data folder nowhere does not exist. Give DATA="),
        (["--profile=smolvlm"], "reads real pages. Give DATA="),
        (["--set=train.step=3"], "Did you mean 'train.steps'"),
        (
            ["--profile=smoke", "--set=reader.model=./no/such/model"],
            "is no folder and cannot be downloaded.*Check the name",
        ),
        (["--profile=smoke", "--set=reader.model=mini-colpali"], "is no pix2struct"),
        (["--profile=smoke", "--set=reader.max_patches=64"], "up to 110 patches"),
        (["--profile=smoke", "--set=checkpoint=gone.pth"], "gone.pth does not exist"),
        (["--profile=smoke", "--set=data.sets.form.test=2"], "'form' is not one of forms, invoices"),
        (["--profile=smoke", "--set=evaluate.explainers=[mine:my_map]"], "needs mine.py in"),
        (["--profile=smoke", "--upstream=nowhere"], "neither a folder nor a git URL"),
    ],
)
def test_a_mistake_stops_the_run_at_once_with_one_line(study_copy, monkeypatch, arguments, message):
    monkeypatch.setattr(sys, "argv", ["docvxqa", "run", "repro", *arguments])
    with pytest.raises(SystemExit, match=f"^docvxqa: [^\n]*{message}[^\n]*$"):
        cli.main()
    assert not list(study_copy.glob("outputs/*/*/"))


def test_the_named_freezing_arm_alone_is_judged_in_all_three_ways(copy):
    succeeded(make("discrepancies/freezing", "PROFILE=smoke", "SET=discrepancies.train=named", folder=copy))
    table = pd.read_csv(copy / "outputs/smoke/discrepancies/freezing/freezing.csv")
    assert len(table) == 3 and table.difference.notna().all()
