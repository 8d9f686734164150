import json
import os
import unicodedata
from collections import Counter

import datasets
import numpy as np
import pytest
import tiny
from docvxqa.commands.bench.workload import FONT
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import DataSettings
from docvxqa.data.catalogue import load_data
from docvxqa.data.docvqa import read_folder
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.data.funsd import read_funsd
from docvxqa.data.generated import generated_examples, rearranged
from docvxqa.data.pfl import read_pfl
from docvxqa.data.splits import hold_out, sample, split_in_three
from docvxqa.data.user_questions import read_questions
from docvxqa.experiment.explainers import whole_page
from docvxqa.store.profiles import load_settings
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from vxqa.evaluate import UNMASKED
from vxqa.example import SPLITS, Example


def settings(root, *names, **more):
    return DataSettings(root=str(root), sets=dict.fromkeys(names or ["docvqa"], {}), **more)


def edit_annotations(root, change):
    path = root / "docvqa/val_v1.0_withQT.json"
    content = json.loads(path.read_text())
    change(content["data"])
    path.write_text(json.dumps(content))


def test_three_questions_on_two_pages_are_three_examples(tmp_path):
    found = read_folder(tiny.docvqa(tmp_path, val=3) / "docvqa", "val")
    assert ([e.question_id for e in found], len({e.page_id for e in found})) == (["0", "1", "2"], 2)


def test_awkward_answers_survive_loading(tmp_path):
    assert [e.gold for e in read_folder(tiny.docvqa(tmp_path, val=5) / "docvqa", "val")] == tiny.AWKWARD_ANSWERS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_annotations_under_qas_saved_on_windows_read_the_same(tmp_path, encoding):
    folder = tiny.docvqa(tmp_path) / "docvqa"
    clean, path = read_folder(folder, "val"), folder / "val_v1.0_withQT.json"
    (folder / "qas").mkdir()
    (folder / "qas" / path.name).write_text(path.read_text().replace("documents/", r"documents\\"), encoding)
    path.unlink()
    assert examples_fingerprint(read_folder(folder, "val")) == examples_fingerprint(clean)


def test_ids_as_floats_and_odd_spaces_read_the_same(tmp_path):
    clean = read_folder(tiny.docvqa(tmp_path) / "docvqa", "val")
    edit_annotations(
        tmp_path, lambda data: data[1].update(questionId=1.0, question=data[1]["question"].replace(" ", "\xa0") + " ")
    )
    assert read_folder(tmp_path / "docvqa", "val") == clean


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data: [record.pop("answers") for record in data], "has no answers, so it cannot be scored"),
        (lambda data: data[1].pop("question"), r"data\[1\]\['question'\]: Field required"),
        (lambda data: data.append(data[0]), "has question 0 2 times"),
        (lambda data: data[0].update(image="documents/gone.png"), "gone.png of question docvqa/0 is missing"),
    ],
)
def test_faulty_annotations_are_named(tmp_path, change, message):
    edit_annotations(tiny.docvqa(tmp_path), change)
    with pytest.raises(StudyError, match=message):
        load_data(settings(tmp_path))


def test_pages_load_only_when_asked_for(tmp_path):
    for page in (tiny.docvqa(tmp_path) / "docvqa/documents").iterdir():
        page.write_bytes(b"")
    example = load_data(settings(tmp_path)).test[0]
    with pytest.raises(StudyError, match="not an image"):
        example.load_page()


@pytest.mark.parametrize("by_name", [False, True])
def test_parquet_gives_what_the_official_folder_gives(tmp_path, monkeypatch, by_name):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    folder, copy = (
        tiny.docvqa(tmp_path / "official") / "docvqa",
        tmp_path / ("copy" if by_name else "copy [2]*") / "docvqa",
    )
    copy.mkdir(parents=True)
    if not by_name:  # as in a whole copy of the hub's data set
        datasets.Dataset.from_list([{"questionId": "1"}]).to_parquet(copy / "Other/validation-00000.parquet")
    for part, name in {"train": "train", "val": "validation"}.items():
        records = json.loads((folder / f"{part}_v1.0_withQT.json").read_text())["data"]
        for r in records:
            r.update(questionId=str(r["questionId"]), image={"bytes": (folder / r["image"]).read_bytes(), "path": None})
        datasets.Dataset.from_list(records).to_parquet(copy / f"{name}-00000-of-00001.parquet")
    # `datasets` takes a folder wherever it takes a hub name.
    found = load_data(settings(tmp_path, hub=str(copy)) if by_name else settings(copy.parent))
    official = load_data(settings(folder.parent))
    assert found == official and found.test[1].load_page() == official.test[1].load_page()


def test_a_missing_set_is_left_out_and_said_to_be(tmp_path):
    data = load_data(settings(tiny.docvqa(tmp_path), "docvqa", "funsd"))
    assert len(data.test) == 4 and data.notes[0].startswith("funsd is left out")
    with pytest.raises(StudyError, match="needs pfl/"):
        load_data(settings(tmp_path, "pfl"))


def test_the_cap_on_questions_is_shared_between_sets(tmp_path):
    data = load_data(settings(tiny.pfl(tiny.docvqa(tmp_path)), "docvqa", "pfl", questions=3))
    assert [Counter(e.dataset for e in split) for split in (data.train, data.test)] == [{"docvqa": 2, "pfl": 1}] * 2


def test_pfl_reads_as_numpy_would_read_it(tmp_path):
    path = tiny.pfl(tmp_path) / "pfl/imdb_val.npy"
    records = np.load(path, allow_pickle=True)
    records[1].update(question_id=np.int64(77), answers=np.str_("007"))
    np.save(path, records)
    found = read_pfl(path.parent, "val")
    assert [(e.question, e.gold) for e in found] == [(r["question"], r["answers"]) for r in records[1:]]
    assert [e.question_id for e in found[:2]] == ["77", "val-1"] and found[0].load_page().size == (600, 800)


def test_pfls_public_layout_gives_the_same_questions_and_an_invoices_pages_are_one_document(tmp_path):
    private, public = (read_pfl(tiny.pfl(tmp_path / str(on), on) / "pfl", "train") for on in (False, True))
    assert [(e.page_id, e.question, e.gold) for e in public] == [(e.page_id, e.question, e.gold) for e in private]
    assert [len({getattr(e, name) for e in public}) for name in ("question_id", "page_id", "document_id")] == [
        48,
        24,
        12,
    ]
    assert public[-1].load_page().size == (600, 800)


@pytest.mark.parametrize(
    "saved", ["['482.50', '482.5']", '["482.50","482.5"]', "['482.50' '482.5']", ["['482.50', '482.5']"]]
)
def test_answers_that_a_spreadsheet_made_one_text_are_read_as_meant(tmp_path, saved):
    edit_annotations(tiny.docvqa(tmp_path), lambda data: (data[0].update(answers=saved), data[1].update(answers="[1]")))
    assert [e.answers for e in read_folder(tmp_path / "docvqa", "val")[:2]] == [("482.50", "482.5"), ("[1]",)]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_page_is_found_however_its_accents_are_encoded(tmp_path, forms):
    written, stored = (unicodedata.normalize(form, "reçu.png") for form in forms)
    edit_annotations(tiny.docvqa(tmp_path), lambda data: data[0].update(image=f"documents/{written}"))
    Image.new("L", (7, 9)).save(tmp_path / "docvqa/documents" / stored)
    (tmp_path / "docvqa/documents/questions.csv").write_text(f"page,question,answer\n{written},Q,A\n", "utf-8")
    found = (
        read_folder(tmp_path / "docvqa", "val")[0],
        read_questions("own", tmp_path / "docvqa/documents/questions.csv")["test"][0],
    )
    assert [example.load_page().size for example in found] == [(7, 9)] * 2


def test_a_pfl_file_that_would_run_code_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "imdb_val.npy", np.array([{}, MakesAFolder()], object))
    with pytest.raises(StudyError, match="it would run .*mkdir"):
        read_pfl(tmp_path, "val")
    assert not (tmp_path / "ran").exists()


def test_funsd_keeps_only_unambiguous_links(tmp_path):
    texts = ["Date:", "31 /07 /24", "Cc:", "one", "two", "Name:", "x", "NAME", "Fax:", "", ":", "y"]
    links, keys = [[0, 1], [2, 3], [2, 4], [5, 6], [8, 9], [10, 11]], {0, 2, 5, 7, 8, 10}
    form = [
        {"id": i, "text": text, "label": "question" if i in keys else "answer", "box": [10 * i, 0, 10 * i + 10, 20]}
        | {"linking": [link for link in links if i in link]}
        for i, text in enumerate(texts)
    ]
    for name in ("annotations", "images"):
        (tmp_path / "testing_data" / name).mkdir(parents=True)
    (tmp_path / "testing_data/annotations/a.json").write_text(json.dumps({"form": form}))
    Image.new("L", (100, 200)).save(tmp_path / "testing_data/images/a.png")
    (found,) = read_funsd(tmp_path, "testing_data")
    assert '"Date"' in found.question and set(found.answers) == {"31 /07 /24", "31/07/24"}
    assert found.evidence_boxes == ((0.1, 0, 0.2, 0.1), (0, 0, 0.1, 0.1))


questions = st.lists(st.integers(0, 30), max_size=80).map(
    lambda documents: [Example("d", str(i), f"doc{d}", "", "", (), None) for i, d in enumerate(documents)]
)


@given(questions)
def test_no_document_is_in_two_splits(examples):
    for splits in (split_in_three(examples), hold_out(examples[::2], examples[1::2])):
        documents = [name for part in splits.values() for name in {e.document_id for e in part}]
        assert len(documents) == len(set(documents))


@given(questions, st.integers(0, 40), st.randoms())
def test_a_larger_sample_starts_with_the_smaller_one_in_any_order(examples, count, random):
    whole = sample(examples, None, 3)
    random.shuffle(examples)
    assert sample(examples, count, 3) == whole[:count]
    assert max(Counter(e.document_id for e in whole).values(), default=0) <= 3


GENERATED = ("forms", "invoices", "faded")


def test_no_generated_page_is_in_two_splits():
    sheets = [
        {e.load_page.sheet for name in GENERATED for e in generated_examples(name, split, 300)} for split in SPLITS
    ]
    assert len(set().union(*sheets)) == sum(map(len, sheets))


def text_in(example, box):
    lines = example.load_page.sheet.lines()
    x0, y0, x1, _ = np.multiply(box, (len(lines[0]), len(lines)) * 2).round().astype(int)
    return lines[y0][x0:x1]


@pytest.mark.parametrize("name", GENERATED)
def test_generated_boxes_hold_the_answer_and_what_is_asked(name):
    for original in generated_examples(name, "test", 40):
        moved, swapped = rearranged(original, "move"), rearranged(original, "swap")
        assert moved.gold == original.gold == text_in(swapped, original.answer_boxes[0])
        assert original.answer_boxes not in (moved.answer_boxes, swapped.answer_boxes)
        for e in (original, moved, swapped):
            assert text_in(e, e.answer_boxes[0]) == e.gold
            assert all(text_in(e, box).lower().rstrip(":") in e.question for box in e.context_boxes)


def test_docvqas_first_layout_loads(tmp_path):
    folder = tiny.docvqa(tmp_path) / "docvqa"
    expected = examples_fingerprint(read_folder(folder, "val"))
    (folder / "val").mkdir()
    (folder / "documents").rename(folder / "val/documents")
    (folder / "val_v1.0_withQT.json").rename(folder / "val/val_v1.0.json")
    assert examples_fingerprint(read_folder(folder, "val")) == expected


def test_json_that_is_nested_too_deep_is_named(tmp_path):
    (tmp_path / "val_v1.0.json").write_text("[" * 50_000 + "]" * 50_000)
    with pytest.raises(StudyError, match="val_v1.0.json is nested"):
        read_folder(tmp_path, "val")


@pytest.mark.parametrize("recipe, in_order", [("released", True), ("corrected", False)])
def test_under_released_the_test_questions_are_batched_in_their_files_order(tmp_path, recipe, in_order):
    given = [f"data.root={tiny.docvqa(tmp_path, val=8)}", f"reader.model={tiny.pix2struct(tmp_path / 'model')}"]
    given += [f"reader.font={FONT}", "reader.max_patches=64", "data.loaders=0", "prior.model=mini-colpali-2"]
    study = Study(Plan(load_settings("paper-docvqa", [*given, f"recipe={recipe}"]), tmp_path, tmp_path), "table1")
    rows = study.evaluate(whole_page("whole"), unjudged=[UNMASKED])
    assert (rows.question_id.tolist() == list("01234567")) == in_order
