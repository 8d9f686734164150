import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import in_process
import pytest
from filelock import FileLock
from hypothesis import settings
from jaxtyping import install_import_hook

# The named axes in the method's annotations are checked at run time, under test only.
install_import_hook(["vxqa.losses", "vxqa.postprocess", "vxqa.grid"], "beartype.beartype")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
TOGETHER = ("test_browser", "test_lesson", "test_lesson_claims", "test_audit")
# The first test makes the shared study, and the other worker takes the next two files meanwhile.
FIRST = ("test_rehearsal", "test_controls", "test_failures", "test_extending", "test_remembering", "test_pipeline")


def make_command(*arguments, folder=ROOT, **environment):
    """Make as a user would run it, with this interpreter and none of the caller's variables."""
    inherited = ("MAKE", "MFLAGS", "PROFILE", "OUT", "SET", "DATA", "QUESTIONS", "UPSTREAM", "PROCESSES")
    env = {key: value for key, value in os.environ.items() if not key.startswith(inherited)} | environment
    command = ["make", "--no-print-directory", "-C", folder, f"PYTHON={sys.executable}", "READY=", *arguments]
    return command, env


def make(*arguments, **options):
    command, env = make_command(*arguments, **options)
    return subprocess.run(command, capture_output=True, text=True, env=env)


def run_study(*arguments, folder=ROOT):
    """As `make`, where Make and the kernel are not what is tested."""
    return in_process.run(*arguments, folder=folder)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def ran(result):
    return re.findall(r"^(\S+): running", succeeded(result), re.MULTILINE)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests go to whichever worker is free, the slow ones first. A file that shares state stays with one worker."""
    for item in items:
        if item.path.suffix == ".ipynb" or item.path.stem in TOGETHER:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    items.sort(key=lambda item: FIRST.index(item.path.stem) if item.path.stem in FIRST else len(FIRST))
    if sharing := [item for item in items if "finished" in getattr(item, "fixturenames", ())]:
        items.insert(0, items.pop(items.index(sharing[-1])))


@pytest.fixture(autouse=True)
def in_study(monkeypatch):
    """What a process notes of its study must not reach the next test."""
    from docvxqa.core import variant
    from docvxqa.data import ocr

    monkeypatch.chdir(ROOT)
    yield
    ocr.folders.clear()
    variant.current = ""


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """Made by `docvxqa init` once for all workers, and run whole, beside a kernelspec that cannot start."""
    base = tmp_path_factory.getbasetemp()
    scratch = (base if worker_id == "master" else base.parent) / "finished"
    folder = scratch / "my study"
    with FileLock(scratch.with_suffix(".lock")):
        if not scratch.exists():
            (scratch / "kernels/python3").mkdir(parents=True)
            spec = '{"argv": ["false"], "display_name": "", "language": "python"}'
            (scratch / "kernels/python3/kernel.json").write_text(spec)
            subprocess.run([sys.executable, "-m", "docvxqa", "init", folder], check=True)
            options = {"folder": folder, "JUPYTER_PATH": str(scratch), "OMP_NUM_THREADS": "1"}
            (scratch / "said.txt").write_text(succeeded(make("-j2", "fidelity", "repro", "PROFILE=smoke", **options)))
    assert (scratch / "said.txt").exists(), "the shared run failed in another test"
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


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
        pytest.skip("needs DATA=<folder with cord/, docvqa/ and funsd/>")
    return ROOT / os.environ["DATA"]
