"""The README's sentences are written by hand. Each number and each finding in them is held to the committed rows."""

import re

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis import deciding
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_verdicts

TEXT = (ROOT / "README.md").read_text(encoding="utf-8")
REFERENCE = ROOT / "outputs/reference"


def verdict(stage, claim):
    return next(record for record in read_verdicts(REFERENCE / stage) if record["id"] == claim)


def scores_at_equal_area(profile):
    rows = read_rows(REFERENCE / profile / "table1/rows.parquet").query("area.notna() and dataset != 'faded'")
    return deciding(rows).groupby("method").anls.mean()


def test_every_number_is_that_of_the_rows():
    mini, scans = scores_at_equal_area("mini"), scores_at_equal_area("smolvlm-80")
    expected = [
        f"{mini['docvxqa']:.2f}",
        f"{mini[['raw-attention', 'rollout']].max():.2f}",
        f"{-verdict('mini/table2', 'minimality-collapses')['difference']:.0%}",
        f"{verdict('mini/table2', 'prior-restores')['difference']:.2f}",
        f"{verdict('mini/table5', 'k-monotone')['difference']:.2f}",
        re.search(
            r"and k, it changes the score by less than ([\d.]+)\.",
            verdict("mini/discrepancies", "decoder-frozen")["answer"],
        )[1],
        f"{-verdict('mini/discrepancies', 'gamma-beta-area')['difference']:.0%}",
        f"{verdict('receipts/table1', 'beats-baselines')['difference']:.2f}",
        f"{scans['docvxqa']:.2f}",
        f"{scans['raw-attention']:.2f}",
    ]
    assert re.findall(r"\d\.\d+|\d+%", TEXT.split("## What we found")[1].split("<!--")[0]) == expected


def test_what_is_said_to_hold_is_supported_and_no_discrepancy_reverses_it():
    grid = pd.read_csv(REFERENCE / "mini/discrepancies/conclusions.csv").pivot(index="claim", columns="arm").verdict
    assert set(grid.corrected[["minimality-collapses", "prior-restores", "k-monotone"]]) == {"supported"}
    assert verdict("mini/table2", "minimality-costs")["verdict"] == "supported"
    assert verdict("mini/table1", "boxes-help")["verdict"] == "contradicted"
    assert set(grid.loc["prior-restores"][["decoder-trains", "gamma-beta"]]) == {"inconclusive"}
    assert (
        grid.corrected["beats-baselines"] == "inconclusive"
        and not grid.isin(["contradicted", "negligible"]).any().any()
    )


def test_every_link_opens_something_that_github_shows():
    links = [link for link in re.findall(r'(?:\]\(|src=")([^)"#]+)', TEXT) if not link.startswith("https:")]
    assert all((ROOT / link).is_file() and link.endswith((".md", ".ipynb", ".png")) for link in links)
    assert all('"output_type"' in (ROOT / link).read_text("utf-8") for link in links if link.endswith(".ipynb"))


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])
def test_no_link_in_the_manual_is_dead(page):
    links = re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]+)', (ROOT / page).read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / page).parent.joinpath(link).exists()] == []
