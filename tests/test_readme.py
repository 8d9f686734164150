"""The README's and the results' sentences are written by hand. Each number in them is held to what the study made."""

import json
import re

import pytest
from conftest import ROOT
from docvxqa.commands.reports import GENERATED_BLOCK

TEXT = (ROOT / "README.md").read_text(encoding="utf-8")
RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
FINDINGS = re.findall(r"^\d\. .*(?:\n   .*)*", TEXT, re.MULTILINE)
NUMBER = r"\b[01]\.\d\d\b|\d+%"


def cells_of(path):
    return json.loads(path.read_bytes())["cells"]


@pytest.mark.parametrize("number", range(6))
def test_each_number_of_a_finding_stands_under_the_title_of_its_notebook(number):
    (link,) = re.findall(r"\]\((.*?\.ipynb)\)", FINDINGS[number])
    opening = "".join(cells_of(ROOT / link)[0]["source"])
    written = set(re.findall(NUMBER, FINDINGS[number]))
    assert written and written <= set(re.findall(NUMBER, opening))


def test_what_is_said_in_words_is_what_the_verdicts_say():
    found = json.loads((ROOT / "params/references/main.json").read_bytes())["verdicts"]
    holding = ["beats-baselines", "minimality-collapses", "minimality-costs", "prior-restores", "gamma-beta"]
    expected = dict.fromkeys([*holding, "no-zero-grad"], "supported") | {"beats-attention-row": "contradicted"}
    expected |= dict.fromkeys(["k-monotone", "decoder-frozen"], "inconclusive")
    assert {name: found[name]["verdict"] for name in expected} == expected
    assert "5 of 5 runs" in found["gamma-beta"]["answer"]
    for name in ("beats-baselines", "beats-attention-row"):
        by_protocol = [line for line in found[name]["differences"] if "protocol" in line["comparison"]]
        assert by_protocol and all(line["low"] > 0 for line in by_protocol)


@pytest.mark.parametrize("column, profile", [(0, "main-cord"), (1, "receipts")])
def test_the_table_of_what_holds_on_real_receipts_has_those_references_verdicts(column, profile):
    found = json.loads((ROOT / f"params/references/{profile}.json").read_bytes())["verdicts"]
    words = {"supported": "Yes", "negligible": "No", "inconclusive": "Unclear", None: "Not measured"}
    claims = ["beats-baselines", "beats-attention-row", "prior-restores", "k-monotone"]
    claims += ["decoder-frozen", "gamma-beta", "no-zero-grad"]
    written = re.findall(r"^\| \d\. .* \| (.*) \| (.*) \|$", TEXT, re.MULTILINE)
    assert [line[column] for line in written] == [words[found.get(name, {}).get("verdict")] for name in claims]


def test_the_index_has_the_readmes_findings():
    index = "".join(cells_of(ROOT / "notebooks/00_index.ipynb")[0]["source"]).replace("](../", "](")
    assert len(FINDINGS) == 6 and all(finding in index for finding in FINDINGS)


@pytest.mark.parametrize("section", [s for s in RESULTS.split("\n### ")[1:] if "ipynb" in s], ids=lambda s: s[:30])
def test_each_number_of_the_results_stands_in_a_notebook_that_its_section_links(section):
    prose = GENERATED_BLOCK.sub("", section.split("\n## ")[0])
    cells = [cell for link in set(re.findall(r"\(([^(]*?\.ipynb)\)", prose)) for cell in cells_of(ROOT / "docs" / link)]
    shown = str(
        [
            out.get("data", {}).get(kind)
            for c in cells
            for out in c.get("outputs", ())
            for kind in ("text/markdown", "text/plain")
        ]
    )
    known = {f"{float(value):.2f}" for value in re.findall(r"[01]\.\d+", shown)} | set(re.findall(r"\d+%", shown))
    assert cells and set(re.findall(NUMBER, prose)) <= known


def test_the_readme_and_the_manual_are_short():
    def words(text):
        return len(re.findall(r"\S*\w\S*", text))

    assert words(TEXT) <= 700
    assert sum(words(path.read_text(encoding="utf-8")) for path in ROOT.glob("docs/*.md")) <= 15_000


def test_every_linked_notebook_has_its_outputs():
    links = [ROOT / link for link in re.findall(r"\]\(([^)]*\.ipynb)\)", TEXT)]
    links += [ROOT / "docs" / link for link in re.findall(r"\]\(([^)]*\.ipynb)\)", RESULTS)]
    assert len(links) > 10 and all(any(cell.get("outputs") for cell in cells_of(link)) for link in links)


@pytest.mark.parametrize(
    "page", ["README.md", "CONTRIBUTING.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
)
def test_no_link_in_the_manual_is_dead(page):
    links = re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]+)', (ROOT / page).read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / page).parent.joinpath(link).exists()] == []
