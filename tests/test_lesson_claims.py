"""What the lesson's text says, on every page of its menus and at both ends of its controls."""

import re

import numpy as np
import pytest
from vxqa import postprocess

from teaching import findings, learning, masks, optimise, toys
from teaching.classroom import Classroom

LABELS = ("its row label", "its column heading")


@pytest.fixture(scope="module")
def room():
    return Classroom()


@pytest.fixture(params=range(9))
def case(room, request):
    assert len(room.cases) == 9
    return list(room.cases.values())[request.param]


def number(view, name):
    return float(re.search(rf"{name} (\d+(\.\d+)?)", view.text)[1])


def right(view, case):
    """A faded page may be misread, if the widget says that it is an exception."""
    return "(right)" in view.text or (case.example.dataset == "faded" and "An exception" in view.text)


def misread(room, case):
    """The exception that the text names: a faded page that the reader gets wrong even whole."""
    return case.example.dataset == "faded" and room.reader.answer(case.batch) != [case.example.gold]


@pytest.mark.parametrize("index", range(3))
def test_1_values_alone_are_a_guess_labels_settle_it_and_the_answer_alone_gives_it_away(room, index):
    case = list(masks.be_the_mask(room).controls["case"].options.values())[index]

    def showing(*names):
        return masks.by_hand(room, case, **{name: name in names for name in masks.REGIONS}).text

    assert "guess" in showing("the answer", "the other values")
    assert "(right)" in showing("the answer", "the other values", *LABELS)
    assert "(right)" in showing("the answer") and "gives the answer away" in showing("the answer")
    assert "(right)" in showing(*masks.REGIONS) and "The answer itself is hidden" in showing()


def test_2_the_price_takes_the_mask_from_all_that_matters_to_nothing():
    slider = toys.bottleneck().controls["beta"]
    kept = [toys.best_mask(beta).text.split(":")[0] for beta in (slider.min, slider.max)]
    assert kept == ["Keep label, A, B, C", "Keep nothing"]
    assert toys.information(("label",))[1] == pytest.approx(0, abs=1e-9) and toys.information(("A", "B", "C"))[1] < 0.99


def test_2_the_estimate_never_passes_the_log_of_the_samples():
    slider = toys.density_estimate().controls["samples"]
    for samples in (slider.min, slider.max):
        assert number(toys.kde_view(samples), "says") == pytest.approx(np.log2(samples), abs=0.06)


def test_3_only_total_variation_sees_scattering():
    slider = toys.two_penalties().controls["moved"]
    whole, scattered = toys.scattered(slider.min), toys.scattered(slider.max)
    assert number(whole, "L1 is") == number(scattered, "L1 is") == 2 * number(whole, "mean is")
    assert number(scattered, "variation is") > 2 * number(whole, "variation is")


def test_4_the_question_lights_up_the_labels_and_the_answer_itself(case):
    example = case.example
    assert case.share_kept(example.context_boxes, case.prior.question) > 0.6
    assert case.share_kept(example.answer_boxes, case.prior.answer) > 0.9
    assert 0 < case.share_kept(example.rival_boxes, case.prior.on(case.grid)) < 0.35


def test_5_sufficiency_keeps_most_minimality_collapses_and_the_prior_brings_context_back(room, case):
    weights = [(0, 0), (0, 0.5), (5, 0.5), (0.5, 5)]
    s, sm, whole, swapped = views = [optimise.optimised(room, int, case, *pair) for pair in weights]
    areas = [number(view, "Pixel Ratio") for view in views]
    if misread(room, case):
        assert all("An exception" in view.text or "(right)" in view.text for view in (s, sm, whole))
        return
    assert areas[0] > 0.5 and max(areas[1:]) < 0.12
    assert number(whole, "context kept") >= 75 and right(whole, case) and right(s, case)
    assert number(sm, "context kept") == number(swapped, "context kept") == 0 or case.example.dataset == "faded"


def test_5_at_the_sliders_ends_the_prior_alone_keeps_context_and_minimality_alone_keeps_little(room, case):
    top = optimise.LEVELS[-1]
    assert number(optimise.optimised(room, int, case, top, 0), "context kept") >= 75 or misread(room, case)
    assert number(optimise.optimised(room, int, case, 0, top), "Pixel Ratio") <= 0.05


def test_6_the_head_starts_grey_and_ends_on_the_answer_and_its_labels(room):
    seen = learning.moments(room)
    for case in (case for case in room.cases.values() if case.example.dataset != "faded"):
        first, last = (masks_of[case.example] for _, masks_of in (seen[0], seen[-1]))
        assert np.ptp(first) < 0.3 and last.mean() < 0.25
        assert case.share_kept(case.example.answer_boxes, last) > 0.6
        assert case.share_kept(case.example.context_boxes, last) > 2 * last.mean()


def test_7_the_trained_mask_finds_answer_and_labels_and_too_tight_a_one_says_what_it_lost(room, case):
    controls = masks.post_processing(room).controls
    threshold, k = controls["threshold"], controls["k"]
    first = masks.to_boxes(room, case, threshold.value, k.value)
    assert right(first, case) and number(first, "context kept") >= 75
    loose, tight = masks.to_boxes(room, case, threshold.min, k.max), masks.to_boxes(room, case, threshold.max, k.min)
    assert right(loose, case) and number(tight, "Pixel Ratio") <= 0.02 < number(loose, "Pixel Ratio")
    assert re.search("gives the answer away|hidden|An exception", tight.text)


def test_8_docvxqa_answers_from_a_tenth_and_one_patch_cannot_hold_the_evidence(room, case):
    area = masks.equal_area(room).controls["area"]
    for share in (area.value, area.max):
        view = masks.rivals(room, case, share)
        assert number(view, "DocVXQA") == 1 or (case.example.dataset == "faded" and "An exception" in view.text)
    ink = postprocess.inked(case.batch.pixels)[0]
    assert postprocess.equal_area(case.maps["docvxqa"][0], ink, case.grid, area.min).sum() == 1


def test_10_masks_that_know_the_gold_answer_score_for_an_answer_that_the_model_never_gave(room):
    cases = findings.mistakes(room)
    assert len(cases) == findings.MISTAKES
    for case in cases.values():
        _, alone, teacher, _ = findings.whose_answer(room, case, 1).text.splitlines()
        assert "the model never gave it" in alone and "the model never gave it" in teacher
