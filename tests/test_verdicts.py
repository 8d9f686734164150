"""The claims that the notebooks state, on made-up rows."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.analysis.claims import CONTROL_COLUMNS, MASK, ClaimContext, read_controls
from docvxqa.analysis.differences import Difference, difference, signed
from docvxqa.analysis.paper import paper_effect, read_paper_values
from docvxqa.analysis.paper_tables import paper_table
from docvxqa.analysis.statistics import Estimate
from docvxqa.analysis.summary import summarise
from docvxqa.analysis.verdicts import Finding
from docvxqa.core.columns import MATCHED, MATCHED_TO_MASK, SELECTION
from docvxqa.core.settings import BASELINES, RIVALS
from docvxqa.report.audit import ranked_effects
from docvxqa.store.rows import write_csv
from stated_claims import stated_claims, stated_in

from audit.effects import effects_table

METRICS = ["accuracy", "anls", "pixel_ratio", "context_recall", "answer_recall", "survives"]
CLAIMS = {name.removeprefix("fidelity/"): claim for name, (_, claim) in stated_claims().items()}
OF_THE_PAPER = [name for name, (stage, _) in stated_claims().items() if "/" not in stage and name != "k3-best"]
PAPER = read_paper_values(ROOT)


def controls(**failing):
    """Every control passes on `a` and `b`, but for the one named for a set."""
    names = (*MASK, "sensitive")
    lines = [(name, d, 0.25, 0.5, failing.get(d) != name, 0, 1, "") for name in names for d in ("a", "b")]
    return pd.DataFrame(lines, columns=CONTROL_COLUMNS)


def judge_claim(name, rows, measured=None, **context):
    return CLAIMS[name].judged(rows, ClaimContext(controls() if measured is None else measured, PAPER, **context))


def made_up(method="docvxqa", setting="area=0.1", documents=30, per_document=6, seeds=(0, 1), **columns):
    """Questions differ widely, and equally in every arm, so that only a paired test can see a small shift."""
    difficulty = np.random.default_rng(0).uniform(0.2, 0.6, documents)
    rows = pd.DataFrame(
        {"dataset": "d", "document_id": f"doc{d}", "question_id": f"{d}-{q}", "seed": seed, "level": difficulty[d]}
        for d in range(documents)
        for q in range(per_document)
        for seed in seeds
    )
    shifted = {metric: rows.level + columns.pop(metric, 0) for metric in METRICS}
    given = dict(re.findall(r"(\w+)=(\S+)", setting))
    typed = {name: float(given.get(name, "nan")) for name in SELECTION}
    return rows.assign(
        method=method,
        setting=setting,
        **{"judge": "base", "box_rule": "attention" * ("k" in given)} | shifted | typed | columns,
    )


def rows_for(claim, e):
    """Rows in which the claim holds by `e`: a negative one reverses it."""
    return pd.concat(arms_by_claim(e)[claim], ignore_index=True)


def arm_rows(arm, seeds=(0, 1), **shifts):
    """An arm of the audit, in each of its views."""
    about = {"arm": arm, "against": "corrected" * (arm != "corrected"), "seeds": seeds} | shifts
    views = {"threshold=0.7 k=3": "trained", "cut=0.5": "trained", "area=0.05": "base"}
    masked = [made_up(setting=setting, judge=judge, **about) for setting, judge in views.items()]
    return pd.concat([*masked, made_up("unmasked-trained", "unmasked", judge="trained", **about)])


@cache
def arms_by_claim(e):
    ks = {k: f"threshold=0.7 k={k}" for k in (1, 3, 10)}
    whole = made_up("unmasked-base", "unmasked", seeds=[-1]).assign(accuracy=lambda rows: 1.0 * (rows.level > 0.3))
    against_all = [made_up(anls=e, survives=e), whole, *(made_up(name, seeds=[-1]) for name in (*BASELINES, *RIVALS))]
    against_all += [made_up(setting=MATCHED, cut=0.4, anls=e), made_up("prior", "threshold=0.5", seeds=[-1])]
    minimality = [made_up("S", "cut=0.5"), made_up("S+M", "cut=0.5", accuracy=-e, pixel_ratio=-e)]
    arms = {
        **dict.fromkeys(
            ["beats-baselines", "beats-prior", "explains-the-model", "beats-rivals", "beats-attention-row"], against_all
        ),
        **dict.fromkeys(["minimality-collapses", "minimality-costs"], minimality),
        "prior-restores": [made_up("S+M", "cut=0.5"), made_up("S+M+TI", "cut=0.5", accuracy=e)],
        "adds-to-teacher": [made_up("warm-only"), made_up("S+M+TI", anls=e)],
        "judge": [
            made_up(name, judge=judge, anls=e * (name == "docvxqa" and judge == "second"))
            for name in ("docvxqa", "warm-only")
            for judge in ("base", "second")
        ],
        "k-monotone": [made_up(setting=name, anls=e * (k == 10)) for k, name in ks.items()],
        "boxes-help": [
            *(made_up(name, "threshold=0.7", ink_kept=0.5) for name in ("docvxqa", "bare-mask")),
            made_up("docvxqa", ks[3], anls=e),
        ],
        "utility-cost": [
            made_up("unmasked-base", "unmasked", seeds=[-1]),
            made_up("unmasked-trained", "unmasked", accuracy=-e),
        ],
        "curves": [
            made_up(name, f"area={area}", anls=e * (name == "docvxqa"))
            for name in ("docvxqa", "random", *BASELINES)
            for area in (0.1, 0.3)
        ],
        "causal": [
            made_up(test="remove", anls=-e),
            made_up("random", test="remove"),
            made_up(test="randomise", layers=1.0, similarity=0.5 - e),
            made_up(test="move", place="new", answer_recall=e),
            made_up(test="move", place="old"),
        ],
        "evidence": [made_up(context_recall=e), *(made_up(name) for name in ("random", *BASELINES))],
        "priors": [made_up(prior="both", outcome="another field", mask_on_said=0.5 + e, mask_on_gold=0.5)],
        "weights": [
            made_up(split=split, prior_weight=5, minimality_weight=0.5, k=k, default=k == 3, anls=gain * (k == 1))
            for split, gain in [("validation", 0.1), ("test", e)]
            for k in (1, 3)
        ],
    }
    for name, (arm, shift) in {
        "decoder-frozen": ("decoder-trains", e),
        "gamma-beta": ("gamma-beta", -e),
        "gamma-beta-area": ("gamma-beta", -e),
    }.items():
        arms[name] = [arm_rows(arm, accuracy=shift, pixel_ratio=shift), arm_rows("corrected")]
    return arms


@pytest.mark.parametrize("effect, verdict", [(0.1, "supported"), (-0.1, "contradicted"), (0.002, "negligible")])
@pytest.mark.parametrize("claim", [name for name in CLAIMS if name != "k3-best"])
def test_every_claim_follows_its_rows_and_never_prints_its_own_wording_as_the_answer(claim, effect, verdict):
    found = judge_claim(claim, rows_for(claim, effect))
    if claim in ("decoder-frozen", "judge") and verdict == "contradicted":  # either way counts
        verdict = "supported"
    assert found.verdict == verdict and found.answer.startswith("Yes" if verdict == "supported" else "No")
    assert found.claim not in found.answer


@pytest.mark.parametrize("dataset, lead", [("docvqa", 0.04), ("cord", 0.15)])
def test_each_of_the_papers_effects_follows_from_the_table_beside_it(dataset, lead):
    rows = pd.concat(rows_for(claim, 0.1) for claim in ("beats-prior", "boxes-help", "utility-cost")).assign(
        dataset=dataset
    )
    score = "paper_accuracy" if dataset == "cord" else "paper_anls"
    first = paper_table(rows, PAPER, 1).set_index("method")
    second = paper_table(pd.concat(made_up(n, "cut=0.5", dataset=dataset) for n in ("S", "S+M", "S+M+TI")), PAPER, 2)
    (s, sm, smti), areas = second.paper_accuracy, second.paper_pixel_ratio
    fifth = paper_table(pd.concat(made_up(setting=f"threshold=0.7 k={k}", dataset=dataset) for k in (1, 100)), PAPER, 5)
    cost = first.paper_accuracy["unmasked-trained"] - first.paper_accuracy["unmasked-base"]
    expected = {
        "beats-prior": first[score]["docvxqa"] - first[score]["prior"],
        "minimality-collapses": areas[1] / areas[0] - 1,
        "minimality-costs": sm - s,
        "prior-restores": smti - sm,
        "k-monotone": fifth[score][1] - fifth[score][0],
        "utility-cost": -0.05 if np.isnan(cost) else cost,  # on DocVQA, only the difference is known
    }
    effects = {name: paper_effect(PAPER, claim.paper, rows) for name, claim in CLAIMS.items() if claim.paper}
    assert effects == pytest.approx(expected) and effects["beats-prior"] == lead


def finding(value, margin, paper, start=0.5):
    found = Estimate(value, ((0.0, 4), ((margin / 1.984217) ** 2, 99)), 200, 100, 5, 0.0)
    return Finding("", "", "", [Difference("", "anls", found, cause="this", start=start)], paper_effect=paper)


@pytest.mark.parametrize(
    "value, margin, paper, verdict, answer",
    [
        (0.009, 0.01, None, "negligible", "No: this changes the score by less than 0.02 (0.51 against 0.50)."),
        (0.02, 0.005, 0.02, "negligible", "No: this changes the score by less than 0.03 (0.52 against 0.50)."),
        (0.1, 0.05, 0.1, "supported", "Yes: this raises the score from 0.50 to 0.60."),
        (0.1, 0.05, 0.3, "supported", "Yes: this raises the score from 0.50 to 0.60."),
        (
            -0.1,
            0.05,
            0.04,
            "contradicted",
            "No, the opposite with these stand-in models: this lowers the score from 0.50 to 0.40.",
        ),
        (
            0.02,
            0.055,
            0.19,
            "inconclusive",
            "Too close to call: this may lower the score by up to 0.04, or raise it by up to 0.08 (0.52 against 0.50).",
        ),
    ],
)
def test_the_rule_line_by_line(value, margin, paper, verdict, answer):
    found = finding(value, margin, paper)
    assert found.verdict == verdict and found.answer == answer


def test_a_bound_is_not_told_as_a_mean_and_other_measures_are_not_called_larger():
    ((near,), (far,)) = (finding(value, 0.05, None).differences for value in (0.1, 0.3))
    assert Finding("", "", "", [near, far]).answer.endswith("to 0.60, and by more in each other comparison.")
    mixed = Finding("", "", "", [replace(near, is_from_bound=True), replace(far, metric="answer_recall")])
    assert mixed.answer.endswith("at 0.60, against a bound of 0.50, and each other test holds too.")


@pytest.mark.parametrize("area, collapsed", [(0, True), (0.001, False)])
def test_a_run_whose_mask_collapses_is_an_outcome_of_its_own_and_still_counts(area, collapsed):
    runs = enumerate([(0.1, 0.05), (0.1, 0.03), (0.2, area)])
    literal = [arm_rows("gamma-beta", [seed], accuracy=-loss).assign(pixel_ratio=kept) for seed, (loss, kept) in runs]
    rows = pd.concat([*literal, arm_rows("corrected", range(3))])
    score, size = (judge_claim(name, rows).record() for name in ("gamma-beta", "gamma-beta-area"))
    assert all(("collapses in 1 of 3 runs" in record["answer"]) == collapsed for record in (score, size))
    assert score["difference"] == pytest.approx(-0.4 / 3)


@pytest.mark.parametrize(
    "claim, arm, sign", [("decoder-frozen", "decoder-trains", 1), ("gamma-beta", "gamma-beta", -1)]
)
def test_both_named_checks_have_the_same_views_and_say_if_the_masks_themselves_do_not_differ(claim, arm, sign):
    changed = arm_rows(arm)
    changed["accuracy"] += sign * 0.1 * (changed.judge == "trained")
    found = judge_claim(claim, pd.concat([changed, arm_rows("corrected")]))
    assert [d.estimate.value for d in found.differences] == pytest.approx([sign * 0.1, 0, 0, sign * 0.1])
    assert found.verdict == "supported" and found.caveat.startswith("At equal area")


def test_a_claim_of_gain_is_untestable_at_the_ceiling_and_one_of_loss_is_not():
    at_ceiling = finding(0.0, 0.001, None, start=0.99)
    assert at_ceiling.verdict == "untestable" and "no room to rise" in at_ceiling.answer
    assert replace(at_ceiling.differences[0], expected=-1).verdict() == "negligible"
    assert finding(-0.1, 0.01, None, start=0.99).verdict == "contradicted"


def test_on_a_page_that_is_mostly_blank_boxes_can_still_be_shown_to_do_harm():
    assert judge_claim("boxes-help", rows_for("boxes-help", -0.1).assign(ink_kept=1.0)).verdict == "contradicted"


@pytest.mark.parametrize("claim", ["prior-restores", "adds-to-teacher", "judge"])
def test_a_claim_about_a_random_head_is_withheld_after_a_warm_start(claim):
    assert "began with a warm start" in judge_claim(claim, rows_for(claim, 0.1), variant="warm-started").answer


@pytest.mark.parametrize("shift", [0.1, -0.1])
def test_under_the_papers_protocol_only_a_baseline_of_the_same_mean_area_counts(shift):
    as_in_paper = [
        made_up(setting="threshold=0.7 k=3", anls=shift, is_headline=True),
        made_up("rollout", MATCHED_TO_MASK, seeds=[-1], cut=0.3),
        made_up("rollout", "threshold=0.05", seeds=[-1], anls=0.3, pixel_ratio=0.3),  # which keeps far more
    ]
    found = judge_claim("beats-baselines", pd.concat([rows_for("beats-baselines", 0.1), *as_in_paper]))
    (view,) = [d for d in found.differences if d.protocol]
    assert found.verdict == "supported" and view.estimate.value == pytest.approx(shift)
    assert ("paper's protocol" in found.answer) == (shift < 0)


@pytest.mark.parametrize("effect, verdict", [(0.002, "untestable"), (0.1, "supported")])
def test_a_tie_without_room_is_no_finding(effect, verdict):
    assert judge_claim("beats-baselines", rows_for("beats-baselines", effect), has_room=False).verdict == verdict


def test_the_prior_is_judged_at_matched_mean_area_and_equal_area_is_told_beside_it():
    rows = rows_for("beats-prior", 0.1)
    rows.loc[rows.setting == MATCHED, "anls"] -= 0.1
    found = judge_claim("beats-prior", rows)
    assert found.verdict == "negligible"
    assert found.caveat.startswith("At equal area") and "raises the score" in found.caveat


def with_silent_questions(rows):
    silent = (rows.method == "unmasked-base") & (rows.level <= 0.25)
    return rows.assign(survives=rows.survives.mask(silent, 0), accuracy=rows.accuracy.mask(silent, 0)), silent.sum()


def test_empty_answers_are_counted_and_a_share_of_few_questions_is_not_given():
    rows, silent = with_silent_questions(rows_for("explains-the-model", 0.1))
    wrong = ((rows.method == "unmasked-base") & (rows.accuracy == 0)).sum() - silent
    evidence = judge_claim("explains-the-model", rows).evidence
    assert 0 < wrong < 30 and f"too few for a share: {wrong}." in evidence
    assert f"none can survive: {silent}." in evidence and f"% of {180 - wrong - silent} right answers" in evidence


def test_a_gain_that_lies_only_in_the_questions_that_the_base_model_declines_gets_no_verdict():
    rows, silent = with_silent_questions(rows_for("utility-cost", 0))
    found = judge_claim("utility-cost", rows)
    assert found.verdict == "untestable" and f"gives no answer to {silent} questions" in found.answer


def test_the_least_favourable_rival_decides_with_its_own_plain_interval():
    rows = rows_for("beats-baselines", 0.1)
    rows.loc[rows.method == "rollout", "anls"] += np.tile([0.3, 0.1], 90)
    record = judge_claim("beats-baselines", rows).record()
    plain = difference("", rows[rows.method == "docvxqa"], rows[rows.method == "rollout"], "anls").estimate.interval()
    assert record["verdict"] == "contradicted" and (record["low"], record["high"]) == pytest.approx(plain)


def test_only_the_deciding_areas_decide():
    rows = rows_for("beats-baselines", 0.1).assign(deciding=True)
    others = rows_for("beats-baselines", -0.3).assign(area=0.25, deciding=False)
    assert judge_claim("beats-baselines", pd.concat([rows, others])).record()["difference"] == pytest.approx(0.1)


def test_the_priors_lead_is_split_by_whether_the_model_was_right():
    rows = rows_for("beats-prior", 0)
    rows.loc[(rows.method == "prior") & (rows.level <= 0.3), "anls"] += 0.4
    apart = {d.label: d.estimate.value for d in judge_claim("beats-prior", rows).differences}
    assert [apart[f"where the model is {outcome}"] for outcome in ("right", "wrong")] == pytest.approx([0, -0.4])
    table = stated_in("03_table1")["outcome_table"](rows).query("comparison == 'docvxqa − prior' and metric == 'ANLS'")
    assert table.set_index("model").difference.to_dict() == pytest.approx({"right": 0, "wrong": -0.4})


@pytest.mark.parametrize(
    "claim, changed, reason",
    [
        ("k3-best", lambda _: made_up(), "does not say how much"),
        ("beats-prior", lambda rows: rows[rows.setting != MATCHED], "no rows at the prior's mean area"),
        ("boxes-help", lambda rows: rows.assign(ink_kept=1.0), "of the patches are blank"),
        ("boxes-help", lambda rows: rows.assign(box_rule="peak"), "released code's rule"),
        ("k-monotone", lambda rows: rows.assign(box_rule="peak"), "authors' rule"),
        ("boxes-help", lambda rows: rows.assign(anls=rows.anls + 0.2 * (rows.method == "bare-mask")), "two ways"),
        ("utility-cost", lambda rows: rows.assign(reader_trained=False), "model is frozen"),
        ("gamma-beta", lambda rows: rows[rows.arm == "corrected"], "no arm"),
    ],
)
def test_rows_that_cannot_decide_a_claim_say_why(claim, changed, reason):
    found = judge_claim(claim, changed(None if claim == "k3-best" else rows_for(claim, 0.1)))
    assert found.verdict == "untestable" and reason in found.answer


def test_the_papers_own_three_boxes_win_at_no_price():
    prices = stated_in("05_table5")["prices_table"](rows_for("k-monotone", 0.1), PAPER).set_index(["dataset", "k"])
    assert prices.loc["the paper's DocVQA"].lowest_price.to_dict() == pytest.approx({1: 0.75, 4: 1 / 3, 100: 0})


def test_few_documents_are_inconclusive_and_a_pilot_gives_no_verdict():
    few = difference("", made_up(documents=9, anls=0.3), made_up(documents=9), "anls")
    assert Finding("", "", "", [few]).verdict == "inconclusive"
    assert "pilot" in judge_claim("k-monotone", rows_for("k-monotone", 0.1), pilot=True).answer


def test_where_answers_are_amounts_accuracy_decides():
    rows = rows_for("beats-prior", 0.1)
    assert judge_claim("beats-prior", rows).verdict == "supported"
    assert judge_claim("beats-prior", rows.assign(dataset="cord")).verdict == "negligible"
    assert judge_claim("beats-prior", rows.assign(scored_by="accuracy")).verdict == "negligible"


def test_a_judge_that_gives_the_answer_away_withholds_the_claims_that_need_context():
    failed = pd.concat([controls(), controls()[:1].assign(id="judge-giveaway", passed=False)])
    assert "judge-giveaway on a" in judge_claim("beats-prior", rows_for("beats-prior", 0.1), failed).answer
    assert judge_claim("utility-cost", rows_for("utility-cost", 0.1), failed).verdict == "supported"


def on_sets(claim, **effects):
    sets = [rows_for(claim, effect).assign(dataset=name) for name, effect in effects.items()]
    return pd.concat(rows.assign(document_id=rows.dataset + rows.document_id) for rows in sets)


@pytest.mark.parametrize("claim", OF_THE_PAPER)
def test_a_failed_control_speaks_for_the_model_on_every_data_set(claim):
    rows = on_sets(claim, b=0.1)
    for control in (*MASK, "sensitive"):
        found, needed = judge_claim(claim, rows, controls(a=control)), control in CLAIMS[claim].needs
        assert (found.verdict, f"{control} on a" in found.answer) == ("untestable" if needed else "supported", needed)


def test_an_objective_that_has_not_converged_withholds_only_the_claims_that_compare_it():
    measured = controls(a="converged").assign(objective=lambda table: np.where(table.passed, "", "S+M"))
    verdicts = {
        name: judge_claim(name, rows_for(name, 0.1), measured).verdict for name in ("minimality-costs", "beats-prior")
    }
    assert verdicts == {"minimality-costs": "untestable", "beats-prior": "supported"}


@pytest.mark.parametrize("name", ["2025", "NA", "007"])
def test_a_data_set_with_a_number_for_a_name_does_not_escape_its_controls(tmp_path, name):
    write_csv(tmp_path / "controls/controls.csv", controls(a="teacher").query("dataset == 'a'").assign(dataset=name))
    assert (
        f"teacher on {name}."
        in judge_claim("k-monotone", on_sets("k-monotone", **{name: 0.1}), read_controls(tmp_path)).answer
    )


def test_a_missing_control_is_named_and_with_none_at_all_there_is_no_verdict():
    rows = on_sets("k-monotone", a=0.1)
    found = judge_claim("k-monotone", rows, controls().query("id != 'teacher'"))
    assert found.verdict == "supported" and "Controls not measured: teacher." in found.evidence
    undecided = controls().assign(passed=lambda table: table.passed.where(table.id != "learnable"))
    assert "Controls not measured: learnable." in judge_claim("k-monotone", rows, undecided).evidence
    for none in (controls().iloc[:0], controls().assign(passed=None)):
        assert judge_claim("k-monotone", rows, none).verdict == "untestable"


def test_one_seed_is_said_to_leave_out_the_luck_of_training():
    rows = rows_for("utility-cost", 0.02)
    assert "luck of training" in judge_claim("utility-cost", rows[rows.seed < 1]).evidence
    assert "luck of training" not in judge_claim("utility-cost", rows).evidence


def test_the_auroc_is_the_share_of_pairs_in_the_right_order_with_an_interval_that_narrows():
    auroc, rng, widths = stated_in("03_table1")["auroc"], np.random.default_rng(0), []
    for documents in (30, 300):
        rows = made_up(documents=documents, per_document=2, seeds=[-1]).assign(
            right=lambda own: rng.random(len(own)) < 0.7
        )
        rows["survives"] = (rng.random(len(rows)) < 0.4 + 0.4 * rows.right).astype(float)
        pairs = np.subtract.outer(*(rows.survives[side].to_numpy() for side in (rows.right, ~rows.right)))
        found = auroc(rows, "survives")
        assert found["auroc"] == pytest.approx((np.sign(pairs).mean() + 1) / 2) and found["low"] < 0.7 < found["high"]
        widths.append(found["high"] - found["low"])
    assert widths[0] > 2 * widths[1]


def test_a_table_counts_questions_not_rows():
    (line,) = summarise(rows := made_up()).itertuples()
    assert (line.n, line.documents, line.seeds) == (
        180,
        30,
        2,
    ) and line.anls_low < line.anls == rows.anls.mean() < line.anls_high


def test_front_hypervolume_and_area_under_the_curve_by_hand():
    weights = stated_in("07_fidelity/5_weights")
    points = [(0.1, 0.5), (0.2, 0.4), (0.5, 0.9)]
    rows = pd.DataFrame(
        {"dataset": "forms", "prior_weight": 1, "minimality_weight": 1, "k": k, "pixel_ratio": x, "anls": y}
        for k, (x, y) in enumerate(points)
    )
    means = weights["trade_offs"](rows)
    assert means.front.tolist() == [True, False, True] and weights["hypervolume"](means) == pytest.approx(
        0.4 * 0.5 + 0.5 * 0.9
    )
    on_receipts = rows.assign(dataset="generated-receipts", accuracy=[0.1, 0.4, 0.3])
    assert weights["trade_offs"](on_receipts).front.tolist() == [True, True, False]
    curve = pd.concat(made_up(setting=f"area={x}").assign(anls=y) for x, y in points)
    assert stated_in("07_fidelity/1_curves")["areas_under_curves"](curve).area_under_curve.mean() == pytest.approx(
        (0.1 * 0.45 + 0.3 * 0.65) / 0.4
    )


def test_effects_are_ranked_and_an_idle_switch_has_words_not_a_zero():
    shifts = {"corrected": 0, "small": 0.01, "idle": 0, "large": -0.2}
    rows = pd.concat(arm_rows(arm, accuracy=shift) for arm, shift in shifts.items())
    table = ranked_effects(effects_table(rows, {"idle": "not exercised: no padding"})).set_index("arm")
    assert list(table.index) == ["large", "small", "idle"] and table.Accuracy["large"].startswith("−0.20")
    assert (table.Accuracy["idle"], table.note["idle"]) == ("", "not exercised: no padding")


def test_an_interval_that_only_just_holds_zero_is_printed_so():
    assert [signed(value) for value in (-0.0002, 0.0002, 0.3 - 0.1 * 3)] == ["−0.000", "+0.000", "+0.000"]
