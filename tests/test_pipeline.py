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
import tiny
from conftest import ROOT, make, make_command, ran, run_study, succeeded, wait_for
from docvxqa import cli
from docvxqa.commands.reference import update_reference
from docvxqa.core.columns import ARM, COLUMNS, METRICS
from docvxqa.core.errors import StudyError
from docvxqa.experiment.explainers import random
from docvxqa.experiment.runs import load_run
from docvxqa.report.discrepancies import DISCREPANCIES
from docvxqa.store.files import file_hash
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows, write_rows
from docvxqa.study.agreement import agreement
from docvxqa.study.arms import SWITCHES
from docvxqa.study.plan import Plan, altered_outputs, main_run, read_manifest
from docvxqa.study.stages import STAGES
from docvxqa.study.study import open_study
from stated_claims import stated_claims
from vxqa.evaluate import Selection


@pytest.fixture
def study(finished):
    return finished


def test_every_stage_leaves_its_notebooks_and_a_full_manifest(study):
    for stage in (stage for stage in STAGES.values() if not (stage.arms or stage.pairs)):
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
    stated = {name for name, (stage, _) in stated_claims().items() if "/" not in stage} - {"adds-to-teacher"}
    assert set(pd.read_csv(folder / "report/claims.csv").id) >= {*stated, "no-zero-grad", "released"}
    assert list(pd.read_csv(folder / "discrepancies/checks.csv").id) == list(DISCREPANCIES)
    assert "fidelity/weights/rows.parquet" in page and "not the paper&#39;s set-up" in page
    assert all(link.startswith("data:") for link in re.findall(r'src="([^"]*)', page))
    links = set(re.findall(r'href="([^"]*)', page)) - {"https://arxiv.org/abs/2505.07496"}
    assert links <= {f"#{name}" for name in re.findall(r' id="([^"]*)', page)}


def test_every_link_leads_somewhere_in_a_folder_made_by_init_and_in_its_executed_notebooks(study):
    links = [
        path.parent / link
        for path in study.rglob("*.ipynb")
        for cell in nbformat.read(path, 4).cells
        for link in re.findall(r"\]\((?!https:)([^)]+)\)|`(docs/[^`]+)`", cell.source * (cell.cell_type == "markdown"))
        for link in filter(None, link)
    ]
    pages = {path: path.read_text(encoding="utf-8") for path in study.glob("docs/*.md")}
    links += [
        p.parent / link for p, text in pages.items() for link in re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]+)', text)
    ]
    assert pages and len(links) > 20 and [link for link in links if not link.exists()] == []


def test_a_pilot_measures_every_control_and_every_claim_and_gives_no_verdict(study):
    controls = pd.read_csv(study / "outputs/smoke/controls/controls.csv")
    assert list(controls)[:5] == ["id", "dataset", "value", "bound", "passed"] and controls.id.nunique() == 8
    assert not controls[controls.id == "learnable"].passed.all()  # four steps teach nothing
    claims = pd.read_csv(study / "outputs/smoke/report/claims.csv").set_index("id")
    assert set(claims.verdict) == {"untestable"} and pd.notna(claims.difference["beats-attention-row"])


def test_an_executed_notebook_repeats_its_answers_under_its_title(study):
    title = nbformat.read(study / "outputs/smoke/discrepancies/4_freezing.ipynb", 4).cells[0].source
    assert title.split("\n\n")[1].startswith("> *Does it matter whether the decoder is frozen?* **This run cannot")


def test_a_new_claim_and_a_new_source_check_reach_the_report_without_being_listed(copy):
    notebook = nbformat.read(path := copy / "notebooks/05_table5.ipynb", 4)
    stating = "study.judge(Claim('mine', 'It holds.', k_monotone.test, question='Does it?'), rows)"
    notebook.cells.insert(-1, nbformat.v4.new_code_cell(stating))
    nbformat.write(notebook, path)
    checks = copy / "notebooks/06_discrepancies/audit/checks.py"
    checks.write_text(checks.read_text() + "CHECKS['my-check'] = lambda source: None\n")
    assert "Does it?" in succeeded(run_study("repro", "PROFILE=smoke", folder=copy))
    assert "mine" in set(pd.read_csv(copy / "outputs/smoke/report/claims.csv").id)
    assert (
        pd.read_csv(copy / "outputs/smoke/discrepancies/checks.csv", index_col="id").verdict["my-check"]
        == "not-recorded"
    )


def test_a_run_ends_with_its_answers_its_agreement_and_its_report(study):
    said = (study.parent / "said.txt").read_text().split("report: done")[1]
    assert all(answer in said for answer in pd.read_csv(study / "outputs/smoke/report/claims.csv").answer)
    assert "Table 1: " not in said  # which was printed as soon as it was ready
    assert "table1: not compared: there is no reference" in said and said.endswith("outputs/smoke/report/report.html\n")


def test_table_2_has_the_three_objectives_and_the_copy_of_the_prior(study):
    rows = read_rows(study / "outputs/smoke/table2/rows.parquet")
    masks = rows[rows.area == 0.25].groupby("method").kept.agg(tuple)
    assert set(masks.index) == {"S", "S+M", "S+M+TI", "warm-only"} and masks.nunique() == 4
    (warm_only,) = study.glob("outputs/smoke/table2/runs/warm-only-*")
    assert not load_run(warm_only).history


def test_a_gallery_draws_any_question_by_its_id(study, monkeypatch):
    monkeypatch.chdir(study)
    opened = open_study("table1", "smoke", [], "outputs")
    assert opened.gallery([opened.data.test[-1].key]).data.startswith(b"\x89PNG")
    for name, message in {"forms-test-0-0": "Several.*forms/forms-test-0-0 or faded/", "gone": "No test"}.items():
        with pytest.raises(StudyError, match=message):
            opened.gallery([name])


def test_controls_can_be_measured_on_a_set_that_the_tables_leave_out(copy):
    succeeded(run_study("table5", "PROFILE=smoke", "SET=data.sets.faded.test=0 controls.questions=3", folder=copy))
    controls, table5 = (read_rows(copy / "outputs/smoke" / stage / "rows.parquet") for stage in ("controls", "table5"))
    asked = controls[controls.control == "judge"].groupby("dataset").question_id.nunique()
    assert asked.to_dict() == {"forms": 3, "invoices": 3, "faded": 3}
    assert table5.groupby("dataset").question_id.nunique().to_dict() == {"forms": 4, "invoices": 4}


@pytest.mark.slow
def test_two_workers_give_what_one_gives(study, tmp_path):
    succeeded(make("table5", "PROFILE=smoke", f"OUT={tmp_path}", folder=study, OMP_NUM_THREADS="2"))
    for stage in ("controls", "table5"):
        one, two = (out / "smoke" / stage for out in (study / "outputs", tmp_path))
        pd.testing.assert_frame_equal(read_rows(one / "rows.parquet"), read_rows(two / "rows.parquet"))
        assert read_manifest(one)["outputs"].keys() == read_manifest(two)["outputs"].keys()


def test_a_second_run_does_nothing_and_a_new_k_does_not_train(copy):
    assert ran(run_study("repro", "PROFILE=smoke", folder=copy)) == []
    runs = {path: path.stat().st_mtime_ns for path in copy.glob("outputs/smoke/*/runs/*.*")}
    assert ran(run_study("table5", "PROFILE=smoke", "SET=evaluate.k=2 evaluate.ks=[2, 4]", folder=copy)) == [
        "priors",
        "train",
        "controls",
        "table5",
    ]
    assert runs == {path: path.stat().st_mtime_ns for path in copy.glob("outputs/smoke/*/runs/*.*")}


def test_a_damaged_run_is_named_and_made_again_the_same(copy):
    (run,) = copy.glob("outputs/smoke/train/runs/S+M+TI-*")
    whole = run.read_bytes()
    run.write_bytes(whole[:-4] + b"oops")
    result = run_study("table5", "PROFILE=smoke", folder=copy)
    assert ran(result) == ["train"] and f"{run.name} is missing or not as it was written" in result.stdout
    assert run.read_bytes() == whole


@pytest.mark.slow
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
    for path in [*folder.glob("train/runs/**/*.safetensors"), folder / "table5/rows.parquet"]:
        assert path.read_bytes() == (study / path.relative_to(copy)).read_bytes()


@pytest.mark.slow
def test_two_processes_give_what_one_gives(study, tmp_path):
    options = ["PROFILE=smoke", "PROCESSES=2", f"OUT={tmp_path}", "SET=evaluate.batch_size=1 prior.pages_per_file=2"]
    succeeded(make("table5", *options, folder=study))
    assert json.loads((tmp_path / "smoke/table5/manifest.json").read_text())["processes"] == 2
    for name in ("train/history.parquet", "table5/rows.parquet"):
        one, two = (read_rows(out / "smoke" / name) for out in (study / "outputs", tmp_path))
        order = ["objective", "split", "step"] if "history" in name else ["dataset", "setting", "question_id"]
        pd.testing.assert_frame_equal(*(rows.sort_values(order, ignore_index=True) for rows in (one, two)), atol=1e-3)


@pytest.mark.slow
def test_a_notebook_that_exits_early_is_not_finished(copy):
    notebook = nbformat.read(path := copy / "notebooks/01_priors.ipynb", 4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("import sys; sys.exit(0)"))
    nbformat.write(notebook, path)
    before = read_manifest(copy / "outputs/smoke/priors")
    result = make("priors", "PROFILE=smoke", folder=copy)
    assert "stopped early" in result.stderr and read_manifest(copy / "outputs/smoke/priors") == before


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

    manifest = plan.reference / "table1/manifest.json"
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
        ("table1", lambda manifest: manifest.update(outputs={"runs/S+M+TI.safetensors": "another"}), False),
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
    monkeypatch.setattr("docvxqa.commands.reference.GENERATED", ())
    update_reference(plan := Plan(load_settings("smoke"), copy, copy / "outputs"))
    ours, theirs = (read_rows(folder / "table1/rows.parquet") for folder in (plan.folder, plan.reference))
    assert not (ours.prediction == theirs.prediction).any() and (plan.reference / "report").is_dir()
    pd.testing.assert_frame_equal(ours.drop(columns="prediction"), theirs.drop(columns="prediction"))
    rewritten(plan.reference / "table1/manifest.json", finished="earlier")
    assert agreement(plan.folder / "table1", plan.reference / "table1")["same answer, same seed"] == "100.0%"
    write_rows(plan.folder / "table1/rows.parquet", ours.assign(prediction=ours.prediction + " more"))
    assert agreement(plan.folder / "table1", plan.reference / "table1")["same answer, same seed"] == "0.0%"


def rewritten(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_run_is_never_compared_with_its_own_copy_and_what_is_not_compared_is_no_yes(study, copy):
    ours, reference = study / "outputs/smoke/table1", copy / "outputs/smoke/table1"
    assert agreement(ours, reference)["agrees"] == "not compared: this run is the reference"
    rewritten(reference / "manifest.json", finished="earlier")
    assert agreement(ours, reference)["agrees"] == "yes"
    for path in reference.glob("*.verdict.json"):
        path.unlink()
    assert agreement(ours, reference)["agrees"].startswith("not compared")


@pytest.mark.parametrize(
    "changes, agrees, told",
    [
        ({"difference": 0.2, "low": 0.1, "high": 0.3}, "yes", "none"),
        ({"difference": 0.9, "low": 0.8, "high": 1.0}, "no", "utility-cost"),
        ({"verdict": "supported"}, "in its differences, but not in every verdict", "none"),
    ],
)
def test_agreement_names_the_differences_that_moved_by_more_than_chance(study, copy, changes, agrees, told):
    reference = copy / "outputs/smoke/table1"
    rewritten(reference / "manifest.json", finished="earlier")
    rewritten(reference / "utility-cost.verdict.json", **changes)
    found = agreement(study / "outputs/smoke/table1", reference)
    assert found["agrees"] == agrees and found["moved by more than chance"].startswith(told)


def test_a_claim_against_other_rivals_is_not_compared(study, copy):
    reference = copy / "outputs/smoke/table1"
    rewritten(reference / "manifest.json", finished="earlier")
    before = agreement(study / "outputs/smoke/table1", reference)
    fewer = json.loads((path := reference / "beats-rivals.verdict.json").read_text())["differences"][:1]
    rewritten(path, differences=fewer, difference=9, low=8, high=10)
    after = agreement(study / "outputs/smoke/table1", reference)
    assert after["agrees"] == "yes" and int(after["claims compared"]) == int(before["claims compared"]) - 1


@pytest.mark.parametrize("bf16, agrees", [(False, "no"), (True, "yes")])
def test_a_method_without_training_must_keep_its_mean_in_the_same_precision(study, copy, bf16, agrees):
    reference = copy / "outputs/smoke/table1"
    settings = read_manifest(reference)["settings"]
    rewritten(
        reference / "manifest.json",
        finished="earlier",
        settings=settings | {"reader": settings["reader"] | {"bf16": bf16}},
    )
    rows = read_rows(reference / "rows.parquet")
    write_rows(reference / "rows.parquet", rows.assign(anls=rows.anls + 0.06 * (rows.method == "rollout")))
    assert agreement(study / "outputs/smoke/table1", reference)["agrees"].split(":")[0] == agrees


def test_judging_a_fresh_reference_again_changes_no_verdict_and_no_table(copy):
    update_reference(plan := Plan(load_settings("smoke"), copy, copy / "outputs"))
    notebook = nbformat.read(path := copy / "notebooks/05_table5.ipynb", 4)
    notebook.cells.insert(3, nbformat.v4.new_code_cell("%time 1 + 1"))
    nbformat.write(notebook, path)
    succeeded(run_study("reports", folder=copy))
    remade = {
        name for path in plan.reference.rglob("manifest.json") for name in read_manifest(path.parent).get("remade", ())
    }
    assert remade == {"agreement.csv", "report.html", "08_report.ipynb"}


def test_a_folder_made_by_init_never_writes_into_the_package(copy, monkeypatch, tmp_path):
    (shipped := tmp_path / "smoke.safetensors").write_text("as installed")
    monkeypatch.setattr("docvxqa.commands.reference.shipped_run", lambda profile: shipped)
    update_reference(plan := Plan(load_settings("smoke"), copy, copy / "outputs"))
    assert shipped.read_bytes() == b"as installed"
    monkeypatch.setattr("docvxqa.commands.reference.is_checkout", lambda root: True)
    update_reference(plan)
    assert shipped.read_bytes() != b"as installed"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--profile=smolvlm", "--data=nowhere"], "data folder nowhere does not exist. Give DATA="),
        (["--profile=smolvlm"], "reads real pages. Give DATA="),
        (["--set=train.step=3"], "Did you mean 'train.steps'"),
        (["--set=recipe.beta=1"], "could mean recipe.prior_weight or recipe.minimality_weight"),
        (["--set=recipe.gamma=1"], "could mean recipe.prior_weight or recipe.minimality_weight"),
        (
            ["--profile=smoke", "--set=reader.model=./no/such/model"],
            "is no folder and cannot be downloaded.*Check the name",
        ),
        (["--profile=smoke", "--set=reader.model=mini-colpali"], "is no pix2struct"),
        (["--profile=smoke", "--set=checkpoint=gone.pth"], "gone.pth does not exist"),
        (["--profile=smoke", "--set=data.sets.form.test=2"], "'form' is not one of generated-receipts, forms"),
        (["--profile=smoke", "--set=evaluate.explainers=[mine:my_map]"], "needs mine.py in"),
        (["--profile=smoke", "--set=evaluate.explainers=[mine:baselines]"], "is named baselines"),
        (["--profile=words", "--set=run=shipped reader.model=google/flan-t5-base"], "has reader.model=words-adapter"),
        (["--profile=words", "--set=reader.model=mini-reader"], "is no adapter"),
        (["--profile=smoke", "--upstream=nowhere"], "neither a folder nor a git URL"),
    ],
)
def test_a_mistake_stops_the_run_at_once_with_one_line(study_copy, monkeypatch, arguments, message):
    monkeypatch.setattr(sys, "argv", ["docvxqa", "run", "repro", *arguments])
    with pytest.raises(SystemExit, match=f"^docvxqa: [^\n]*{message}[^\n]*$"):
        cli.main()
    assert not list(study_copy.glob("outputs/*/*/"))


def test_the_freezing_arms_are_judged_in_three_views_at_rates_of_their_own(copy):
    said = succeeded(
        run_study("discrepancies/freezing", "PROFILE=smoke", "SET=discrepancies.rate_factors=[3]", folder=copy)
    )
    table = pd.read_csv(copy / "outputs/smoke/discrepancies/freezing/freezing.csv")
    assert len(table) == 9 and table.difference.notna().all()
    assert re.findall(r"\(([\w-]+): \w+, .*\)$", said, re.MULTILINE) == ["decoder-frozen"]
    rates = pd.read_csv(copy / "outputs/smoke/discrepancies/freezing/freezing_rates.csv").query(
        "arm == 'decoder-trains'"
    )
    assert len(rates) == 3 and rates.validation_loss[rates.chosen].tolist() == [rates.validation_loss.min()]


def test_one_switch_alone_prints_its_answer_and_never_clearing_is_measured_at_three_rates(copy):
    said = succeeded(run_study("discrepancies/no-zero-grad", "PROFILE=smoke", folder=copy))
    effects = pd.read_csv(copy / "outputs/smoke/discrepancies/no-zero-grad/effects.csv")
    assert effects.id.nunique() == 3 and re.search(r"\(no-zero-grad: \w+, [+−][\d.]+ \[", said)
    runs = map(load_run, copy.glob("outputs/smoke/discrepancies/no-zero-grad/runs/*.*"))
    assert {(r.recipe.no_zero_grad, r.recipe.head_lr_factor) for r in runs} == set(product([True, False], [0.1, 0.01]))
    assert "Did you mean discrepancies/no-zero-grad" in run_study("discrepancies/no-zero", folder=copy).stderr


@pytest.mark.slow
def test_all_switches_are_ranked_and_those_of_the_evaluation_train_nothing(copy):
    assert "runs trained: 0" in succeeded(run_study("discrepancies/box-ranking", "PROFILE=smoke", folder=copy))
    succeeded(run_study("discrepancies/all", "PROFILE=smoke", folder=copy))
    effects = pd.read_csv(copy / "outputs/smoke/discrepancies/all/effects.csv").query("metric == 'Accuracy'")
    assert set(effects.id) >= set(SWITCHES) and effects.difference.dropna().abs().is_monotonic_decreasing


def test_the_main_run_is_known_by_what_it_holds(copy):
    folder = copy / "outputs/smoke"
    (run,) = folder.glob("train/runs/S+M+TI-*")
    run.rename(run.with_name("another.safetensors"))
    manifest = folder / "train/manifest.json"
    manifest.write_text(manifest.read_text().replace(f"runs/{run.name}", "runs/another.safetensors"))
    assert main_run(folder).name == "another.safetensors"


def test_a_trained_judge_needs_its_run(study, monkeypatch):
    monkeypatch.chdir(study)
    with pytest.raises(StudyError, match="need a trained model"):
        open_study("table1", "smoke", [], "outputs").evaluate(random(0), trained=[Selection(area=0.1)])


def test_an_explainer_that_fails_leaves_the_last_results(copy):
    before = read_manifest(folder := copy / "outputs/smoke/table1")
    (copy / "mine.py").write_text("def f(page, question, answer):\n    return 1 / 0")
    result = run_study("table1", "PROFILE=smoke", "SET=evaluate.explainers=[mine:f]", folder=copy)
    assert result.returncode and "ZeroDivisionError" in result.stderr and "finished work is kept" in result.stderr
    assert read_manifest(folder) == before and not altered_outputs(folder)


def test_a_reader_of_pixels_is_a_third_judge_on_fewer_questions(copy):
    given = f"SET=fidelity.pixel_judge={tiny.idefics(copy / 'smol')} fidelity.pixel_questions=2"
    assert "pixel judge: smol@" in succeeded(run_study("models", "PROFILE=smoke", given, folder=copy))
    succeeded(run_study("fidelity/judge", "PROFILE=smoke", given, folder=copy))
    rows = read_rows(copy / "outputs/smoke/fidelity/judge/rows.parquet").query("judge == 'pixels'")
    methods = ["unmasked-base", "evidence", "answer-alone", "docvxqa", "raw-attention", "relative-attention"]
    assert rows.method.value_counts().to_dict() == dict.fromkeys([*methods, "attention-row", "prior-said"], 2)
    kept = rows.groupby("method").pixel_ratio.mean()
    assert kept["answer-alone"] < kept["evidence"]
    leads = pd.read_csv(copy / "outputs/smoke/fidelity/judge/leads.csv")
    assert leads.comparison.str.startswith("Raw attention").sum() == 3
