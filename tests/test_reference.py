"""The committed runs: what the docs cite is whole, and follows from its rows."""

import ast
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis.claims import ClaimContext, read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.commands.reports import GENERATED_BLOCK, verdicts_in, with_generated_tables
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.recipe import stored_variant
from docvxqa.report.matrix import SUMMARIES, summary_of
from docvxqa.store.files import file_hash
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import set_up_of
from docvxqa.study.plan import MANIFEST, read_manifest
from docvxqa.study.stages import TABLES
from markupsafe import escape
from stated_claims import stated_claims

REFERENCE = ROOT / "outputs/reference"
TWO_MEANS = r"(\d\.\d+) (?:to|against) (\d\.\d+)"
MAIN = REFERENCE / "main"
PROFILES = sorted(path.parent.name for path in REFERENCE.glob("*/controls"))


def stages_with(name):
    return sorted(path.parent.relative_to(REFERENCE).as_posix() for path in REFERENCE.glob(f"*/*/**/{name}"))


@pytest.mark.parametrize("stage", stages_with(MANIFEST))
def test_every_file_is_the_one_that_its_run_made(stage):
    files = filter(Path.is_file, (REFERENCE / stage).glob("[!.]*"))
    found = {path.name: file_hash(path) for path in files if path.name != MANIFEST}
    manifest = read_manifest(REFERENCE / stage)
    assert found and found.items() <= (manifest["outputs"] | manifest.get("published", {})).items()
    assert "/" not in (manifest.get("settings", {}).get("run") or "")


def test_no_executed_notebook_names_a_folder_of_the_machine_that_ran_it():
    folders = [re.findall(r'"out": "(.*)"', path.read_text(encoding="utf-8")) for path in REFERENCE.rglob("*.ipynb")]
    assert {folder for found in folders for folder in found} == {"outputs"}


@pytest.mark.parametrize("stage", [s for s in stages_with("rows.parquet") if not s.startswith("main/")])
def test_no_answer_from_a_real_page_is_committed(stage):
    assert read_rows(REFERENCE / stage / "rows.parquet").prediction.str.fullmatch("[0-9a-f]{4}").all()


@pytest.mark.parametrize("stage", stages_with("rows.parquet"))
def test_every_table_holds_the_means_of_its_rows(stage):
    means = read_rows(REFERENCE / stage / "rows.parquet").groupby(ARM)[METRICS].mean()
    table = pd.read_csv(REFERENCE / stage / "table.csv").set_index(ARM)[METRICS].sort_index()
    pd.testing.assert_frame_equal(table, means, check_dtype=False)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_reference_is_one_run_of_the_papers_method_with_the_shipped_model(profile):
    stages = ["controls", *(path.name for path in (REFERENCE / profile).glob("table*"))]
    manifests = [read_manifest(REFERENCE / profile / stage) for stage in stages]
    assert not any(stored_variant(m, m["settings"]["recipe"]) for m in manifests)
    assert all(file_hash(WEIGHTS / f"runs/{profile}.safetensors") in m["outputs"].values() for m in manifests)
    assert len({m["inputs"]["questions/test"] for m in manifests}) == 1
    assert all(m["inputs"]["controls/rows.parquet"] == manifests[0]["outputs"]["rows.parquet"] for m in manifests[1:])


@pytest.mark.parametrize("profile", PROFILES)
def test_a_run_of_todays_profile_can_be_compared_with_its_reference(profile):
    def set_up(*changes):
        return set_up_of({"settings": load_settings(profile, changes).model_dump(mode="json")})

    reference = set_up_of(read_manifest(REFERENCE / profile / "table1"))
    assert set_up() == reference != set_up("recipe.prior_weight=1")


@pytest.mark.parametrize("name", ["README.md", "docs/results.md", "docs/speed.md"])
def test_the_manuals_tables_are_those_of_the_references(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    emptied = GENERATED_BLOCK.sub(r"\1\3", text)
    assert emptied != text == with_generated_tables(emptied, ROOT)


def test_the_committed_verdicts_are_those_that_todays_claims_give():
    checked = 0
    for stage, claim in stated_claims().values():
        if stage in TABLES and (path := MAIN / stage / f"{claim.id}.verdict.json").exists():
            context = ClaimContext(read_controls(MAIN), read_paper_values(ROOT))
            found, stored = (
                claim.judged(read_rows(MAIN / stage / "rows.parquet"), context),
                json.loads(path.read_bytes()),
            )
            assert (found.verdict, found.answer) == (stored["verdict"], stored["answer"])
            checked += 1
    assert checked >= 10


def test_the_manuals_example_gives_the_printed_interval(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/method.md").read_text(encoding="utf-8"), re.DOTALL)[1])
    printed = pd.read_csv(REFERENCE / "main/report/claims.csv").set_index("id").loc["explains-the-model"]
    assert ast.literal_eval(capsys.readouterr().out) == pytest.approx((printed.low, printed.high))


@pytest.mark.parametrize("profile", [name for name in PROFILES if not load_settings(name).pilot])
def test_the_shipped_summary_is_the_references(profile):
    summary = json.loads((ROOT / SUMMARIES / f"{profile}.json").read_bytes())
    assert summary == summary_of(REFERENCE / profile, verdicts_in(REFERENCE / profile))


def test_a_report_has_every_answer():
    page = (MAIN / "report/report.html").read_text(encoding="utf-8")
    assert len(page) < 10**7 and all(str(escape(record["answer"])) in page for record in verdicts_in(MAIN))


def cells_of(html):
    return [dict(re.findall(r'<td data-heading="(.*?)">(.*?)</td>', line)) for line in re.findall("<tr><td.*", html)]


def test_every_number_in_a_reports_opening_follows_from_the_table_that_it_links_to():
    page = (MAIN / "report/report.html").read_text(encoding="utf-8")
    findings = dict(re.findall(r'<li><a href="#(claim-.*?)">.*?</a> (.*?)</li>', page))
    assert len(findings) >= 4
    for anchor, answer in findings.items():
        table = cells_of(re.search(f'id="{anchor}".*?</table>', page, re.DOTALL)[0])
        pairs = re.findall(TWO_MEANS, answer)
        answer = re.sub(TWO_MEANS, "", answer)
        numbers = [float(n[:-1]) / 100 if "%" in n else float(n) for n in re.findall(r"\d\.\d+|\d+%", answer)]
        effects, ends = (
            [abs(float(line[c])) for line in table for c in cs] for cs in (["difference"], ["low", "high"])
        )
        assert numbers or pairs
        assert all(any(abs(abs(float(a) - float(b)) - e) < 0.0106 for e in effects) for a, b in pairs)
        for number in numbers:  # an effect is rounded, and an interval's end is rounded up
            assert any(abs(number - e) < 0.0056 for e in effects) or any(-0.0006 < number - e < 0.0106 for e in ends)


def test_the_openings_lead_is_the_gap_between_two_lines_of_table_1_with_its_questions():
    page = (MAIN / "report/report.html").read_text(encoding="utf-8")
    lines = {line.pop("Method"): line for line in cells_of(re.search('id="ranking".*?</table>', page, re.DOTALL)[0])}
    scores = {method: float(next(iter(line.values())).split()[0]) for method, line in lines.items()}
    lead = scores["DocVXQA"] - max(scores[method] for method in ("Raw attention", "Attention rollout", "Grad-CAM"))
    claim = verdicts_in(MAIN)[0]
    assert lead == pytest.approx(claim["difference"], abs=0.01) and int(lines["DocVXQA"]["Questions"]) == claim["n"]
    assert int(lines["Occlusion"]["Questions"]) < claim["n"]


def test_only_generated_pages_are_shown():
    assert {path.relative_to(REFERENCE).parts[0] for path in REFERENCE.rglob("pages*")} == {"main"}
    page = (MAIN / "report/report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'"(?:key|page)": "([^/]*)/', page)) == {"generated-receipts"} and "image/webp" in page


@pytest.mark.parametrize("stage", [stage for stage in stages_with("rows.parquet") if "/table" in stage])
def test_every_table_has_its_executed_notebook(stage):
    (notebook,) = (REFERENCE / stage).glob("*.ipynb")
    assert "beside the paper" in notebook.read_text(encoding="utf-8")


@pytest.mark.parametrize("notebook, claim", [("4_freezing", "decoder-frozen"), ("5_gamma_beta", "gamma-beta")])
def test_a_named_checks_executed_notebook_has_the_committed_answer(notebook, claim):
    folder = MAIN / "discrepancies"
    answer = json.loads((folder / f"{claim}.verdict.json").read_bytes())["answer"]
    assert answer in (folder / f"{notebook}.ipynb").read_text(encoding="utf-8")


def test_main_is_as_large_as_its_plan_and_passes_every_control():
    rows, controls = read_rows(MAIN / "table1/rows.parquet"), read_controls(MAIN)
    assert rows.document_id.nunique() == 400 and rows[rows.method == "docvxqa"].seed.nunique() == 5
    assert controls.id.nunique() == 8 and controls.passed.eq(True).all()


def test_smolvlm_is_as_large_as_its_plan_and_gives_no_verdict():
    folder = REFERENCE / "smolvlm"
    assert read_rows(folder / "table1/rows.parquet").query("dataset == 'docvqa'").question_id.nunique() == 100
    assert pd.read_csv(folder / "controls/room.csv").has_room.tolist() == [True, True]
    assert {record["verdict"] for record in verdicts_in(folder)} == {"untestable"}


def test_few_of_table_1s_lines_are_at_the_ceiling():
    assert pd.read_csv(MAIN / "table1/table.csv").accuracy.gt(0.97).mean() <= 0.15


@pytest.mark.parametrize("path", sorted(MAIN.rglob("*.ipynb")), ids=lambda path: path.name)
def test_no_notebook_prints_nan_or_an_endless_share(path):
    outputs = [output for cell in json.loads(path.read_bytes())["cells"] for output in cell.get("outputs", ())]
    shown = [output.get("data", {}).get(kind, "") for output in outputs for kind in ("text/markdown", "text/html")]
    assert not re.search(r"\bnan\b|\bNaN\b|inf%", "".join(map("".join, shown)))
