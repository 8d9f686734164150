import csv
import io

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis.paper import read_paper_file, read_paper_values
from docvxqa.analysis.paper_tables import paper_table
from docvxqa.core.errors import StudyError
from test_verdicts import made_up

TEXT = (ROOT / "params/paper_values.csv").read_text(encoding="utf-8")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "values.csv").write_bytes(text.encode(encoding))
    return read_paper_file(tmp_path / "values.csv")


def european():
    rows, buffer = list(csv.reader(io.StringIO(TEXT))), io.StringIO()
    csv.writer(buffer, delimiter=";").writerows([*row[:5], row[5].replace(".", ","), *row[6:]] for row in rows)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "text, encoding",
    [
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (european(), "utf-8"),
        ("The paper's values\n\n" + TEXT.replace("\n", "\n,,,,,,,\n"), "utf-8"),
        (TEXT.replace(",", " , ").replace("table ,", "Table ,"), "utf-8"),
        (TEXT.replace("anchor row", "résumé"), "cp1252"),
        (TEXT + "1,DocVQA,rollout,threshold=0.5,anls,,quoted,\n", "utf-8"),
    ],
)
def test_the_file_as_spreadsheets_save_it(tmp_path, text, encoding):
    pd.testing.assert_frame_equal(read(tmp_path, text, encoding), read_paper_values(ROOT))


@pytest.mark.parametrize(
    "line, message",
    [
        ("1,DocVQA,Rollout map,threshold=0.5,anls,0.3,quoted", "method is 'Rollout map'"),
        ("1,DocVQA,rollout,threshold=0.5,anls,30%,quoted", "plain number"),
        ("1,DocVQA,rollout,threshold=0.5,anls,30,quoted", "share from 0 to 1"),
        ("1,DocVQA,rollout,threshold=0.5,anls,0,3,quoted", "provenance is '3'"),
        ("5,DocVQA,docvxqa,k=2,acuracy,0.3,pdf", "metric is 'acuracy'"),
        ("5,DocVQA,docvxqa,a few,anls,0.3,pdf", "write it as k=5"),
        ("1,DocVQA,rollout,threshold=70,anls,0.3,pdf", "write it as threshold=0.7"),
        ("5,DocVQA,rollout,k=2,anls,0.3,pdf", "method is 'rollout'"),
        ("1,DocVQA,prior,threshold=0.5,anls,0.99,quoted", "already has another value"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, line, message):
    with pytest.raises(StudyError, match=f"line {len(TEXT.splitlines()) + 1}: .*{message}"):
        read(tmp_path, TEXT + line)


def test_a_completed_cell_is_picked_up_and_unknown_ones_stay_empty(tmp_path):
    paper = read(tmp_path, TEXT + "1,DocVQA,rollout,threshold=0.50,anls,0.123,derived,\n")
    rows = pd.concat(made_up(method, "threshold=0.5") for method in ("grad-cam", "rollout"))
    table = paper_table(rows, paper, 1).set_index("method")
    assert (table.paper_anls["rollout"], table.paper_derived["rollout"]) == (0.123, "anls")
    assert table.paper_accuracy.isna().all() and pd.isna(table.paper_anls["grad-cam"])


def test_a_value_from_the_pdf_replaces_the_summarys(tmp_path):
    paper = read(tmp_path, TEXT + "1,DocVQA,prior,0.5,ANLS,0.51,pdf,\n")
    cell = paper.query("dataset == 'DocVQA' and method == 'prior' and metric == 'anls'")
    assert cell[["value", "provenance"]].to_numpy().tolist() == [[0.51, "pdf"]]
