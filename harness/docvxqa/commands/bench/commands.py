"""What a user waits for: each interface, on a small and a large input. Commands are timed from outside."""

import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import matplotlib
from docvxqa.commands.bench.trials import Line, alone
from docvxqa.commands.words.papers import GOODS
from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.folders import template_root
from docvxqa.core.settings import DataSettings, SetSettings
from docvxqa.data.catalogue import load_data
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import open_document
from docvxqa.explaining import explain
from docvxqa.store.copying import make_folder
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

NO_BASELINE = float("nan")


def write_receipts(path: Path, pages: int, seed: int) -> None:
    rng = random.Random(seed)
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path) as file:
        for _ in range(pages):
            figure = Figure((4, 5))
            for row, name in enumerate([*rng.sample(GOODS, 9), "total"]):
                figure.text(0.1, 0.9 - 0.06 * row, name.title())
                figure.text(0.7, 0.9 - 0.06 * row, f"{rng.uniform(1, 90):.2f}")
            file.savefig(figure)


def document(folder: Path, kind: str, pages: int, seed: int) -> tuple[Path, str]:
    """A file, and a question about it."""
    path, question = folder / f"{kind}-{pages}-{seed}.pdf", "What is the total?"
    if kind == "generated":
        examples = generated_examples("invoices", "train", 2 * (pages + seed))[2 * seed :: 2]
        pictures, path, question = [e.load_page() for e in examples], path.with_suffix(".tif"), examples[0].question
    else:
        write_receipts(path, pages, seed)
        pictures = [open_document(path).page(number + 1) for number in range(pages if kind == "scan" else 0)]
    if pictures:
        pictures[0].save(path, save_all=True, append_images=pictures[1:], resolution=150)
    return path, question


def seconds_for(*command: str | Path) -> float:
    started = time.perf_counter()
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise StudyError(f"A timed command failed ({first_line(OSError(result.stderr))}).")
    return time.perf_counter() - started


def seconds_to_explain(asked: tuple[Path, str], first: tuple[Path, str], profile: str) -> float:
    """After a call on another document, which loads the models."""
    explain(*first, profile=profile, page_number=None)
    started = time.perf_counter()
    explain(*asked, profile=profile, page_number=None)
    return time.perf_counter() - started


def explaining(folder: Path) -> Iterator[Line]:
    cases = [("mini", "generated"), *product(("words", "receipts", "smolvlm"), ("text", "scan"))]
    for (profile, kind), pages in product(cases, (1, 100)):
        asked, name = document(folder, kind, pages, seed=0), f"{profile}-{kind}-{pages}"
        seconds = alone(seconds_to_explain, asked, document(folder, kind, min(pages, 2), seed=200), profile)
        yield f"explain-function-{name}", NO_BASELINE, seconds, "s", "with its models loaded"
        seconds = seconds_for(sys.executable, "-m", "docvxqa", "explain", *asked, "--profile", profile, "--find-page")
        yield f"explain-command-{name}", NO_BASELINE, seconds, "s", "from start to exit"


def write_questions(folder: Path, count: int) -> None:
    """Ten questions to a page."""
    folder.mkdir(parents=True)
    for page in range(count // 10):
        shutil.copy(template_root() / "samples/mini-invoice.png", folder / f"{page}.png")
    lines = (f"{number // 10}.png,Net of {number}?,{number}\n" for number in range(count))
    (folder / "questions.csv").write_text("page,question,answer\n" + "".join(lines))


def seconds_to_open(root: Path, name: str) -> float:
    started = time.perf_counter()
    load_data(DataSettings(root=str(root), sets={name: SetSettings()}, questions=2), training=False)
    return time.perf_counter() - started


def studying(folder: Path) -> Iterator[Line]:
    def timed(name: str, work: str, *words: str) -> Line:
        return name, NO_BASELINE, seconds_for("make", "-C", study, *words), "s", work

    make_folder(study := folder / "study")
    for count in (2000, 200_000):
        write_questions(study / f"data/shop{count}", count)
        seconds = alone(seconds_to_open, study / "data", f"shop{count}")
        yield f"open-table-{count}", NO_BASELINE, seconds, "s", "a CSV file with ten questions to a page"
    small = ("PROFILE=smoke",)
    large = (*small, "OUT=large", "DATA=data", "SET=data.sets.shop200000.test=2")
    for name, variables in {"smoke": small, "smoke-with-table": large}.items():
        yield timed(f"repro-{name}", "from an empty OUT", "repro", *variables)
        yield timed(f"repro-again-{name}", "with nothing to do", "repro", *variables)
    shutil.rmtree(study / "outputs/smoke/report")
    yield timed("report-smoke", "the report alone", "report", *small)
    yield timed("compare-smoke", "two smoke runs", "compare", "A=outputs/smoke", "B=large/smoke")
    (study / "mine.py").write_text("def darkness(page, question, answer):\n    return page.convert('L')\n")
    for count in (30, 400):
        variables = (f"OUT=evaluate{count}", f"QUESTIONS={count}", "SET=evaluate.explainers=[mine:darkness]")
        yield timed(f"evaluate-{count}", "main, with a cheap explainer", "evaluate", *variables)
    if (reference := template_root() / "outputs/reference/main").exists():  # only a checkout has it
        shutil.copytree(reference, study / "outputs/reference/main")
        yield timed("compare-main", "main's reference with itself", "compare", f"A={reference}", f"B={reference}")
        yield timed("reports-main", "main's reference, judged and drawn again", "reports")


def commands(folder: Path) -> Iterator[Line]:
    yield from explaining(folder)
    yield from studying(folder)
