"""CORD-r, on made-up files of its layout. test_real.py has the real ones."""

import json
import subprocess
from itertools import count
from random import Random

import pytest
from docvxqa.commands.words import receipts
from docvxqa.core.errors import StudyError
from docvxqa.data import cord, cord_source
from docvxqa.data.catalogue import load_data
from docvxqa.store.profiles import load_settings

# Each entity's kind, and its segments as (text, left, top)
ENTITIES = [
    ("menu.nm", [("Ice Tea", 100, 100)]),
    ("menu.price", [("8.000", 400, 102)]),
    ("menu.nm", [("Nasi", 100, 140)]),
    ("menu.price", [("12.000", 300, 140)]),
    ("menu.price", [("24.000", 400, 140)]),
    ("total.total_price", [("JUMLAH", 100, 200), ("Rp 32.000", 370, 200)]),
    ("total.cashprice", [("50.000", 400, 240)]),
]


def write_receipts(folder, number, twins=False):
    ids, document, entities = count(), [], []
    for kind, segments in ENTITIES:
        own = [
            [{"id": next(ids), "text": c, "box": [x + 10 * i, y, x + 10 * i + 10, y + 20]} for i, c in enumerate(text)]
            for text, x, y in segments
        ]
        document += [{"words": letters} for letters in own]
        entities.append({"label": kind, "word_idx": [letter["id"] for letters in own for letter in letters]})
    folder.mkdir(parents=True)
    for name in range(number):
        own = [{"words": [{"id": -1, "text": "#" if twins else f"#{name}", "box": [100, 260, 140, 280]}]}]
        (folder / f"train_{name}.json").write_text(json.dumps({"document": document + own, "label_entities": entities}))


@pytest.fixture
def receipt(tmp_path):
    write_receipts(tmp_path / "jsons", 1)
    return cord.read_receipts(tmp_path)[0]


def test_only_what_has_one_label_and_one_value_is_asked_and_a_total_never_by_its_own_label(receipt):
    total, item = cord.questions(receipt)
    assert total.answers == ("32.000",) and total.question in cord.TOTALS["total.total_price"]
    assert item.answers == ("8.000",) and "ice tea" in item.question and len(item.context_boxes) == 2
    assert len(total.rival_boxes) == 4 and total.load_page().width > total.load_page().height


def test_the_four_parts_share_no_receipt(tmp_path):
    write_receipts(tmp_path / "cord/jsons", 80)
    data = load_data(load_settings("receipts", [f"data.root={tmp_path}"]).data)
    parts = [{e.document_id for e in split} for split in (data.train, data.validation, data.test)]
    parts.append({receipt.name for receipt in cord.read_receipts(tmp_path / "cord") if receipt.part == "tuning"})
    assert all(parts) and sum(map(len, parts)) == len(set().union(*parts)) == 80


def test_a_test_receipt_with_a_twin_in_another_part_is_left_out(tmp_path):
    write_receipts(tmp_path / "jsons", 40, twins=True)
    splits = cord.cord_splits(tmp_path)
    assert splits["train"] and not splits["test"]


def test_a_damaged_receipt_is_named(tmp_path):
    write_receipts(tmp_path / "jsons", 2)
    (tmp_path / "jsons/train_1.json").write_text("{}")
    with pytest.raises(StudyError, match="train_1.json is not a CORD-r receipt"):
        cord.read_receipts(tmp_path)


@pytest.fixture
def mirror(tmp_path):
    write_receipts(tmp_path / "mirror" / cord_source.INSIDE, 40)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm receipts"):
        subprocess.run(["git", *command.split()], cwd=tmp_path / "mirror", check=True)
    return tmp_path / "mirror"


def test_without_a_data_folder_the_receipts_are_fetched_once_and_their_licence_is_shown(
    mirror, study_copy, monkeypatch, capsys
):
    monkeypatch.setattr(cord_source, "CONTENT", cord_source.content_of(mirror / cord_source.INSIDE))
    settings = load_settings("receipts", [f"data.mirror={mirror.as_uri()}"]).data
    assert load_data(settings).test and "CC BY 4.0" in capsys.readouterr().out
    assert load_data(settings).test and capsys.readouterr().out == ""
    assert len(list(study_copy.glob("data/cord/jsons/*.json"))) == 40


@pytest.mark.parametrize("name, message", [("mirror", "does not hold CORD-r/jsons as"), ("gone", "cannot be fetched")])
def test_another_content_or_a_dead_address_is_refused_and_leaves_nothing(mirror, tmp_path, name, message):
    with pytest.raises(StudyError, match=message):
        cord_source.fetch_cord(tmp_path / "cord", (tmp_path / name).as_uri())
    assert not (tmp_path / "cord/jsons").exists()


@pytest.mark.parametrize("strict", [True, False])
def test_only_the_strict_reader_is_taught_to_give_no_answer_and_neither_to_say_what_is_hidden(receipt, strict):
    lessons = [receipts.lesson([receipt], Random(seed), strict) for seed in range(200)]
    assert any(not lesson.answer for lesson in lessons) == strict
    assert all(set(lesson.answer.split()) <= {word.text for word in lesson.shown} for lesson in lessons)
