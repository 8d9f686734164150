"""A study folder knows the version that made it, and `docvxqa init --update` brings it to this one."""

import importlib.metadata
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, make
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import VERSION, find_root, version_of
from docvxqa.store.copying import make_folder, shipped_files, update_folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def older(tmp_path):
    """As the earlier releases made one, and as its user left it."""
    make_folder(folder := tmp_path / "old study")
    (folder / VERSION).unlink()
    shutil.copytree(Path(__file__).with_name("format_2"), folder / "outputs/smoke")
    own = ("params/mine.yaml", "mine.py", "notebooks/my_own.ipynb", "data/shop/questions.csv")
    for name in (*own, "notebooks/03_table1.ipynb", "params/paper_values.csv"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"the user's {name}")
    return folder


@pytest.mark.parametrize("target", ["repro", "check"])
def test_another_versions_folder_is_refused_in_one_line_that_names_the_remedy(older, target):
    (line, _) = make(target, folder=older).stderr.splitlines()
    assert "made by docvxqa 0.1.0" in line and line.endswith(f"docvxqa init --update '{older}'")


def test_an_update_replaces_the_shipped_files_and_loses_nothing(older, monkeypatch):
    before = contents(older)
    aside = update_folder(older)
    after, kept = contents(older), contents(aside)
    assert shipped_files().items() <= after.items()
    assert set(kept) == {"notebooks/03_table1.ipynb", "params/paper_values.csv"}
    assert before.items() <= (after | kept).items()
    monkeypatch.chdir(older)
    assert find_root() == older and update_folder(older) is None
    (older / "Makefile").write_text("edited later")
    assert update_folder(older) != aside and contents(aside) == kept


def test_only_a_study_folder_is_updated(tmp_path):
    for folder, message in {tmp_path: "is no study folder", ROOT: "is a checkout"}.items():
        with pytest.raises(StudyError, match=message):
            update_folder(folder)


def test_the_package_and_the_changelog_have_the_folders_version():
    assert importlib.metadata.version("docvxqa") == version_of(ROOT)
    assert f"## {version_of(ROOT)}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
