"""Whatever changes between two runs, the rows are those of an empty OUT."""

import os
import re
import shutil
import sys
from dataclasses import replace
from random import Random

import nbformat
import pandas as pd
import pytest
import torch
from conftest import ran, run_study, succeeded
from docvxqa.core.errors import StudyError
from docvxqa.data import fingerprints
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import PageFile
from docvxqa.experiment.explainers import docvxqa, random
from docvxqa.experiment.runs import load_run
from docvxqa.store import code, contents
from docvxqa.store.answers import answers_in
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.notebooks import read_notebook
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES
from docvxqa.study.study import Study
from PIL import Image
from safetensors.torch import save_file
from test_extending import PAGE
from vxqa.evaluate import Selection
from vxqa.pix2struct import Pix2StructReader
from vxqa.postprocess import above_value

TENTH, QUARTER = Selection(area=0.1), Selection(area=0.25)
QUESTIONS = generated_examples("forms", "test", 2)
HALVES = re.search(r"# halves.py\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def passes(study_copy, monkeypatch):
    """`passes(work)` counts the pages that the model answers for it, in what is as good as a new process."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    answered, answer = [], Pix2StructReader.answer
    monkeypatch.setattr(
        Pix2StructReader, "answer", lambda self, b, mask=None: answered.extend(b.examples) or answer(self, b, mask)
    )

    def forget():
        answers_in.cache_clear()
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(study_copy.parent)):
                del sys.modules[name]

    def count(work, *settings):
        forget()
        answered.clear()
        plan = Plan(load_settings("smoke", ["evaluate.rivals=[]", *settings]), study_copy, study_copy / "outputs")
        count.result = work(Study(plan, "table1"))
        return len(answered)

    yield count
    forget()


def at_random(*selections, seed=0, examples=QUESTIONS):
    return lambda study: study.evaluate(random(seed), selections, examples=examples)


def test_a_new_area_costs_only_its_own_answers_and_gives_what_one_go_gives(passes, study_copy):
    assert passes(at_random(TENTH)) == 4
    assert passes(at_random(TENTH), "data.loaders=1", "evaluate.masks_per_pass=1", "train.seeds=[3]") == 0
    assert passes(at_random(QUARTER, TENTH)) == 2
    pieced = passes.result
    shutil.rmtree(study_copy / "outputs/smoke/cache")
    assert passes(at_random(QUARTER, TENTH)) == 6
    pd.testing.assert_frame_equal(pieced, passes.result)


@pytest.mark.parametrize("damage", [lambda b: b[:-20], lambda b: b.replace(b'": "', b'": "1', 1)])
def test_damaged_answers_are_asked_again_once(passes, study_copy, damage):
    first, rows = passes(at_random(TENTH)), passes.result
    (path,) = study_copy.glob("outputs/smoke/cache/answers/*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [passes(at_random(TENTH)), passes(at_random(TENTH))] == [first, 0]
    pd.testing.assert_frame_equal(rows, passes.result)


def test_the_slow_rivals_ask_for_each_likelihood_once(passes):
    def asked(study):
        rows = [study.evaluate(study.rivals()[name], [TENTH], examples=QUESTIONS) for name in slow]
        return study.log.counts["asked"], pd.concat(rows)

    slow, found = ("occlusion", "context-cite"), []
    for _ in range(2):
        passes(asked, f"evaluate.rivals=[{', '.join(slow)}]")
        found.append(passes.result)
    assert found[0][0] > 32 and found[1][0] == 0 and found[0][1].equals(found[1][1])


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
        return Plan(load_settings("smoke", [f"{setting}=6"]), study_copy, study_copy / "outputs").inputs(STAGES[stage])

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
    assert 0 < passes(mine(), given) < first and not kept.equals(passes.result.kept)


def test_an_explainer_with_a_cache_key_runs_again_only_when_that_changes(passes, study_copy):
    def calls(key):
        code = "def f(batch, reader):\n    open('calls', 'a').write('x')\n    return [[[0, 1]]] * 2\n"
        (study_copy / "mine.py").write_text(f"{code}f.cache_key = {key!r}")
        passes(mine(), "evaluate.explainers=[mine:f]")
        return len((study_copy / "calls").read_text())

    assert [calls(key) for key in ("v1", "v1", "v2", None, None)] == [1, 1, 2, 3, 4]


def test_new_weights_of_an_own_reader_train_a_new_run_and_refuse_the_old_one(passes, study_copy):
    (study_copy / "halves.py").write_text(HALVES.replace("(4 - page", "(int(open('../weight.txt').read()) - page"))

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
    (hashes := copy / "outputs/smoke/cache/hashes.json").write_text('{"a key": "its hash"}')
    damage(hashes)
    assert ran(run_study("table5", "PROFILE=smoke", folder=copy)) == []


def edit_cells(path, change):
    notebook = read_notebook(path)
    change(notebook.cells)
    nbformat.write(notebook, path)


def add_cell(path, source, before):
    """Before the first cell that holds this text."""

    def insert(cells):
        place = next(i for i, cell in enumerate(cells) if before in cell.source)
        cells.insert(place, nbformat.v4.new_code_cell(source))

    edit_cells(path, insert)


def test_a_profile_that_is_edited_during_a_run_counts_from_the_next(copy):
    edit = "open('params/smoke.yaml', 'w').write(open('edited.yaml').read())"
    profile = (copy / "params/smoke.yaml").read_text()
    (copy / "edited.yaml").write_text(profile.replace("evaluate: {", "evaluate: {threshold: 0.9, "))
    add_cell(copy / "notebooks/02_train.ipynb", edit, "study.finish()")
    shutil.rmtree(copy / "outputs/smoke/table5")
    for threshold in (0.7, 0.9):
        succeeded(run_study("table5", "PROFILE=smoke", folder=copy))
        folder = copy / "outputs/smoke/table5"
        assert set(read_rows(folder / "rows.parquet").threshold) == {threshold}
        assert read_manifest(folder)["settings"]["evaluate"]["threshold"] == threshold


def test_other_maps_rules_or_weights_in_memory_give_other_rows(passes):
    def rows(study):
        run = study.run("S+M+TI", study.settings.recipe, 0)
        mask, kept = docvxqa(run), [Selection(threshold=0.9)]
        changed = [mask, replace(mask, maps=lambda batch: -mask.maps(batch)), replace(mask, threshold=above_value)]
        found = [study.evaluate(each, trained=kept, run=run, examples=QUESTIONS) for each in changed]
        for part in (run.head[-1], run.reader.decoder.lm_head):
            part.weight.data.neg_()
            found.append(study.evaluate(mask, trained=kept, run=run, examples=QUESTIONS))
        return [(*each.kept, *each.prediction) for each in found]

    passes(rows)
    assert len(set(passes.result[:3])) == 3 and passes.result[0] != passes.result[3] != passes.result[4]


def test_a_mended_helper_of_a_users_model_shows(passes, study_copy):
    answering = HALVES.replace("[SIDES[side] for side in self.ink(batch, mask).argmax(-1)]", "helper.say(batch)")
    (study_copy / "halves.py").write_text(f"import helper\n{answering}")
    scores = []
    for said in ("'?'", "e.gold"):
        (study_copy / "helper.py").write_text(f"def say(batch):\n    return [{said} for e in batch.examples]")
        passes(at_random(TENTH), "reader.kind=halves:Halves")
        scores.append(passes.result.accuracy.mean())
    assert scores == [0, 1]


MEASURING = """import mine
rows = study.evaluate(docvxqa(run), trained=selections, run=run, measure=mine.measure)
study.save_parquet("mine", rows)"""
MEASURE = "def measure(batch, maps):\n    return {{'mine': [{} + int(open('n.txt').read())] * len(maps)}}"


def test_a_notebook_that_imports_a_users_module_follows_it_and_its_files(copy):
    add_cell(copy / "notebooks/05_table5.ipynb", MEASURING, "study.finish()")
    for in_code, in_file in ((1, 0), (20, 0), (20, 300)):
        (copy / "mine.py").write_text(MEASURE.format(in_code))
        (copy / "n.txt").write_text(str(in_file))
        succeeded(run_study("table5", "PROFILE=smoke", folder=copy))
        assert set(read_rows(copy / "outputs/smoke/table5/mine.parquet").mine) == {in_code + in_file}


def test_any_setting_makes_every_stage_stale(copy):
    pointing = (copy / "outputs/smoke/priors/pointing.csv").read_text()
    assert "table2" in ran(run_study("table2", "PROFILE=smoke", "SET=controls.giveaway=true", folder=copy))
    assert (copy / "outputs/smoke/table2/adds-to-teacher.verdict.json").exists()
    succeeded(run_study("priors", "PROFILE=smoke", "SET=recipe=released", folder=copy))
    assert (copy / "outputs/smoke/priors/pointing.csv").read_text() != pointing


def test_pages_that_share_an_id_get_their_own_priors(passes):
    examples = generated_examples("forms", "validation", 6)[::2]

    def priors(study, given):
        study.priors().add(given)
        return [study.prior_of(example).answer.tolist() for example in given]

    passes(lambda study: priors(study, [replace(example, page_id="1") for example in examples]), "data.questions=1")
    shared = passes.result
    passes(lambda study: priors(study, examples))
    assert shared == passes.result


@pytest.mark.parametrize("tag", ["judge", "k", "method"])
def test_a_tag_may_not_be_a_column(passes, tag):
    with pytest.raises(StudyError, match=f"`{tag}` is a column"):
        passes(lambda study: study.evaluate(random(0), [TENTH], **{tag: 1}))


def test_a_run_is_named_after_the_code_that_training_imports_and_no_other():
    training = set(code.imported_by("docvxqa.experiment.trainer"))
    assert {"vxqa.losses", "vxqa.train", "docvxqa.recipes", "docvxqa.models.small"} <= training
    assert not training & {"docvxqa.store.workbooks", "docvxqa.study.stopwatch", "docvxqa.show.charts"}
    bare = [code.parsed(source)[0] for source in (b"x = 1", b'"""Told."""\nx = 1  # why', b"x = 2")]
    assert bare[0] == bare[1] != bare[2]


def test_code_that_is_edited_after_it_was_loaded_stops_the_run_and_stores_nothing(passes, study_copy, monkeypatch):
    passes(lambda study: study.priors())
    monkeypatch.setitem(code.AS_IMPORTED, "vxqa.scoring", code.AS_IMPORTED["vxqa.scoring"] + b"# as it was")
    with pytest.raises(StudyError, match="vxqa/scoring.py was changed while the study was running"):
        passes(at_random(TENTH))
    assert not list(study_copy.glob("outputs/smoke/cache/answers/*/*"))


def test_edits_to_every_notebooks_prose_train_nothing_and_ask_no_judge_and_strangers_stay_out(copy):
    for path in copy.glob("notebooks/**/[0-9]*.ipynb"):
        edit_cells(path, lambda cells: cells.append(nbformat.v4.new_markdown_cell("Edited.")))
    folder = copy / "outputs/smoke"
    rows = (folder / "table1/rows.parquet").read_bytes()
    stranger = (folder / "table1/beats-prior.verdict.json").read_text().replace("beats-prior", "beats-stranger")
    (folder / "table1/beats-stranger.verdict.json").write_text(stranger)

    result = run_study("repro", "PROFILE=smoke", folder=copy)
    assert ran(result) == ["priors", "train", "controls", "table1", "table2", "table5", "discrepancies", "report"]
    assert "table5: running again, because notebooks/05_table5.ipynb changed" in result.stdout
    assert result.stdout.count("(runs trained: 0; new answers from judges: 0)") == 8, result.stdout
    assert (folder / "table1/rows.parquet").read_bytes() == rows
    assert (folder / "table1/beats-stranger.verdict.json").read_text() == stranger
    assert "stranger" not in str(read_manifest(folder / "table1")) + (folder / "report/report.html").read_text("utf-8")


OWN_PARTS = """import torch


def head(features):
    made = torch.nn.Conv2d(features, 1, {})
    torch.nn.init.constant_(made.bias, int(open('n.txt').read()) / 10)
    return made
"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_after_any_series_of_changes_the_rows_are_those_of_an_empty_folder(study_copy, tmp_path, seed):
    rng, notebook, shop = Random(seed), study_copy / "notebooks/05_table5.ipynb", study_copy / "data/shop"
    shop.mkdir(parents=True)
    settings = {"recipe.head": "parts:head", "data.sets.shop.test": 1, "data.root": "data", "evaluate.ks": "[1]"}
    settings |= {"data.sets.invoices": "null", "data.sets.faded": "null", "controls.train": "false"}
    in_memory = "run.reader.{}.weight.data.mul_({})"
    changes = {
        "setting": lambda n: settings.update({rng.choice(["evaluate.threshold", "train.head_lr"]): f"0.{n}"}),
        "page": lambda n: generated_examples("invoices", "test", 2 * n)[-1].load_page().save(shop / "a.png"),
        "answer": lambda n: (shop / "questions.csv").write_text(f"page,question,answer\na.png,What net?,{n}\n"),
        "measure": lambda n: (study_copy / "mine.py").write_text(MEASURE.format("1" * n)),
        "head": lambda n: (study_copy / "parts.py").write_text(OWN_PARTS.format(f"{1 + n % 2 * 2}, padding='same'")),
        "data file": lambda n: (study_copy / "n.txt").write_text(str(n)),
        "cell": lambda n: add_cell(notebook, f"selections = [Selection(area=0.{n})]", "import mine"),
        "weights": lambda n: add_cell(notebook, in_memory.format("decoder.lm_head", -n), "import mine"),
    }
    add_cell(notebook, MEASURING, "study.finish()")
    for name in ("page", "answer", "measure", "head", "data file"):
        changes[name](1)
    order = Random(0).sample(sorted(changes), len(changes))[seed::2]  # the two series share out all kinds
    for turn, name in enumerate([None, *order]):
        if name:
            changes[name](rng.randint(2, 9))
        given = ["table5", "PROFILE=smoke", f"SET={' '.join(f'{key}={value}' for key, value in settings.items())}"]
        outs = [tmp_path / "kept", tmp_path / f"empty{turn}"][: 1 + bool(name)]
        for out in outs:
            succeeded(run_study(*given, f"OUT={out}", folder=study_copy))
        for file in ("controls/rows", "table5/rows", "table5/mine"):
            kept, empty = (read_rows(out / f"smoke/{file}.parquet") for out in (outs[0], outs[-1]))
            pd.testing.assert_frame_equal(kept, empty, obj=f"{file} after a change of {name}")


def test_a_users_folder_with_a_generated_sets_name_is_refused(study_copy):
    (study_copy / "data/invoices").mkdir(parents=True)
    (study_copy / "data/invoices/questions.csv").touch()
    with pytest.raises(StudyError, match="invoices is the name of a generated data set.*Rename the folder"):
        Plan(load_settings("smoke", ["data.root=data"]), study_copy, study_copy).data  # noqa: B018
