"""The paper's seven claims and the named checks, each as paired differences between the rows of one stage."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import pandas as pd

from docvxqa.results.gating import JUDGE, Claim
from docvxqa.results.rows import METRICS, setting_value
from docvxqa.results.verdicts import Difference, Finding, difference

BASELINES = ("raw-attention", "rollout", "grad-cam", "prior")


def at_equal_area(rows: pd.DataFrame, rivals: Iterable[str]) -> list[Difference]:
    equal = dict(list(rows[rows.setting.str.startswith("area=") & (rows.judge == "base")].groupby("method")))
    return [difference(f"docvxqa − {name}", equal["docvxqa"], equal[name], "anls") for name in rivals if name in equal]


def beats_baselines(rows: pd.DataFrame) -> list[Difference]:
    return at_equal_area(rows, BASELINES)


def baselines_left_out(rows: pd.DataFrame) -> str:
    missing = [name for name in BASELINES if name not in set(rows.method)]
    return f"This reader cannot give {' or '.join(missing)}." if missing else ""


def own_claims(explainers: Iterable[str]) -> list[Claim]:
    """One for each of a user's own explainers, so that `beats-baselines` stays about the paper's four."""
    text = "At the same area, DocVXQA's masks answer better than those of {}."
    names = [name.split(":")[1] for name in explainers]
    return [
        Claim(f"beats-{name}", text.format(name), "table1", partial(at_equal_area, rivals=[name])) for name in names
    ]


def objective_rows(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(rows[rows.setting.str.startswith("cut=")].groupby("method")))


def minimality_collapses(rows: pd.DataFrame) -> list[Difference]:
    arm = objective_rows(rows)
    return [difference("S+M − S", arm["S+M"], arm["S"], metric, -1) for metric in ("pixel_ratio", "accuracy")]


def prior_restores(rows: pd.DataFrame) -> list[Difference]:
    """Context counts only where the data set labels it."""
    arm, metrics = objective_rows(rows), ["accuracy", "pixel_ratio", "context_recall"]
    return [difference("S+M+TI − S+M", arm["S+M+TI"], arm["S+M"], m) for m in metrics if rows[m].notna().any()]


def by_k(rows: pd.DataFrame) -> dict[int, pd.DataFrame]:
    return {int(k): group for k, group in rows.groupby(setting_value(rows, "k"))}


def k_monotone(rows: pd.DataFrame) -> list[Difference]:
    """Each metric must rise from the first k to the last, and fall at no step."""
    arm = by_k(rows)
    steps = [(min(arm), max(arm), True), *((low, high, False) for low, high in pairwise(arm))] if len(arm) > 1 else []
    return [
        difference(f"k={high} − k={low}", arm[high], arm[low], metric, needed=needed)
        for low, high, needed in steps
        for metric in METRICS
    ]


def k3_best(rows: pd.DataFrame) -> list[Difference]:
    """The paper gives no criterion. Ours is ANLS minus Pixel Ratio: a point of one is worth a point of the other."""
    arm = by_k(rows.assign(trade_off=rows.anls - rows.pixel_ratio))
    return [difference(f"k=3 − k={k}", arm[3], arm[k], "trade_off") for k in arm if k != 3 and 3 in arm]


def boxes_help(rows: pd.DataFrame) -> list[Difference]:
    learned = rows[(rows.method == "docvxqa") & (setting_value(rows, "threshold") >= 0.7)]
    boxed = setting_value(learned, "k").notna()
    if boxed.all() or not boxed.any():
        return []
    pair = ("with − without boxes", learned[boxed], learned[~boxed])
    return [difference(*pair, "anls"), difference(*pair, "pixel_ratio", -1)]


def utility_cost(rows: pd.DataFrame) -> list[Difference]:
    trained, base = (rows[rows.method == method] for method in ("unmasked-trained", "unmasked-base"))
    return [difference("trained − base, unmasked", trained, base, "accuracy", -1)]


def arms_of(rows: pd.DataFrame, arm: str, selection: str) -> list[pd.DataFrame]:
    """An arm of the audit, then its starting recipe, as their own models judge them. Empty if the arm did not run."""
    own = rows[(rows.method == "docvxqa") & (rows.judge == "trained") & rows.setting.str.contains(f" {selection}=")]
    return [own[own.arm == name] for name in (arm, "corrected")] if arm in set(own.arm) else []


def decoder_frozen(rows: pd.DataFrame) -> list[Difference]:
    pair = arms_of(rows, "decoder-frozen", "threshold")
    return [difference("decoder trains − frozen", pair[0], pair[1], "anls")] if pair else []


def gamma_beta(rows: pd.DataFrame) -> list[Difference]:
    places = {"at the quantile": "threshold", "at the cut 0.5": "cut"}
    pairs = {place: arms_of(rows, "gamma-beta", selection) for place, selection in places.items()}
    return [difference(f"Eq. 3 − code, {at}", pair[0], pair[1], "anls", -1) for at, pair in pairs.items() if pair]


def why_gamma_beta(rows: pd.DataFrame) -> str:
    shares = {"pixel_ratio": "the page", "answer_recall": "the answer", "context_recall": "its context"}
    literal, code = (side[list(shares)].mean().dropna() for side in arms_of(rows, "gamma-beta", "cut"))
    kept = ", ".join(f"{share:.1%} of {shares[name]} (the code's: {code[name]:.1%})" for name, share in literal.items())
    return (
        "A quantile keeps a fixed share of any mask, however faint, so only the order of the patches counts there. "
        f"The cut shows what the weights leave standing: Eq. 3 keeps {kept}. "
        "An answer that is shown without rival values is given away, so it scores well with no context."
    )


def cold_start(rows: pd.DataFrame) -> list[Difference]:
    pair = arms_of(rows, "warm-start", "threshold")
    return [difference("cold − warm start", pair[0], pair[1], "anls", -1)] if pair else []


PAPER_CLAIMS = (
    Claim(
        "beats-baselines",
        "At the same area, DocVXQA's masks answer better than each baseline's.",
        "table1",
        beats_baselines,
        why=baselines_left_out,
    ),
    Claim(
        "minimality-collapses",
        "Adding minimality shrinks the mask and costs accuracy.",
        "table2",
        minimality_collapses,
        needs=(*JUDGE, "converged"),
    ),
    Claim(
        "prior-restores", "Adding the prior brings back context and accuracy, for more area.", "table2", prior_restores
    ),
    Claim("k-monotone", "Accuracy, ANLS and area rise with k.", "table5", k_monotone),
    Claim("k3-best", "k = 3 is the best trade-off (our criterion: ANLS minus Pixel Ratio).", "table5", k3_best),
    Claim("boxes-help", "From threshold 0.7 up, boxes raise utility and lower area.", "table1", boxes_help),
    Claim(
        "utility-cost",
        "Mask training lowers unmasked accuracy.",
        "table1",
        utility_cost,
        needs=("judge-evidence", "converged"),
    ),
)
NAMED_CHECKS = (
    Claim(
        "decoder-frozen",
        "Letting the decoder train, as the code does and the paper does not, raises the masked score.",
        "discrepancies",
        decoder_frozen,
        needs=("sensitive", "judge-evidence", "converged"),
    ),
    Claim(
        "gamma-beta",
        "Weighting γ and β as Eq. 3 does, and not as the code does, lowers ANLS, however the mask is cut.",
        "discrepancies",
        gamma_beta,
        why=why_gamma_beta,
    ),
)
COLD_START = Claim(
    "cold-start",
    "The objective as published is hard to optimise: without our warm start, the masks answer worse.",
    "discrepancies",
    cold_start,
)
ALL_CLAIMS = {claim.id: claim for claim in (*PAPER_CLAIMS, *NAMED_CHECKS, COLD_START)}
CLAIMS = {claim.id: (claim.stage, claim.test, claim.text) for claim in PAPER_CLAIMS}  # as older notebooks read them


def judge_claim(claim_id: str, rows: pd.DataFrame | None, controls: pd.DataFrame | None = None) -> Finding:
    claim = ALL_CLAIMS[claim_id]
    return claim.measured(rows) if controls is None else claim.judged(rows, controls)
