"""Counts a model's passes: none after an edit that cannot change a row, and all that are needed after one that can."""

import os
import re
import shutil
import sys
from dataclasses import replace

import nbformat
import pandas as pd
import pytest
import torch
from conftest import ran, run_study, succeeded
from docvxqa.core.errors import StudyError
from docvxqa.data import fingerprints
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import PageFile
from docvxqa.experiment.explainers import random
from docvxqa.experiment.runs import load_run
from docvxqa.models import user_reader
from docvxqa.store import contents
from docvxqa.store.profiles import load_settings
from docvxqa.study.notebooks import measuring_hash, read_notebook
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES
from docvxqa.study.study import Study
from PIL import Image
from safetensors.torch import save_file
from test_extending import PAGE
from vxqa.evaluate import Selection
from vxqa.pix2struct import Pix2StructReader

TENTH, QUARTER = Selection(area=0.1), Selection(area=0.25)
QUESTIONS = generated_examples("forms", "test", 2)


@pytest.fixture
def passes(study_copy, monkeypatch):
    """`passes(work)` counts the pages that the model encodes for it, in what is as good as a new process."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    encoded, encode = [], Pix2StructReader.encode
    monkeypatch.setattr(
        Pix2StructReader, "encode", lambda self, x, bias: encoded.append(len(x)) or encode(self, x, bias)
    )

    def forget():
        user_reader.behaviour.cache_clear()
        user_reader.user_reader_name.cache_clear()
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(study_copy.parent)):
                del sys.modules[name]

    def count(work, *settings):
        forget()
        encoded.clear()
        plan = Plan(load_settings("smoke", ["evaluate.rivals=[]", *settings]), study_copy, study_copy / "outputs")
        study = Study(plan, "table1", code="the notebook's")
        study.make_priors()
        count.result = work(study)
        return sum(encoded)

    yield count
    forget()


def at_random(*selections, seed=0, examples=QUESTIONS):
    return lambda study: study.evaluate(random(seed), selections, examples=examples)


def test_a_new_area_or_seed_costs_only_its_own_rows_and_gives_what_one_go_gives(passes, study_copy):
    first = passes(at_random(TENTH))
    assert (
        first == 4 and passes(at_random(TENTH), "data.loaders=1", "evaluate.masks_per_pass=1", "train.seeds=[3]") == 0
    )
    assert passes(at_random(QUARTER, TENTH)) == first
    pieced = passes.result
    assert passes(at_random(TENTH, seed=1)) == first
    shutil.rmtree(study_copy / "outputs/smoke/cache")
    assert passes(at_random(QUARTER, TENTH)) == 6
    pd.testing.assert_frame_equal(pieced, passes.result)


def test_a_damaged_file_of_rows_is_measured_again(passes, study_copy):
    first = passes(at_random(TENTH))
    (path,) = study_copy.glob("outputs/smoke/cache/rows/*")
    path.write_bytes(path.read_bytes()[:-20])
    assert passes(at_random(TENTH)) == first


@pytest.mark.parametrize(
    "change",
    [
        {"words": [("net", (0, 0, 0.1, 0.1))]},
        {"document_id": "another"},
        {"value_boxes": ()},
        {"label_boxes": ()},
        {"answer_boxes": ((0.0, 0.0, 0.5, 0.5),)},
        {"answers": ("another",)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_everything_about_a_question_is_in_the_name_of_its_rows(passes, change):
    first = passes(at_random(TENTH))
    assert passes(at_random(TENTH, examples=[replace(QUESTIONS[0], **change), QUESTIONS[1]])) == first > 0


@pytest.mark.parametrize(
    "loader", [PageFile, lambda p: lambda: Image.open(p), lambda p: lambda: Image.open(p).convert("L")]
)
def test_a_page_that_is_replaced_by_one_of_the_same_size_and_date_is_noticed(passes, study_copy, monkeypatch, loader):
    monkeypatch.setattr(contents, "SETTLED", 0)
    page, path = QUESTIONS[0].load_page(), study_copy / "page.bmp"
    page.save(path)
    before = path.stat()

    def asked():
        return passes(at_random(TENTH, examples=[replace(QUESTIONS[0], dataset="docvqa", load_page=loader(path))]))

    assert [asked(), asked()] == [2, 0]
    page.rotate(180).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and asked() == 2


def test_a_file_is_hashed_once_for_all_its_questions_and_for_later_processes(tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr(contents, "SETTLED", 0)
    monkeypatch.setattr(contents, "file_hash", lambda path: hashed.append(path) or "content")
    (tmp_path / "page.png").touch()
    questions = [replace(QUESTIONS[0], question_id=str(n), load_page=PageFile(tmp_path / "page.png")) for n in range(9)]
    for _ in range(2):
        contents.known.clear()
        with contents.kept_in(tmp_path / "hashes.json"):
            fingerprints.examples_fingerprint(questions)
    assert len(hashed) == 1


@pytest.mark.parametrize(
    "stage, setting", [("controls", "controls.questions"), ("fidelity/evidence", "fidelity.evidence_questions")]
)
def test_the_questions_that_a_stage_adds_are_in_its_name(study_copy, monkeypatch, stage, setting):
    def key():
        return Plan(load_settings("smoke", [f"{setting}=6"]), study_copy, study_copy / "outputs").key(STAGES[stage])

    def with_another_sixth(*arguments):
        return [replace(e, question="Why?") if n == 5 else e for n, e in enumerate(generated_examples(*arguments))]

    before = key()
    monkeypatch.setattr(
        "docvxqa.data.catalogue.generated_examples",
        lambda name, split, count: (with_another_sixth if split == "test" else generated_examples)(name, split, count),
    )
    assert key() != before


def mine(name="f"):
    return lambda study: study.evaluate(study.rivals()[name], [TENTH], examples=QUESTIONS)


def write_number(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".safetensors":
        save_file({"n": torch.tensor(number)}, path)
    elif path.suffix == ".png":
        Image.new("L", (1, 1), number).save(path)
    else:
        path.write_text(f"N = {number}" if path.suffix == ".py" else str(number))


READS = {  # a file, and how an explainer gets a number from it
    "once written by itself": ("n.txt", "int(open('n.txt', 'r+').read())"),
    "under outputs": ("outputs/n.txt", "int(open('outputs/n.txt').read())"),
    "through OpenCV": ("n.png", "__import__('cv2').imread('n.png').max()"),
    "weights from outside": ("../n.safetensors", "load_file('../n.safetensors')['n']"),
    "a package from elsewhere": ("../vendor/helper.py", "(sys.path.insert(0, '../vendor'), __import__('helper'))[1].N"),
    "added later": ("later/n.txt", "2 * len(glob.glob('later/*'))"),
}


@pytest.mark.parametrize("kind", READS)
def test_whatever_an_explainer_reads_its_rows_follow_and_the_same_maps_are_not_judged_again(passes, study_copy, kind):
    (name, number), given = READS[kind], "evaluate.explainers=[mine:f]"
    imports = "import glob, sys\nfrom safetensors.torch import load_file\n"
    (study_copy / "mine.py").write_text(f"{imports}def f(batch, reader):\n    return [[[{number}, 1]]] * 2")
    if kind != "added later":
        write_number(study_copy / name, 0)
    first, kept = passes(mine(), given), passes.result.kept
    assert passes(mine(), given) == 0
    write_number(study_copy / name, 2)
    assert passes(mine(), given) == first > 0 and not kept.equals(passes.result.kept)


def test_an_explainer_with_a_cache_key_runs_again_only_when_that_changes(passes, study_copy):
    def calls(key):
        code = "def f(batch, reader):\n    open('calls', 'a').write('x')\n    return [[[0, 1]]] * 2\n"
        (study_copy / "mine.py").write_text(f"{code}f.cache_key = {key!r}")
        passes(mine(), "evaluate.explainers=[mine:f]")
        return len((study_copy / "calls").read_text())

    assert [calls(key) for key in ("v1", "v1", "v2", None, None)] == [1, 1, 2, 3, 4]


def test_new_weights_of_an_own_reader_train_a_new_run_and_refuse_the_old_one(passes, study_copy):
    halves = re.search(r"# halves.py\n(.*?)```", PAGE, re.DOTALL)[1]
    (study_copy / "halves.py").write_text(halves.replace("(4 - page", "(int(open('../weight.txt').read()) - page"))

    def runs():
        passes(lambda study: study.run("S+M+TI", study.settings.recipe, 0), "reader.kind=halves:Halves")
        return sorted(study_copy.glob("outputs/smoke/table1/runs/*.safetensors"))

    write_number(study_copy / "../weight.txt", 4)
    (old,) = runs()
    assert runs() == [old] and load_run(old)
    write_number(study_copy / "../weight.txt", 5)
    assert len(runs()) == 2
    with pytest.raises(StudyError, match="another model: halves:Halves no longer computes what it did"):
        load_run(old)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text(path.read_text()[:9])])
def test_the_list_of_hashes_may_be_deleted_or_cut_short(copy, damage):
    damage(copy / "outputs/smoke/cache/hashes.json")
    assert ran(run_study("table5", "PROFILE=smoke", folder=copy)) == []


def test_a_cell_counts_as_measuring_unless_it_is_tagged(study_copy):
    notebook = read_notebook(study_copy / "notebooks/05_table5.ipynb")
    before = measuring_hash([notebook])
    notebook.cells.append(cell := nbformat.v4.new_code_cell("selections = []"))
    assert measuring_hash([notebook]) != before
    cell.metadata["tags"] = ["shows"]
    assert measuring_hash([notebook]) == before


def test_edits_to_every_notebooks_prose_charts_and_claims_measure_nothing_and_strangers_stay_out(copy):
    for path in copy.glob("notebooks/**/0[1-8]*/*.ipynb"), copy.glob("notebooks/0[1-8]*.ipynb"):
        for name in path:
            notebook = read_notebook(name)
            for cell in notebook.cells:
                if cell.cell_type == "markdown":
                    cell.source += " Edited."
                elif {"claims", "shows"} & set(cell.metadata.get("tags", ())):
                    cell.source = "edited = True\n" + cell.source
            nbformat.write(notebook, name)
    folder = copy / "outputs/smoke"
    stored = {path: path.stat().st_mtime_ns for path in (*folder.glob("cache/rows/*"), *folder.glob("*/runs/*"))}
    rows = (folder / "table1/rows.parquet").read_bytes()
    stranger = (folder / "table1/beats-prior.verdict.json").read_text().replace("beats-prior", "beats-stranger")
    (folder / "table1/beats-stranger.verdict.json").write_text(stranger)

    result = run_study("repro", "PROFILE=smoke", folder=copy)
    assert ran(result) == ["priors", "train", "controls", "table1", "table2", "table5", "discrepancies", "report"]
    assert "table5: running again, because notebooks/05_table5.ipynb changed" in result.stdout
    assert re.findall(r"rows measured: (\d+)", succeeded(result)) == ["0"] * 5 and "runs trained" not in result.stdout
    assert stored == {
        path: path.stat().st_mtime_ns for path in (*folder.glob("cache/rows/*"), *folder.glob("*/runs/*"))
    }
    assert (folder / "table1/rows.parquet").read_bytes() == rows
    assert (folder / "table1/beats-stranger.verdict.json").read_text() == stranger
    assert "stranger" not in str(read_manifest(folder / "table1")) + (folder / "report/report.html").read_text("utf-8")


def test_a_users_folder_with_a_generated_sets_name_is_refused(study_copy):
    (study_copy / "data/invoices").mkdir(parents=True)
    (study_copy / "data/invoices/questions.csv").touch()
    with pytest.raises(StudyError, match="invoices is the name of a generated data set.*Rename the folder"):
        Plan(load_settings("smoke", ["data.root=data"]), study_copy, study_copy).data  # noqa: B018
