"""Tables 1, 2 and 5 as the paper has them. Each printed cell is worked out again from the rows and the paper's file."""

import csv
import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_study, succeeded
from docvxqa.analysis import score_of
from docvxqa.analysis.paper import read_paper_values
from docvxqa.analysis.paper_tables import paper_table
from docvxqa.core.columns import ARM, METRICS
from docvxqa.experiment.explainers import whole_page
from docvxqa.experiment.matching import cut_for_area
from docvxqa.store.profiles import load_settings
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from hypothesis import given
from hypothesis import strategies as st
from test_verdicts import made_up
from vxqa.evaluate import UNMASKED

PROFILES = sorted(path.stem for path in ROOT.glob("params/*.yaml"))
KS = (1, 2, 3, 4, 5, 8, 10, 15, 20, 50, 100)
LINES = {  # method, our setting, judge, and the paper's setting
    1: [
        ("unmasked-base", "unmasked", "base", "unmasked"),
        ("unmasked-trained", "unmasked", "trained", "unmasked"),
        *(
            (method, f"threshold={level:g}", "base", f"threshold={level:.2f}")
            for method in ("raw-attention", "rollout", "grad-cam", "prior")
            for level in (0.05, 0.1, 0.5)
        ),
        *(("docvxqa", f"threshold={level} k=3", "trained", f"threshold={level}0") for level in (0.7, 0.8)),
    ],
    2: [(name, "cut=0.5", "trained", name) for name in ("S", "S+M", "S+M+TI")],
    5: [("docvxqa", f"threshold=0.7 k={k}", "trained", f"k={k}") for k in KS],
}
CELL = re.compile(r"\d\.\d\d \((?:\?|\d\.\d\d†?)\)")


def expected_cells(folder, number):
    rows = pd.read_parquet(folder / f"table{number}/rows.parquet").set_index(ARM).sort_index()
    with (ROOT / "params/paper_values.csv").open(encoding="utf-8") as file:
        paper = {tuple(line[:5]): line[5] + "†" * (line[6] == "derived") for line in csv.reader(file)}
    for dataset in ("forms", "invoices", "faded"):
        beside = "PFL-DocVQA" if (dataset, number) == ("invoices", 1) else "DocVQA"
        for method, setting, judge, theirs in LINES[number]:
            for metric in METRICS:
                ours = rows.loc[(dataset, method, setting, judge), metric].mean()
                yield ours, paper.get((str(number), beside, method, theirs, metric), "?")


@pytest.mark.parametrize("number", LINES)
def test_every_cell_is_the_mean_of_its_rows_beside_the_papers_value_wherever_it_is_shown(finished, number):
    folder = finished / "outputs/smoke"
    cells = list(expected_cells(folder, number))
    said = (finished.parent / "said.txt").read_text()
    outputs = [
        out
        for cell in nbformat.read(next(folder.glob(f"table{number}/*.ipynb")), 4).cells
        for out in cell.get("outputs", ())
    ]
    page = (folder / "report/report.html").read_text(encoding="utf-8")
    shown = {
        "terminal": said.split(f"\nTable {number}: ")[1].split("Each cell has")[0],
        "notebook": "".join(output.get("data", {}).get("text/markdown", "") for output in outputs),
        "page": page.split(f'<h2 id="table{number}">')[1].split("Beyond the paper")[0],
        "markdown": (folder / f"report/table{number}-paper.md").read_text(encoding="utf-8"),
        "latex": (folder / f"report/table{number}-paper.tex").read_text(encoding="utf-8").replace(r"$^\dagger$", "†"),
    }
    for place, text in shown.items():
        assert CELL.findall(text) == [f"{ours:.2f} ({theirs})" for ours, theirs in cells], place
    table = pd.read_csv(folder / f"report/table{number}-paper.csv")
    assert list(table)[:10] == [*ARM, *METRICS, *(f"paper_{metric}" for metric in METRICS)]
    assert list(table[ARM[1:]].itertuples(index=False, name=None)) == [line[:3] for line in LINES[number]] * 3
    np.testing.assert_allclose(table[METRICS].to_numpy().ravel(), [ours for ours, _ in cells], atol=1e-9)
    papers = [np.nan if theirs == "?" else float(theirs.rstrip("†")) for _, theirs in cells]
    np.testing.assert_equal(table.iloc[:, 7:10].to_numpy().ravel(), papers)


@pytest.mark.parametrize("profile", PROFILES)
def test_every_profile_has_the_papers_method_thresholds_and_boxes(profile):
    settings = load_settings(profile)
    assert not settings.recipe.changes
    choose = settings.evaluate
    is_slow = profile == "smolvlm"  # a row takes it minutes, so its plan has one of the paper's thresholds for each
    thresholds = ([0.5], [0.7]) if is_slow else ([0.05, 0.1, 0.5], [0.7, 0.8])
    assert (choose.baseline_thresholds, choose.thresholds, choose.ks) == (*thresholds, list(KS))


@pytest.mark.parametrize(
    "dataset, k, beside, anls",
    [
        ("cord", 3, "PFL-DocVQA", 0.66),
        ("my receipts", 3, "DocVQA", 0.54),
        ("funsd", 3, "DocVQA", 0.54),
        ("docvqa", 2, "DocVQA", np.nan),
    ],
)
def test_a_line_stands_beside_the_papers_like_data_and_only_with_its_number_of_boxes(dataset, k, beside, anls):
    table = paper_table(made_up(setting=f"threshold=0.7 k={k}", dataset=dataset), read_paper_values(ROOT), 1)
    np.testing.assert_equal(table[["paper_dataset", "paper_anls"]].to_numpy().tolist(), [[beside, anls]])


@given(st.integers(0, 99), st.floats(0.01, 0.9))
def test_the_matching_cut_keeps_the_mean_area_of_pages_of_unlike_sizes(seed, area):
    rng = np.random.default_rng(seed)
    pages = [rng.random(shape) ** power for shape, power in [((30, 20), 1), ((10, 12), 4), ((25, 40), 0.5)]]
    cut = cut_for_area(pages, area)
    assert np.mean([(page > cut).mean() for page in pages]) == pytest.approx(area, abs=0.012)


def test_a_users_data_set_says_itself_what_scores_it_and_what_stands_beside_it(study_copy):
    given = ["data.sets.forms.paper_dataset=PFL-DocVQA", "data.sets.forms.scored_by=accuracy", "data.questions=1"]
    study = Study(Plan(load_settings("smoke", given), study_copy, study_copy / "outputs"), "table1")
    rows = study.evaluate(whole_page("unmasked-base"), [UNMASKED])
    assert score_of(rows) == "accuracy" and paper_table(rows, study.paper, 1).paper_accuracy.tolist() == [0.8]


def test_the_papers_form_has_the_authors_rule_for_boxes_and_ours_has_another_name(finished):
    for stage in ("table1", "table5"):
        rows = pd.read_parquet(finished / "outputs/smoke" / stage / "rows.parquet").dropna(subset="k")
        assert set(zip(rows.method, rows.box_rule, strict=True)) == {("docvxqa", "attention"), ("our-boxes", "peak")}


def test_a_line_from_the_pdf_as_a_spreadsheet_saves_it_appears_in_the_next_printed_table(copy):
    with (copy / "params/paper_values.csv").open("a", newline="") as file:
        file.write("5,DocVQA,DocVXQA,5 boxes,Pixel Ratio,0.27,PDF,\r\n5,DocVQA,docvxqa,k=7,ANLS,0.56,pdf,\r\n")
    said = succeeded(run_study("table5", "PROFILE=smoke", folder=copy))
    assert re.search(r"5 boxes .*\(0.27‡\)", said) and "not from the PDF" not in said
    assert "Add 7 to evaluate.ks" in said
