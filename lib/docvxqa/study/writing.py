"""How a notebook writes to its stage's folder. Of several processes, only the first writes."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from docvxqa.analysis.claims import Claim, Footing, read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.analysis.summary import summarise
from docvxqa.analysis.verdicts import Finding
from docvxqa.show.charts import captioned
from docvxqa.show.style import png, rendered
from docvxqa.store.edits import refuse_edited_code
from docvxqa.store.files import FORMAT_VERSION, write_bytes
from docvxqa.store.processes import process, wait_for_everyone
from docvxqa.store.rows import write_csv, write_rows
from docvxqa.study.labels import is_paper_setup
from docvxqa.study.plan import RECEIPT, Plan
from docvxqa.study.receipt import Receipt
from IPython.display import Image
from matplotlib.figure import Figure


def verdict_file(stage: str, claim: Claim, rows: pd.DataFrame, footing: Footing) -> tuple[str, bytes]:
    record = {"format_version": FORMAT_VERSION, "stage": stage} | claim.record(rows, footing)
    return f"{Path(claim.id).name}.verdict.json", json.dumps(record, indent=1, ensure_ascii=False).encode()


@dataclass
class StageFolder:
    plan: Plan
    stage: str
    receipt: Receipt = field(default_factory=Receipt, kw_only=True)

    @property
    def folder(self) -> Path:
        return self.plan.folder / self.stage

    def noted(self, path: Path) -> Path:
        """A file that the stage's manifest will vouch for. Whatever else lies in its folder is no result."""
        self.receipt.files.add(Path(os.path.relpath(path, self.folder)).as_posix())
        return path

    @cached_property
    def footing(self) -> Footing:
        plan = self.plan
        controls, paper = read_controls(plan.folder), read_paper_values(plan.root)
        return Footing(controls, paper, not is_paper_setup(plan), plan.settings.pilot, plan.settings.recipe.warm_start)

    def judge(self, claim: Claim, rows: pd.DataFrame) -> Finding:
        """The claim's verdict, which is also stored for the report, pooled and by data set."""
        self.save_file(*verdict_file(self.stage, claim, rows, self.footing))
        return claim.judged(rows, self.footing)

    def save_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Write `rows.parquet` and `table.csv`, and return the table."""
        table = summarise(rows)
        self.save_parquet("rows", rows)
        self.save_table("table", table)
        return table

    def save(self, name: str, write: Callable[[Path], None]) -> None:
        """The other processes wait, since their next cell may read the file."""
        if process().is_main_process:
            write(self.noted(self.folder / name))
        wait_for_everyone()

    def save_parquet(self, name: str, rows: pd.DataFrame) -> None:
        self.save(f"{name}.parquet", lambda path: write_rows(path, rows))

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        self.save(f"{name}.csv", lambda path: write_csv(path, table))

    def save_file(self, name: str, content: bytes) -> None:
        self.save(name, lambda path: write_bytes(path, content))

    def show(self, name: str, figure: Figure, vector: bool = False, caption: str = "") -> Image:
        """Save a figure and show it. The name of one with pages in it must start with `pages`: see `make reference`.

        A vector copy is for a paper, which has its own captions.
        """
        if vector:
            self.save_file(f"{name}.pdf", rendered(figure, "pdf"))
        if caption:
            captioned(figure, caption)
        picture = png(figure)
        self.save_file(f"{name}.png", picture)
        return Image(picture)

    def finish(self) -> None:
        refuse_edited_code()
        if process().is_main_process:
            self.receipt.write(self.folder / RECEIPT)
