"""The committed runs: what the docs cite is whole, and follows from its rows."""

import ast
import json
import re

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis import QUESTIONS, compare, deciding
from docvxqa.analysis.claims import ClaimContext, read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.commands.reports import GENERATED_BLOCK, INDEX, verdicts_in, with_generated_tables
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.folders import WEIGHTS
from docvxqa.report.matrix import SUMMARIES, summary_of
from docvxqa.store.files import file_hash
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import set_up_of
from docvxqa.study.plan import MANIFEST, read_manifest
from markupsafe import escape
from stated_claims import stated_claims

REFERENCE = ROOT / "outputs/reference"
SCANS = REFERENCE / "smolvlm-80"


def stages_with(name):
    return sorted(path.parent.relative_to(REFERENCE).as_posix() for path in REFERENCE.glob(f"*/*/**/{name}"))


@pytest.mark.parametrize("stage", stages_with(MANIFEST))
def test_every_file_is_the_one_that_its_run_made(stage):
    found = {path.name: file_hash(path) for path in (REFERENCE / stage).glob("[!.]*") if path.name != MANIFEST}
    manifest = read_manifest(REFERENCE / stage)
    assert found and found.items() <= (manifest["outputs"] | manifest.get("published", {})).items()
    assert "/" not in (manifest.get("settings", {}).get("run") or "")


def test_no_executed_notebook_names_a_folder_of_the_machine_that_ran_it():
    folders = [re.findall(r'"out": "(.*)"', path.read_text(encoding="utf-8")) for path in REFERENCE.rglob("*.ipynb")]
    assert {folder for found in folders for folder in found} == {"outputs"}


@pytest.mark.parametrize("stage", [s for s in stages_with("rows.parquet") if not re.match("mini|.*showcase", s)])
def test_no_answer_from_a_real_page_is_committed(stage):
    assert read_rows(REFERENCE / stage / "rows.parquet").prediction.str.fullmatch("[0-9a-f]{4}").all()


@pytest.mark.parametrize("stage", stages_with("rows.parquet"))
def test_every_table_holds_the_means_of_its_rows(stage):
    means = read_rows(REFERENCE / stage / "rows.parquet").groupby(ARM)[METRICS].mean()
    table = pd.read_csv(REFERENCE / stage / "table.csv").set_index(ARM)[METRICS].sort_index()
    pd.testing.assert_frame_equal(table, means, check_dtype=False)


@pytest.mark.parametrize("stage", ["table1", "table2", "table5", "discrepancies", "fidelity/causal"])
def test_smolvlms_sample_tests_its_stored_head_on_the_same_real_questions(stage):
    rows, first = read_rows(SCANS / stage / "rows.parquet"), read_rows(SCANS / "table1/rows.parquet")
    assert set(rows.question_id) == set(first.question_id)
    assert rows.question_id.nunique() >= 80 and rows.document_id.nunique() >= 25
    assert file_hash(SCANS / "head.safetensors") in read_manifest(SCANS / stage)["outputs"].values()


@pytest.mark.parametrize("profile, more", [("receipts", ["table2", "discrepancies", "fidelity/judge"]), ("words", [])])
def test_a_real_reference_is_one_run_of_the_papers_method_with_the_shipped_model(profile, more):
    manifests = [read_manifest(REFERENCE / profile / stage) for stage in ["controls", "table1", "table5", *more]]
    assert not any(m["settings"]["recipe"]["warm_start"] for m in manifests)
    assert all(file_hash(WEIGHTS / f"runs/{profile}.safetensors") in m["outputs"].values() for m in manifests)
    assert len({m["inputs"]["questions/test"] for m in manifests}) == 1
    assert all(m["inputs"]["controls/rows.parquet"] == manifests[0]["outputs"]["rows.parquet"] for m in manifests[1:])
    assert 0.1 in set(read_rows(REFERENCE / profile / "table1/rows.parquet").area)


@pytest.mark.parametrize("profile", ["receipts", "words", "mini"])
def test_a_run_of_todays_profile_can_be_compared_with_its_reference(profile):
    def set_up(*changes):
        return set_up_of({"settings": load_settings(profile, changes).model_dump(mode="json")})

    reference = set_up_of(read_manifest(REFERENCE / profile / "table1"))
    assert set_up() == reference != set_up("recipe.prior_weight=1")


@pytest.mark.parametrize("name", ["README.md", "docs/results.md", "docs/speed.md", INDEX])
def test_the_manuals_tables_are_those_of_the_references(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    text = "".join(json.loads(text)["cells"][0]["source"]) if name == INDEX else text
    emptied = GENERATED_BLOCK.sub(r"\1\3", text)
    assert emptied != text == with_generated_tables(emptied, ROOT)


def test_the_committed_verdicts_are_those_that_todays_claims_give():
    for folder in (REFERENCE / "receipts", REFERENCE / "words", REFERENCE / "mini"):
        context = ClaimContext(
            read_controls(folder), read_paper_values(ROOT), warm_start=summary_of(folder, [])["warm_start"]
        )
        for stage, claim in stated_claims().values():
            if claim.id in QUESTIONS and (folder / stage).exists():
                stored = json.loads((folder / stage / f"{claim.id}.verdict.json").read_bytes())
                found = claim.judged(read_rows(folder / stage / "rows.parquet"), context)
                assert (found.verdict, found.answer, found.evidence) == (
                    stored["verdict"],
                    stored["answer"],
                    stored["evidence"],
                )


def test_the_manuals_example_gives_the_printed_interval(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/method.md").read_text(encoding="utf-8"), re.DOTALL)[1])
    printed = pd.read_csv(REFERENCE / "receipts/report/claims.csv").set_index("id").loc["explains-the-model"]
    assert ast.literal_eval(capsys.readouterr().out) == pytest.approx((printed.low, printed.high))


def test_the_deciding_rows_give_minis_printed_interval():
    rows = deciding(read_rows(REFERENCE / "mini/table1/rows.parquet")).query("dataset != 'faded'")
    found = compare(rows[rows.method == "docvxqa"], rows[rows.method == "prior"], "survives")
    printed = pd.read_csv(REFERENCE / "mini/report/claims.csv").set_index("id").loc["explains-the-model"]
    assert found.interval() == pytest.approx((printed.low, printed.high))


def test_a_pilot_has_no_verdict():
    assert not list(SCANS.rglob("*.verdict.json")) and not (ROOT / SUMMARIES / f"{SCANS.name}.json").exists()


@pytest.mark.parametrize("profile", ["receipts", "words", "mini"])
def test_the_shipped_summary_is_the_references(profile):
    summary = json.loads((ROOT / SUMMARIES / f"{profile}.json").read_bytes())
    assert summary == summary_of(REFERENCE / profile, verdicts_in(REFERENCE / profile))


@pytest.mark.parametrize("profile", ["receipts", "mini"])
def test_a_report_has_every_answer(profile):
    page = (REFERENCE / profile / "report/report.html").read_text(encoding="utf-8")
    assert len(page) < 10**7 and all(
        str(escape(record["answer"])) in page for record in verdicts_in(REFERENCE / profile)
    )


def cells_of(html):
    return [dict(re.findall(r'<td data-heading="(.*?)">(.*?)</td>', line)) for line in re.findall("<tr><td.*", html)]


@pytest.mark.parametrize("profile", ["receipts", "mini"])
def test_every_number_in_a_reports_opening_stands_in_the_table_that_it_links_to(profile):
    page = (REFERENCE / profile / "report/report.html").read_text(encoding="utf-8")
    findings = dict(re.findall(r'<li><a href="#(claim-.*?)">.*?</a> (.*?)</li>', page))
    assert len(findings) >= 4
    for anchor, answer in findings.items():
        table = cells_of(re.search(f'id="{anchor}".*?</table>', page, re.DOTALL)[0])
        numbers = [float(n[:-1]) / 100 if "%" in n else float(n) for n in re.findall(r"\d\.\d+|\d+%", answer)]
        effects, ends = (
            [abs(float(line[c])) for line in table for c in cs] for cs in (["difference"], ["low", "high"])
        )
        assert numbers
        for number in numbers:  # an effect is rounded, and an interval's end is rounded up
            assert any(abs(number - e) < 0.0056 for e in effects) or any(-0.0006 < number - e < 0.0106 for e in ends)


@pytest.mark.parametrize("profile", ["receipts", "mini"])
def test_the_openings_lead_is_the_gap_between_two_lines_of_table_1_with_its_questions(profile):
    page = (REFERENCE / profile / "report/report.html").read_text(encoding="utf-8")
    lines = {line.pop("Method"): line for line in cells_of(re.search('id="ranking".*?</table>', page, re.DOTALL)[0])}
    scores = {method: float(next(iter(line.values())).split()[0]) for method, line in lines.items()}
    lead = scores["DocVXQA"] - max(scores[method] for method in ("Raw attention", "Attention rollout", "Grad-CAM"))
    claim = verdicts_in(REFERENCE / profile)[0]
    assert lead == pytest.approx(claim["difference"], abs=0.01) and int(lines["DocVXQA"]["Questions"]) == claim["n"]
    assert int(lines["Occlusion"]["Questions"]) < claim["n"]


def test_the_receipts_report_shows_only_generated_pages_read_by_its_own_model():
    folder = REFERENCE / "receipts"
    page = (folder / "report/report.html").read_text(encoding="utf-8")
    assert [path.parent for path in REFERENCE.rglob("pages*") if "mini" not in path.parts] == [folder / "showcase"]
    assert set(re.findall(r'"(?:key|page)": "([^/]*)/', page)) == {"generated-receipts"} and "image/webp" in page
    assert read_manifest(folder / "showcase")["models"]["run"] in read_manifest(folder / "table1")["outputs"].values()


@pytest.mark.parametrize("stage", [stage for stage in stages_with("rows.parquet") if "/table" in stage])
def test_every_table_has_its_executed_notebook(stage):
    (notebook,) = (REFERENCE / stage).glob("*.ipynb")
    assert "beside the paper" in notebook.read_text(encoding="utf-8")


@pytest.mark.parametrize("profile", ["receipts", "mini"])
@pytest.mark.parametrize("notebook, claim", [("4_freezing", "decoder-frozen"), ("5_gamma_beta", "gamma-beta")])
def test_a_named_checks_executed_notebook_has_the_committed_answer(profile, notebook, claim):
    folder = REFERENCE / profile / "discrepancies"
    answer = json.loads((folder / f"{claim}.verdict.json").read_bytes())["answer"]
    assert answer in (folder / f"{notebook}.ipynb").read_text(encoding="utf-8")


def test_the_receipts_reference_is_as_large_as_its_plan_and_fails_no_control():
    rows, controls = read_rows(REFERENCE / "receipts/table1/rows.parquet"), read_controls(REFERENCE / "receipts")
    assert rows.document_id.nunique() == 463 and rows[rows.method == "docvxqa"].seed.nunique() == 6
    assert controls.id.nunique() == 8 and not controls.passed.eq(False).any()
