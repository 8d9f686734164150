"""A committed run's audit, in the place of a live study, for the cells that need only its rows."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from docvxqa.analysis.claims import Claim, Footing, read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.analysis.verdicts import Finding
from docvxqa.core.folders import find_root
from docvxqa.core.settings import Settings
from docvxqa.show.style import png
from docvxqa.store.rows import read_rows
from docvxqa.study.labels import PAPERS_OWN
from docvxqa.study.plan import read_manifest
from docvxqa.study.stages import STAGES
from IPython.display import Image, Markdown
from matplotlib.figure import Figure


def setup_of(stage: str, setup: str, rows: pd.DataFrame) -> str:
    """A manifest describes the profile, and a stage may have asked fewer questions, or varied the training."""
    if training := STAGES[stage].training:
        setup = re.sub(r"Recipe: .*?\. ", f"Recipe: {training}. ", setup)
    for name, count in rows.groupby("dataset").question_id.nunique().items():
        setup = re.sub(rf"({re.escape(str(name))} \([^()]*?n = )\d+", rf"\g<1>{count}", setup)
    return setup


@dataclass
class CommittedAudit:
    profile: str
    stage: str = "discrepancies"

    def __post_init__(self) -> None:
        self.folder: Path = find_root() / "outputs/reference" / self.profile / self.stage
        self.manifest = read_manifest(self.folder) or {}
        self.settings = Settings(**self.manifest["settings"])
        self.paper = read_paper_values(find_root())

    def read_rows(self, stage: str) -> pd.DataFrame:
        return read_rows(self.folder.parent / stage / "rows.parquet")

    def first_of_each_set(self, count: int | None) -> None:
        """The questions are not committed. The rows count them."""

    def setup_for(self, examples: None) -> Markdown:
        return Markdown(setup_of(self.stage, self.manifest["setup"], self.read_rows(self.stage)))

    def judge(self, claim: Claim, rows: pd.DataFrame) -> Finding:
        stand_in = PAPERS_OWN not in self.manifest["setup"]
        return claim.judged(rows, Footing(read_controls(self.folder.parent), self.paper, stand_in))

    def show(self, name: str, figure: Figure) -> Image:
        return Image(png(figure))

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        """`make reports` writes the tables."""
