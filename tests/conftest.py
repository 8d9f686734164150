import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings
from jaxtyping import install_import_hook

# The named axes in the method's annotations are checked at run time, under test only.
install_import_hook(["docvxqa.method.losses", "docvxqa.method.postprocess", "docvxqa.core.grid"], "beartype.beartype")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def make_command(*arguments, folder=ROOT, **environment):
    """Make as a user would run it, with this interpreter and none of the caller's variables."""
    inherited = ("MAKE", "MFLAGS", "PROFILE", "OUT", "SET", "DATA", "QUESTIONS", "UPSTREAM", "PROCESSES")
    env = {key: value for key, value in os.environ.items() if not key.startswith(inherited)} | environment
    command = ["make", "--no-print-directory", "-C", folder, f"PYTHON={sys.executable}", "READY=", *arguments]
    return command, env


def make(*arguments, **options):
    command, env = make_command(*arguments, **options)
    return subprocess.run(command, capture_output=True, text=True, env=env)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def in_study(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def study_copy(tmp_path, monkeypatch):
    """A study of one's own to edit, as the working directory."""
    for name in ("notebooks", "params"):
        shutil.copytree(ROOT / name, tmp_path / "study" / name)
    shutil.copy(ROOT / "Makefile", tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    return tmp_path / "study"


@pytest.fixture(scope="session")
def reader():
    from docvxqa.core.settings import ReaderSettings
    from docvxqa.models.loading import load_reader

    return load_reader(ReaderSettings())


@pytest.fixture(scope="session")
def examples():
    """Six questions on pages of different shapes."""
    from docvxqa.data.generated import generated_examples

    found = [example for name in ("forms", "invoices") for example in generated_examples(name, "validation", 6)[::2]]
    assert len({example.load_page().size for example in found}) > 1
    return found


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DATA"):
        pytest.skip("needs DATA=<folder with docvqa/ and funsd/>")
    return ROOT / os.environ["DATA"]
