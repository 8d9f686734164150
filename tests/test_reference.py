"""The committed runs: what the docs cite is whole, and follows from its rows."""

import json
import re

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.folders import WEIGHTS
from docvxqa.store.files import file_hash
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import set_up_of
from docvxqa.study.plan import MANIFEST, read_manifest
from markupsafe import escape

from report.matrix import SUMMARIES, summary_of, what_held
from report.verdicts import QUESTIONS
from tools.reports import GENERATED_BLOCK, verdicts_in, with_generated_tables

REFERENCE = ROOT / "outputs/reference"
LARGER = REFERENCE / "smolvlm-80"


def stages_with(name):
    return sorted(path.parent.relative_to(REFERENCE).as_posix() for path in REFERENCE.glob(f"*/*/**/{name}"))


@pytest.mark.parametrize("stage", stages_with(MANIFEST))
def test_every_file_is_the_one_that_its_run_made(stage):
    found = {path.name: file_hash(path) for path in (REFERENCE / stage).glob("[!.]*") if path.name != MANIFEST}
    manifest = read_manifest(REFERENCE / stage)
    assert found and found.items() <= (manifest["outputs"] | manifest.get("published", {})).items()


@pytest.mark.parametrize("stage", [stage for stage in stages_with("rows.parquet") if not stage.startswith("mini")])
def test_no_answer_from_a_real_page_is_committed(stage):
    assert read_rows(REFERENCE / stage / "rows.parquet").prediction.str.fullmatch("[0-9a-f]{4}").all()


@pytest.mark.parametrize("stage", stages_with("rows.parquet"))
def test_every_table_holds_the_means_of_its_rows(stage):
    means = read_rows(REFERENCE / stage / "rows.parquet").groupby(ARM)[METRICS].mean()
    table = pd.read_csv(REFERENCE / stage / "table.csv").set_index(ARM)[METRICS].sort_index()
    pd.testing.assert_frame_equal(table, means, check_dtype=False)


@pytest.mark.parametrize("stage", ["table1", "table2", "table5", "discrepancies", "fidelity/causal"])
def test_smolvlms_larger_sample_tests_its_stored_head_on_the_same_real_questions(stage):
    rows, first = read_rows(LARGER / stage / "rows.parquet"), read_rows(LARGER / "table1/rows.parquet")
    assert set(rows.question_id) == set(first.question_id)
    assert rows.question_id.nunique() >= 80 and rows.document_id.nunique() >= 25
    assert file_hash(LARGER / "head.safetensors") in read_manifest(LARGER / stage)["outputs"].values()


@pytest.mark.parametrize("profile", ["words", "smolvlm"])
def test_a_real_reference_is_one_run_of_the_shipped_model(profile):
    stages = ("controls", "table1", "table2", "table5", "discrepancies")
    manifests = [read_manifest(REFERENCE / profile / stage) for stage in stages]
    assert all(file_hash(WEIGHTS / f"runs/{profile}.safetensors") in m["outputs"].values() for m in manifests)
    assert len({m["inputs"]["questions/test"] for m in manifests}) == 1
    assert all(m["inputs"]["controls/controls.csv"] == manifests[0]["outputs"]["controls.csv"] for m in manifests[1:])
    assert 0.1 in set(read_rows(REFERENCE / profile / "table1/rows.parquet").area)


@pytest.mark.parametrize("profile", ["words", "smolvlm", "mini"])
def test_a_run_of_todays_profile_can_be_compared_with_its_reference(profile):
    def set_up(*changes):
        return set_up_of({"settings": load_settings(profile, changes).model_dump(mode="json")})

    reference = set_up_of(read_manifest(REFERENCE / profile / "table1"))
    assert set_up() == reference != set_up("recipe.prior_weight=1")


@pytest.mark.parametrize("name", ["README.md", "docs/results.md"])
def test_the_manuals_tables_are_those_of_the_references(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    emptied = GENERATED_BLOCK.sub(r"\1\3", text)
    assert emptied != text == with_generated_tables(emptied, ROOT)


def test_what_held_names_the_claims_that_got_a_verdict():
    records = {
        name: {"id": name, "verdict": "inconclusive", "effect": "", "withheld_because": ""} for name in QUESTIONS
    }
    assert what_held({"verdicts": records}).startswith("no claim gets a verdict")
    records["k3-best"] |= {"verdict": "contradicted", "effect": "-0.1"}
    records["boxes-help"] |= {"effect": "+0.0"}
    assert what_held({"verdicts": records}) == (
        "of the seven claims, none is supported, 1 is contradicted (three boxes are best), 1 is inconclusive, "
        "5 are not tested"
    )


@pytest.mark.parametrize("profile", ["words", "smolvlm", "mini"])
def test_the_shipped_summary_and_the_report_are_the_references(profile):
    folder, summary = REFERENCE / profile, json.loads((ROOT / SUMMARIES / f"{profile}.json").read_bytes())
    assert summary == summary_of(folder, verdicts_in(folder))
    page = (folder / "report/report.html").read_text(encoding="utf-8")
    assert len(page) < 10**7 and all(str(escape(record["evidence"])) in page for record in summary["verdicts"].values())
    if summary["real"]:
        assert '"gold"' not in page and "image/webp" not in page and not list(folder.rglob("pages*"))
        assert all(re.fullmatch(r"answer \d+", said) for said in re.findall(r'"prediction": ?"(.*?)"', page))
        assert profile != "words" or '"answer 2"' in page
