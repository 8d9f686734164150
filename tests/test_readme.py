"""The README's and the results' sentences are written by hand. Each number in them is held to the committed rows."""

import re

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis import compare, deciding
from docvxqa.commands.reports import GENERATED_BLOCK
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_verdicts

TEXT = (ROOT / "README.md").read_text(encoding="utf-8")
RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
REFERENCE = ROOT / "outputs/reference"


def verdict(stage, claim):
    return next(record for record in read_verdicts(REFERENCE / stage) if record["id"] == claim)


def effect(stage, claim, part=""):
    """The deciding difference, or the first other one whose name has this part."""
    record = verdict(stage, claim)
    lines = [line for line in record["differences"] if part in line["comparison"]] if part else [record]
    return lines[0]["difference"]


def means(stage, where, metric="accuracy", by="method"):
    return read_rows(REFERENCE / stage / "rows.parquet").query(where).groupby(by)[metric].mean()


def at_equal_area(profile, metric):
    rows = read_rows(REFERENCE / profile / "table1/rows.parquet").query("area.notna() and dataset != 'faded'")
    return deciding(rows).groupby("method")[metric].mean()


def leads():
    return pd.read_csv(REFERENCE / "receipts/fidelity/judge/leads.csv").set_index(["method", "judge"])


def test_every_number_of_the_readme_is_that_of_the_rows():
    equal, scans = at_equal_area("receipts", "accuracy"), at_equal_area("smolvlm-80", "anls")
    by_k = means("receipts/table5", "k > 0", by="k")
    at_cut = means("receipts/discrepancies", "cut == 0.5 and method == 'docvxqa'", by="arm")
    expected = [
        equal["docvxqa"],
        equal[["raw-attention", "rollout"]].max(),
        -effect("receipts/table2", "minimality-collapses"),
        effect("receipts/table2", "prior-restores", "at equal area"),
        by_k.iloc[0],
        by_k.iloc[-1],
        effect("receipts/discrepancies", "decoder-frozen"),
        at_cut["corrected"],
        at_cut["gamma-beta"],
        *leads().difference["raw-attention"][["base", "pixels"]],
        scans["docvxqa"],
        scans["raw-attention"],
    ]
    findings = TEXT.split("## What we found")[1].split("<!--")[0]
    written = re.findall(r"(?<=0\.)\d\d|\d+(?=%| points| when)", findings)
    assert written == [f"{100 * value:.0f}" for value in expected]
    assert f"{verdict('receipts/table1', 'beats-baselines')['n']} real receipts" in findings


def test_every_number_of_the_results_is_that_of_the_rows():
    mini, scans = at_equal_area("mini", "anls"), at_equal_area("smolvlm-80", "anls")
    kept = means("receipts/table1", "threshold == 0.05 or threshold == 0.7 and k == 3", "pixel_ratio")
    table2 = pd.read_csv(REFERENCE / "receipts/report/table2-paper.csv").set_index("method").loc["S+M"]
    judges = pd.read_csv(REFERENCE / "receipts/discrepancies/judges.csv").query("shown == 'answer alone'")
    runs = pd.read_csv(REFERENCE / "receipts/discrepancies/collapses.csv").pivot(index="seed", columns="arm")
    spared = runs.accuracy[~runs.collapsed["gamma-beta"]].mean()
    rows = read_rows(REFERENCE / "smolvlm-80/table1/rows.parquet").query("area.notna()")
    gap = compare(rows[rows.method == "docvxqa"], rows[rows.method == "raw-attention"], "anls")
    expected = [
        effect("receipts/table1", "beats-baselines"),
        *kept[["rollout", "docvxqa"]],
        effect("receipts/table1", "beats-prior", "at equal area"),
        effect("words/table1", "beats-baselines"),
        effect("words/table1", "beats-prior"),
        *mini[["rollout", "docvxqa"]],
        *table2[["pixel_ratio", "paper_pixel_ratio"]],
        effect("receipts/table2", "prior-restores", "at equal area"),
        *means("receipts/table5", "k <= 2", by="k"),
        effect("receipts/discrepancies", "decoder-frozen"),
        *judges.score,
        effect("receipts/discrepancies", "gamma-beta"),
        spared["gamma-beta"] - spared["corrected"],
        *sorted(means("receipts/table1", "deciding", by="area").index),
        effect("receipts/table1", "beats-rivals"),
        effect("receipts/table2", "adds-to-teacher"),
        read_rows(REFERENCE / "receipts/fidelity/judge/rows.parquet").area.max(),
        *leads().difference["raw-attention"][["base", "second", "pixels"]],
        *scans[["docvxqa", "raw-attention"]],
        gap.value,
        *gap.interval(),
    ]
    findings = GENERATED_BLOCK.sub("", RESULTS).split("## Results that")[1]
    written = re.findall(r"(?<=0\.)\d\d|\d+(?=%)", findings)
    assert list(map(int, written)) == [round(100 * abs(value)) for value in expected]


def test_what_is_said_in_words_is_what_the_verdicts_say():
    grid = pd.read_csv(REFERENCE / "receipts/discrepancies/conclusions.csv").pivot(index="claim", columns="arm").verdict
    assert grid.corrected.to_dict() == {
        **dict.fromkeys(["beats-baselines", "minimality-collapses", "k-monotone"], "supported"),
        "beats-prior": "negligible",
        "prior-restores": "inconclusive",
    }
    assert grid["decoder-trains"].equals(grid.corrected)
    assert list(grid["gamma-beta"][grid["gamma-beta"] != grid.corrected]) == ["inconclusive"] * 2
    assert "thresholds, it is too close to call" in verdict("receipts/table1", "beats-baselines")["answer"]
    assert "base model, it changes accuracy by less" in verdict("receipts/discrepancies", "decoder-frozen")["answer"]
    assert "collapses in 1 of 6 runs" in verdict("receipts/discrepancies", "gamma-beta")["answer"]
    forms = {record["id"]: record["verdict"] for record in read_verdicts(REFERENCE / "words/table1")}
    assert forms["beats-baselines"] == forms["explains-the-model"] == "supported"
    assert (forms["beats-prior"], forms["beats-rivals"]) == ("contradicted", "negligible")
    assert verdict("mini/table1", "beats-baselines")["verdict"] == "inconclusive"
    assert verdict("mini/table1", "boxes-help")["verdict"] == "contradicted"
    assert {record["verdict"] for record in read_verdicts(REFERENCE / "mini/table2")} == {"supported"}
    undetected = [("relative-attention", "pixels"), ("prior-said", "pixels"), ("warm-only", "second")]
    assert set(leads().detected[undetected]) == {"no"}


def test_every_figure_of_the_results_links_to_an_executed_notebook():
    links = re.findall(r"\[<img [^>]*>\]\(([^)]*\.ipynb)\)", RESULTS)
    assert len(links) == RESULTS.count("<img") > 0
    assert all('"output_type"' in (ROOT / "docs" / link).read_text("utf-8") for link in links)


def test_every_link_opens_something_that_github_shows():
    links = [link for link in re.findall(r'(?:\]\(|src=")([^)"#]+)', TEXT) if not link.startswith("https:")]
    assert all((ROOT / link).is_file() and link.endswith((".md", ".ipynb", ".png")) for link in links)
    assert all('"output_type"' in (ROOT / link).read_text("utf-8") for link in links if link.endswith(".ipynb"))


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])
def test_no_link_in_the_manual_is_dead(page):
    links = re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]+)', (ROOT / page).read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / page).parent.joinpath(link).exists()] == []
