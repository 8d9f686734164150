"""Tables as Markdown and LaTeX, and rows as a workbook."""

import io
from collections.abc import Mapping

import pandas as pd
import xlsxwriter
from docvxqa.analysis import COLUMNS
from docvxqa.core.markup import escaped

SHEET_ROWS = 1_048_575  # Excel's limit, less the header
TEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "†": r"$^\dagger$",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "−": "$-$", "\n": " ",
}  # fmt: skip


def plain_text(table: pd.DataFrame) -> str:
    return table.to_markdown(index=False, tablefmt="simple", disable_numparse=True)


def markdown(table: pd.DataFrame, caption: str) -> bytes:
    safe = table.map(escaped).rename(columns=escaped)
    return f"{escaped(caption)}\n\n{safe.to_markdown(index=False, disable_numparse=True)}\n".encode()


def as_tex(text: object) -> str:
    return str(text).translate(str.maketrans(TEX))


def latex(table: pd.DataFrame, caption: str) -> bytes:
    """Needs the booktabs and longtable packages."""
    safe = table.map(as_tex).rename(columns=as_tex)
    return safe.style.hide().to_latex(environment="longtable", hrules=True, caption=as_tex(caption)).encode()


def booktabs(table: pd.DataFrame, caption: str) -> bytes:
    """A table that is short enough for a paper. Needs the booktabs package."""
    safe = table.map(as_tex).rename(columns=as_tex)
    columns = "".join("l" if name in ("Data", "Method", "Kept") else "r" for name in table)
    options = {"column_format": columns, "hrules": True, "position_float": "centering", "caption": as_tex(caption)}
    small = r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"
    return safe.style.hide().to_latex(**options).replace(r"\centering", small, 1).encode()


def workbook(rows_by_stage: Mapping[str, pd.DataFrame], about: str) -> bytes:
    """Text is written as text, so that `=1+1` is no formula and `007` no number."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True}) as book:
        book.add_worksheet("about").write_string(0, 0, about)
        for stage, rows in rows_by_stage.items():
            for part, start in enumerate(range(0, len(rows), SHEET_ROWS)):
                sheet = book.add_worksheet(stage.replace("/", " ") + (f" {part + 1}" if part else ""))
                sheet.set_column(0, len(COLUMNS), 16)
                sheet.freeze_panes(1, 0)
                sheet.write_row(0, 0, COLUMNS, book.add_format({"bold": True}))
                for line, values in enumerate(rows[COLUMNS][start : start + SHEET_ROWS].to_numpy(), 1):
                    for column, value in enumerate(values):
                        if isinstance(value, str):
                            sheet.write_string(line, column, value)
                        elif not pd.isna(value):
                            sheet.write_number(line, column, value)
    return buffer.getvalue()
