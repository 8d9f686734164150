"""The five conclusions of the paper's tables. Each table's notebook judges its own, and the audit judges all again."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd
from docvxqa.analysis import (
    JUDGE,
    MATCHED,
    MATCHED_TO_MASK,
    METRICS,
    QUESTION,
    Difference,
    Untestable,
    area_ratio,
    deciding,
    score_of,
    with_authors_boxes,
)
from docvxqa.notebook import Claim, difference
from docvxqa.report.names import at_areas, in_a_sentence

ATTENTION = ("raw-attention", "rollout", "grad-cam")
PAPERS_WAY = "Under the paper's protocol"
EQUAL_AREA = "At equal area"


def over(name: str, mask: pd.DataFrame, other: pd.DataFrame, metric: str = "", protocol: str = "") -> Difference:
    label = f"docvxqa − {name}" + (f", {protocol.lower()}" if protocol else "")
    place = "at the same mean area" if mask.setting.eq(MATCHED).any() else "at equal area"
    cause = f"choosing the mask over {in_a_sentence(name)}" + ("" if protocol else f" {place}")
    return difference(label, mask, other, metric or score_of(mask), cause=cause, protocol=protocol)


def leads(rows: pd.DataFrame, rivals: Iterable[str], metric: str = "", protocol: str = "") -> list[Difference]:
    """At the deciding areas, under the base judge."""
    equal = dict(list(deciding(rows[rows.area.notna()]).groupby("method")))
    return [over(name, equal["docvxqa"], equal[name], metric, protocol) for name in rivals if name in equal]


def leads_as_in_the_paper(rows: pd.DataFrame, rivals: Iterable[str]) -> list[Difference]:
    """The mask's headline row, judged by its own model, against each rival at the same mean area."""
    matched = dict(list(rows[rows.setting == MATCHED_TO_MASK].groupby("method")))
    mask = rows[rows.is_headline.eq(True)] if matched else rows[:0]
    return [over(name, mask, matched[name], protocol=PAPERS_WAY) for name in rivals if name in matched]


def areas_and_missing_baselines(rows: pd.DataFrame) -> str:
    missing = [name for name in ATTENTION if name not in set(rows.method)]
    return at_areas(rows) + (f" This model cannot give {' or '.join(missing)}." if missing else "")


beats_baselines = Claim(
    "beats-baselines",
    "At the same area, DocVXQA's masks answer better than those of raw attention, rollout and Grad-CAM.",
    lambda rows: leads(rows, ATTENTION) + leads_as_in_the_paper(rows, ATTENTION),
    why=areas_and_missing_baselines,
    needs_room=True,
    question="Does the mask beat attention maps and Grad-CAM?",
    conclusion="The mask beats attention and Grad-CAM",
)


def by_outcome(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By what the base model does on the whole page. No answer at all is an outcome of its own."""
    whole = rows[rows.method == "unmasked-base"]
    silent = whole.survives == 0  # every other answer to the whole page survives it
    groups = {"right": whole.accuracy == 1, "wrong": (whole.accuracy < 1) & ~silent, "silent": silent}
    return {name: rows.merge(whole[group][QUESTION]) for name, group in groups.items() if group.any()}


def matched_pair(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    mask = rows[rows.setting == MATCHED]
    if mask.empty:
        raise Untestable("it has no rows at the prior's mean area, whose cut is found on validation pages")
    return mask, rows[(rows.method == "prior") & (rows.threshold == 0.5)]


def over_the_prior(rows: pd.DataFrame) -> list[Difference]:
    apart = [
        replace(over("prior", *matched_pair(group)), label=f"where the model is {outcome}", needed=False)
        for outcome, group in by_outcome(rows).items()
    ]
    other_ways = leads_as_in_the_paper(rows, ["prior"]) + leads(rows, ["prior"], protocol=EQUAL_AREA)
    return [over("prior", *matched_pair(rows)), *other_ways, *apart]


def mean_areas(rows: pd.DataFrame) -> str:
    mask, prior = (side.pixel_ratio.mean() for side in matched_pair(rows))
    return f"The mask keeps {mask:.1%} of the page on average, and the prior {prior:.1%}."


beats_prior = Claim(
    "beats-prior",
    "At the same mean area, DocVXQA's masks answer better than the prior, which sees the gold answer.",
    over_the_prior,
    why=mean_areas,
    paper=lambda value: value("1", "docvxqa", "threshold=0.7") - value("1", "prior", "threshold=0.5"),
    question="Does the mask beat the prior, which is told the right answer?",
    conclusion="The mask beats the prior",
)


def at_cut(rows: pd.DataFrame, first: str, second: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    cut = rows[rows.cut.notna()]
    return cut[cut.method == first], cut[cut.method == second]


minimality_collapses = Claim(
    "minimality-collapses",
    "Adding minimality to sufficiency shrinks the mask.",
    lambda rows: [area_ratio("S+M ÷ S", *at_cut(rows, "S+M", "S"), -1, "the size penalty")],
    needs=(*JUDGE, "converged"),
    compares=("S", "S+M"),
    paper=lambda value: value("2", "S+M", "S+M", "pixel_ratio") / value("2", "S", "S", "pixel_ratio") - 1,
    question="Does the size penalty shrink the mask?",
    conclusion="The size penalty shrinks the mask",
)


def with_the_prior(rows: pd.DataFrame) -> list[Difference]:
    label, cause, pair = "S+M+TI − S+M", "learning from the prior", at_cut(rows, "S+M+TI", "S+M")
    more = [metric for metric in ("pixel_ratio", "context_recall") if pair[0][metric].notna().any()]
    found = [difference(label, *pair, "accuracy", cause=cause)]
    found += [difference(label, *pair, metric, needed=False) for metric in more]
    if len(equal := deciding(rows[rows.area.notna()])):
        pair = equal[equal.method == "S+M+TI"], equal[equal.method == "S+M"]
        found.append(difference(f"{label}, at equal area", *pair, "accuracy", cause=cause, protocol=EQUAL_AREA))
    return found


prior_restores = Claim(
    "prior-restores",
    "Adding the prior's term brings accuracy back.",
    with_the_prior,
    compares=("S+M", "S+M+TI"),
    paper=lambda value: value("2", "S+M+TI", "S+M+TI", "accuracy") - value("2", "S+M", "S+M", "accuracy"),
    question="Does learning from the prior win accuracy back?",
    conclusion="The prior wins accuracy back",
    needs_random_head=True,
)


def rises(rows: pd.DataFrame) -> list[Difference]:
    rows = with_authors_boxes(rows)
    if rows.empty:
        raise Untestable("it has no rows with the authors' rule for boxes")
    fewest, most = rows.k.min(), rows.k.max()
    if fewest == most:
        raise Untestable("it has one number of boxes only")
    pair = (f"k={most:g} − k={fewest:g}", rows[rows.k == most], rows[rows.k == fewest])
    cause = f"going from k = {fewest:g} to k = {most:g}"
    return [difference(*pair, metric, needed=metric == score_of(rows), cause=cause) for metric in METRICS]


k_monotone = Claim(
    "k-monotone",
    "The score rises from the fewest boxes to the most.",
    rises,
    paper=lambda value: value("5", "docvxqa", "k=100") - value("5", "docvxqa", "k=1"),
    question="Do more boxes give better answers?",
    conclusion="More boxes answer better",
)

CONCLUSIONS = {  # by the stage whose rows test them
    "table1": [beats_baselines, beats_prior],
    "table2": [minimality_collapses, prior_restores],
    "table5": [k_monotone],
}
