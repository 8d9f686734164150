"""`make compare`, for an auditor who has changed one thing."""

import json
from argparse import Namespace
from types import SimpleNamespace

from conftest import ROOT
from docvxqa.commands import compare
from docvxqa.store.rows import read_rows, write_rows


def printed(first, second, out, capsys):
    compare.main(SimpleNamespace(out=out), Namespace(first=first / "outputs/smoke", second=second / "outputs/smoke"))
    return capsys.readouterr().out


def test_it_opens_with_the_headlines_change_and_its_verdict_and_names_the_code_that_differs(
    finished, copy, tmp_path, capsys
):
    rows = read_rows(path := copy / "outputs/smoke/table1/rows.parquet")
    write_rows(path, rows.assign(pixel_ratio=rows.pixel_ratio + 0.25 * rows.is_headline))
    manifest = json.loads((path := path.with_name("manifest.json")).read_text())
    manifest["ingredients"]["code"]["vxqa/losses.py"] = "edited"
    path.write_text(json.dumps(manifest))
    lines = printed(finished, copy, tmp_path, capsys).splitlines()
    assert len(lines) < 10 and "ANLS +0.000 [" in lines[1] and "Pixel Ratio −0.250 [−0.250, −0.250]" in lines[2]
    assert "The settings are the same." in lines and "The code differs, in vxqa/losses.py." in lines


def test_other_questions_under_the_same_settings_are_named(finished, copy, tmp_path, capsys):
    manifest = json.loads((path := copy / "outputs/smoke/table1/manifest.json").read_text())
    manifest["inputs"]["questions/test"] = "with other gold answers"
    path.write_text(json.dumps(manifest))
    assert "The data differ: the test questions" in printed(finished, copy, tmp_path, capsys)


def test_a_folder_made_by_init_compares_a_run_with_the_published_rows(study_copy, capsys):
    compare.main(SimpleNamespace(out=study_copy), Namespace(first=ROOT / "outputs/reference/main", second="main"))
    said = capsys.readouterr().out
    assert "At equal area: Accuracy +0.000 [" in said and "The settings are the same." in said
    assert not (study_copy / "outputs/reference").exists()
