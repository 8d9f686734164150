"""`make compare`, for an auditor who has changed one thing."""

import json
from argparse import Namespace
from types import SimpleNamespace

from docvxqa.commands import compare
from docvxqa.store.rows import read_rows, write_rows


def printed(first, second, out, capsys):
    compare.main(SimpleNamespace(out=out), Namespace(first=first / "outputs/smoke", second=second / "outputs/smoke"))
    return capsys.readouterr().out


def test_the_tables_own_lines_come_first_with_all_three_metrics_and_no_control(finished, copy, tmp_path, capsys):
    for stage in ("controls", "table2"):
        rows = read_rows(path := copy / "outputs/smoke" / stage / "rows.parquet")
        write_rows(path, rows.assign(pixel_ratio=rows.pixel_ratio + 0.25 * rows.method.isin(["S+M", "evidence"])))
    said = printed(finished, copy, tmp_path, capsys)
    assert said.startswith("The settings are the same.") and "data differ" not in said and "control" not in said
    assert [part.split("\n")[0] for part in said.split("\n\n")[2:5]] == ["Table 1", "Table 2", "Table 5"]
    lines = [line.split() for line in said.split("Table 2")[1].splitlines()]
    assert lines[1][-4:] == ["Accuracy", "ANLS", "Pixel", "Ratio"]
    assert lines[4][:7] == ["forms", "S+M", "cut=0.5", "4", "+0.000", "+0.000", "−0.250"]


def test_other_questions_under_the_same_settings_are_named(finished, copy, tmp_path, capsys):
    manifest = json.loads((path := copy / "outputs/smoke/table1/manifest.json").read_text())
    manifest["inputs"]["questions/test"] = "with other gold answers"
    path.write_text(json.dumps(manifest))
    assert "The data differ: the test questions" in printed(finished, copy, tmp_path, capsys)
