"""The examples of docs/extending.md, run as they are printed, in a folder made by `docvxqa init`."""

import re
import shlex
import shutil
import subprocess
import sys

import docvxqa.notebook
import pandas as pd
import pytest
from conftest import ROOT, ran, run_study, succeeded
from docvxqa.core.columns import ARM
from docvxqa.store.rows import read_rows

pytestmark = pytest.mark.slow  # each of the manual's programs runs whole stages
PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^make .*", PAGE, re.MULTILINE)


def example(study, part):
    (command,) = [line for line in COMMANDS if line == part] or [line for line in COMMANDS if part in line]
    return run_study(*shlex.split(command)[1:], folder=study)


def rows_of(study, stage):
    return read_rows(study / "outputs/smoke" / stage / "rows.parquet")


@pytest.fixture
def study(copy):
    folder = copy
    (folder / "data/shop").mkdir(parents=True)
    shutil.copy(folder / "samples/mini-invoice.png", folder / "data/shop/invoice.png")
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(content)
    return folder


def test_a_notebook_by_hand_names_the_command_that_lets_it_run(study):
    def by_hand():
        return subprocess.run([sys.executable, "my_analysis.py"], cwd=study, capture_output=True, text=True)

    shutil.rmtree(study / "outputs/smoke/controls")
    advice = re.search(r"run: make (.*)", by_hand().stderr)[1]
    succeeded(run_study(*shlex.split(advice), folder=study))
    assert re.fullmatch(r"\(-?[\d.]+, -?[\d.]+\)\n", succeeded(by_hand()))


def test_an_own_explainer_is_everywhere_and_its_edit_is_never_missed(study):
    succeeded(example(study, "mine:state_size"))
    folder, before = study / "outputs/smoke", rows_of(study, "table1")
    for name, column in (("table1/table", "method"), ("table1/costs", "method"), ("report/claims", "id")):
        assert {"darkness", "state_size"} <= set(pd.read_csv(folder / f"{name}.csv")[column].str.removeprefix("beats-"))
    assert "darkness" in (folder / "report/report.html").read_text(encoding="utf-8")

    runs, code = set(folder.glob("*/runs/*")), (study / "mine.py").read_text()
    (study / "mine.py").write_text(code.replace("255 - np", "np"))
    again = example(study, "mine:state_size")
    assert "table1" in ran(again) and runs == set(folder.glob("*/runs/*"))
    changed = before[before.iou.ne(rows_of(study, "table1").iou)]
    assert set(changed.method) == {"darkness"}
    assert "has no cache_key" in succeeded(example(study, "mine:state_size"))


def test_only_ones_own_method_is_evaluated_beside_the_published_ones(study):
    assert ran(example(study, "make evaluate")) == ["evaluate"]
    assert pd.read_csv(study / "outputs/main/evaluate/comparison.csv").n.max() == 400


def test_one_check_alone_measures_only_its_arms(study):
    succeeded(example(study, "discrepancies/freezing"))
    assert set(rows_of(study, "discrepancies/gamma-beta").arm) == {"corrected", "gamma-beta"}
    assert len(pd.read_csv(study / "outputs/smoke/discrepancies/freezing/freezing.csv")) == 9
    assert (study / "outputs/smoke/discrepancies/gamma-beta/effects.csv").exists()


def test_two_runs_are_compared_by_settings_and_rows(study):
    succeeded(example(study, "OUT=other"))
    assert re.search(r"recipe.prior_weight +1.0 +5.0", succeeded(example(study, "A=other/smoke")))
    found = pd.read_csv(study / "outputs/compare/differences.csv").query(
        "stage == 'table5' and metric == 'Pixel Ratio'"
    )
    a, b = (pd.read_csv(study / out / "smoke/table5/table.csv", index_col=ARM) for out in ("other", "outputs"))
    expected = (a.pixel_ratio - b.pixel_ratio).to_dict()
    assert found.set_index(ARM).difference.to_dict() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("part, name, count", [("shop", "shop", 2), ("sources:sample", "sources:sample", 1)])
def test_own_questions_are_answered_by_the_shipped_run_without_training(study, part, name, count):
    runs = set(study.glob("outputs/smoke/*/runs/*"))
    succeeded(example(study, part))
    rows = rows_of(study, "table5").query("dataset == @name and method == 'our-boxes' and setting.str.endswith('k=10')")
    assert rows.accuracy.tolist() == [1] * count and runs == set(study.glob("outputs/smoke/*/runs/*"))


def test_an_own_reader_trains_a_head_and_lacks_the_baselines_that_it_cannot_give(study):
    succeeded(example(study, "halves:Halves"))
    rows = rows_of(study, "table1")
    assert set(rows.prediction) <= {"left", "right"} and {"docvxqa", "raw-attention"} <= set(rows.method)
    assert "cannot give rollout or grad-cam" in (study / "outputs/smoke/table1/03_table1.ipynb").read_text("utf-8")


def test_the_loop_learns_the_prior():
    exec(re.search(r"# my_loop.py\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
    assert (names["mask"] > 0.5).equal(names["prior"] > 0)


def test_two_commands_train_an_own_head_and_print_its_paired_difference(study):
    said = succeeded(example(study, "recipe.head=parts:conv"))
    assert re.search("DocVXQA|docvxqa", said) is None and "the variant conv" in said
    stored = pd.read_parquet(study / "conv/smoke/table1/rows.parquet")
    assert "conv" in set(stored.method) and "docvxqa" not in set(stored.method)
    told = succeeded(example(study, "A=conv/smoke"))
    assert told.startswith("A is conv") and re.search(r"At equal area: ANLS [+−][\d.]+ \[", told)
    (run,) = study.glob("conv/smoke/train/runs/S+M+TI-*")
    (study / "parts.py").write_text("raise SystemExit('imported')")
    refusal = run_study("table5", "PROFILE=smoke", f"SET=run={run}", folder=study).stderr
    assert "name it: recipe.head=parts:conv" in refusal and "imported" not in refusal


def test_an_own_penalty_goes_through_every_table_under_its_own_name(study):
    succeeded(example(study, "recipe.minimality=parts:entropy"))
    folder = study / "entropy/smoke"
    for number in (1, 5):
        assert "entropy" in set(pd.read_csv(folder / f"report/table{number}-paper.csv").method)
    assert "DocVXQA" not in (folder / "report/table1-paper.md").read_text()
    ours, papers = (read_rows(out / "train/history.parquet") for out in (folder, study / "outputs/smoke"))
    assert not ours.total_variation.any() and ours.l1[0] != papers.l1[0]


def test_no_example_in_the_manual_imports_a_private_name():
    public = {"docvxqa": docvxqa.__all__, "docvxqa.notebook": docvxqa.notebook.__all__}
    public["docvxqa.method"] = ["mask_head", "vxqa_loss"]
    text = "".join(path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    imports = re.findall(r"^(?:from|import) (docvxqa\S*)(?: import (.*))?", text, re.MULTILINE)
    assert imports and all(set(names.split(", ")) <= set(public.get(module, ())) for module, names in imports)


def test_a_words_box_is_shared_among_the_patches_that_it_touches():
    shares = docvxqa.notebook.word_shares([("a", (0.25, 0.1, 1.0, 0.2))], docvxqa.notebook.Grid(3, 2))
    assert shares[:, 0].tolist() == pytest.approx([1 / 3, 2 / 3, 0, 0, 0, 0])
