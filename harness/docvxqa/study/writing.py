"""A stage's folder, as its notebooks read and write it. Of several processes, only the first writes."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from docvxqa.analysis.claims import Claim, ClaimContext, has_room, read_controls
from docvxqa.analysis.controls import with_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.analysis.summary import summarise
from docvxqa.analysis.verdicts import Finding
from docvxqa.core.columns import ARM
from docvxqa.core.errors import NotMeasured, StudyError
from docvxqa.core.markup import Sentence
from docvxqa.core.settings import Settings
from docvxqa.show.charts import captioned
from docvxqa.show.style import png, rendered
from docvxqa.store.files import FORMAT_VERSION, write_bytes
from docvxqa.store.processes import process, wait_for_everyone
from docvxqa.store.rows import read_csv, read_rows, under_name, write_csv, write_rows
from docvxqa.study.labels import is_paper_setup, variant_of
from docvxqa.study.plan import WORK_LOG, Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.work_log import WorkLog
from IPython.display import Image
from matplotlib.figure import Figure


@dataclass
class StageFolder:
    plan: Plan
    stage: str
    log: WorkLog = field(default_factory=WorkLog, kw_only=True)

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def folder(self) -> Path:
        """Where it writes."""
        return self.plan.folder / self.stage

    @property
    def is_paper_setup(self) -> bool:
        return is_paper_setup(self.plan)

    @property
    def variant(self) -> str:
        return variant_of(self.plan, STAGES[self.stage])

    @cached_property
    def paper(self) -> pd.DataFrame:
        return read_paper_values(self.plan.root)

    @cached_property
    def context(self) -> ClaimContext:
        folder, stand_in = self.plan.folder, not self.is_paper_setup
        return ClaimContext(
            read_controls(folder), self.paper, stand_in, self.settings.pilot, self.variant, has_room(folder)
        )

    def missing(self, stage: str, name: str) -> StudyError:
        return NotMeasured(f"{self.plan.folder / stage} has no {name}.")

    def path_of(self, stage: str, name: str) -> Path:
        path = (self.folder if stage == self.stage else self.plan.folder / stage) / name
        if not path.exists():
            raise self.missing(stage, name)
        return path

    def read_rows(self, stage: str, name: str = "rows") -> pd.DataFrame:
        return read_rows(self.path_of(stage, f"{name}.parquet"))

    def read_table(self, stage: str, name: str) -> pd.DataFrame:
        return read_csv(self.path_of(stage, f"{name}.csv"))

    def noted(self, path: Path) -> Path:
        """A prior or a run that the stage rests on, which its manifest will list."""
        self.log.files.add(Path(os.path.relpath(path, self.plan.folder / self.stage)).as_posix())
        return path

    def judge(self, claim: Claim, rows: pd.DataFrame, controls: pd.DataFrame | None = None) -> Finding:
        """The claim's verdict, which is also stored, pooled and by data set. `controls` are rows of an arm's own."""
        context = self.context if controls is None else with_controls(self.context, controls)
        found = claim.judged(rows, context)
        by_set = {name: alone.record() for name, alone in claim.by_set(rows, context).items()}
        record = {"format_version": FORMAT_VERSION, "stage": self.stage, "place": len(self.log.answers)}
        record |= found.record() | {"needs": list(claim.needs), "by_set": by_set}
        self.save_file(f"{Path(claim.id).name}.verdict.json", json.dumps(record, indent=1, ensure_ascii=False).encode())
        self.log.answers.append([found.question, found.answer])
        return found

    def tell(self, text: str) -> None:
        """Have `make` print this when the stage is done, and whenever it is up to date."""
        self.log.printed.append(text.strip())

    def answer(self, question: str, text: str) -> Sentence:
        """An answer that is no verdict. It is printed, and repeated under the notebook's title."""
        self.tell(f"{question}\n  {text}")
        self.log.answers.append([question, text])
        return Sentence(text)

    def save_rows(self, rows: pd.DataFrame) -> None:
        """Write `rows.parquet`, and their means as `table.csv`."""
        self.save_parquet("rows", rows)
        self.save_table("table", summarise(rows))

    def add_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For a stage of several notebooks. Returns the rows of them all."""
        if (self.folder / "rows.parquet").exists():
            rows = pd.concat([self.read_rows(self.stage), rows])
        rows = rows.drop_duplicates([*ARM, "seed", "question_id"], keep="last")
        self.save_rows(rows)
        return rows

    def save(self, name: str, write: Callable[[Path], None]) -> None:
        """The other processes wait, since their next cell may read the file."""
        if process().is_main_process:
            write(self.folder / name)
            self.log.files.add(name)
        wait_for_everyone()

    def save_parquet(self, name: str, rows: pd.DataFrame) -> None:
        self.save(f"{name}.parquet", lambda path: write_rows(path, rows, self.variant))

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        self.save(f"{name}.csv", lambda path: write_csv(path, under_name(table, self.variant)))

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
        if process().is_main_process:
            self.log.write(self.folder / WORK_LOG)
