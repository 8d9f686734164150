"""The paper's conclusions under each discrepancy, on made-up rows and in a finished study."""

import pandas as pd
import pytest
from docvxqa.analysis.claims import ClaimContext
from docvxqa.core.recipe import OBJECTIVES, stored_recipe
from docvxqa.report.audit import grid, what_changes
from docvxqa.store.notes import read_notes
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.arms import plan_arms
from docvxqa.study.plan import read_manifest
from test_verdicts import controls, made_up, rows_for

from audit.conclusions import conclusions_table
from paper_claims import CONCLUSIONS

WORDING = [claim.id for claims in CONCLUSIONS.values() for claim in claims]


def arm_rows(arm, prior=0.1):
    tables = {"beats-prior": "table1", "k-monotone": "table5"}
    parts = [rows_for(claim, 0.1).assign(table=table) for claim, table in tables.items()]
    objectives = {"S": {}, "S+M": {"pixel_ratio": -0.1}, "S+M+TI": {"accuracy": prior}}
    parts += [made_up(name, "cut=0.5", table="table2", **shifts) for name, shifts in objectives.items()]
    return pd.concat(parts).assign(arm=arm)


def test_only_the_conclusion_that_an_arm_changes_is_named():
    rows = pd.concat([arm_rows("corrected"), arm_rows("decoder-trains"), arm_rows("gamma-beta", prior=-0.1)])
    table = conclusions_table(rows, ["corrected", "decoder-trains", "gamma-beta", "released"], ClaimContext(controls()))
    assert what_changes(table) == (
        "With a decoder that trains, no conclusion changes. With γ and β as the paper prints them, “The prior wins "
        "accuracy back” turns from supported to contradicted. With the released code as a whole, this run settles no "
        "conclusion."
    )
    assert list(grid(table).iloc[3, 1:]) == [*["supported (+0.10)"] * 2, "contradicted (−0.10)", "untestable"]


def test_an_arm_that_has_not_converged_leaves_open_only_its_own_conclusions():
    options = {"table": "controls", "control": "converged", "objective": "S", "arm": "gamma-beta"}
    moving = [made_up(setting="cut=0.5", view=v, accuracy=a, **options) for v, a in {"end": 0.2, "halfway": 0}.items()]
    rows = pd.concat([arm_rows("corrected"), arm_rows("gamma-beta"), *moving])
    told = what_changes(conclusions_table(rows, ["corrected", "gamma-beta"], ClaimContext(controls())))
    assert told.endswith("no conclusion changes, and “The size penalty shrinks the mask” is left open.")


def test_a_study_judges_five_conclusions_under_four_arms_and_prints_the_grid(finished):
    folder = finished / "outputs/smoke"
    table = pd.read_csv(folder / "discrepancies/conclusions.csv")
    assert list(table)[:7] == ["claim", "arm", "verdict", "difference", "low", "high", "seeds"]
    arms = ["corrected", "decoder-trains", "gamma-beta", "released"]
    assert list(zip(table.arm, table.claim, strict=True)) == [(arm, claim) for arm in arms for claim in WORDING]
    claims = pd.read_csv(folder / "report/claims.csv").set_index("id").loc[list(WORDING)]
    for column in ("verdict", "difference", "low", "high"):
        pd.testing.assert_series_equal(table[column][:5], claims[column], check_index=False)
    said = (finished.parent / "said.txt").read_text()
    lines = [line.split() for line in said.splitlines()]
    assert all(" ".join(cells).split() in lines for cells in grid(table).to_numpy()) and what_changes(table) in said


@pytest.mark.parametrize("arm", ["decoder-trains", "gamma-beta", "released"])
def test_each_arm_has_runs_of_its_own(finished, arm):
    folder = finished / "outputs/smoke/discrepancies"
    recipes = [
        stored_recipe(read_notes(folder / name)["recipe"]).training_fields()
        for name in read_manifest(folder)["outputs"]
        if "runs/" in name
    ]
    (own,) = [each.recipe for each in plan_arms(load_settings("smoke")) if each.name == arm]
    assert all(own.but(**objective).training_fields() in recipes for objective in OBJECTIVES.values())
    rows = read_rows(folder / "conclusions.parquet")
    assert set(rows[rows.arm == arm].method) >= {*OBJECTIVES, "docvxqa"}
