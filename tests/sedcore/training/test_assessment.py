"""The verdict on each class, and what a confidence means."""

from collections import Counter

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.training.assessment import assess, can_vouch, fit_calibration, match, without_untested_tags


def held_out(rng, count, label, chance_of):
    """Clips with one detection each, which is right with a chance that depends on its raw confidence."""
    scores = rng.uniform(0.05, 0.95, count)
    are_right = rng.random(count) < chance_of(scores)
    found = {f"{label}{i}": ClipLabels.timed([Event(1, 2, label, score)]) for i, score in enumerate(scores)}
    return {
        name: ClipLabels.timed(found[name].events[:right])
        for name, right in zip(found, are_right.tolist(), strict=True)
    }, found


@pytest.mark.parametrize("kind", list(LabelKind))
def test_an_overconfident_model_is_calibrated_from_any_kind_of_label(kind):
    rng = np.random.default_rng(0)
    (true, found), fresh = (held_out(rng, count, "owl", lambda score: score**3) for count in (600, 4000))
    calibration = fit_calibration(
        match({name: own.reduced_to(kind) for name, own in true.items()}, found, 0), ["owl"]
    )
    test = match(*fresh, 0)
    confidences = np.array([calibration.confidence(event) for event in test.detections])
    observed, claimed = calibration_curve(test.are_right, confidences, n_bins=5)
    assert np.abs(observed - claimed).max() < 0.07
    kept = np.array(test.are_right)[confidences >= calibration.thresholds(0.6).by_class["owl"]]
    assert 0.54 < kept.mean() < 0.68


def test_classes_that_cannot_give_a_precision_are_told_apart_from_those_with_little_evidence():
    rng, true, found = np.random.default_rng(0), {}, {}
    for label, count, chance in [("sure", 80, 0.99), ("poor", 80, 0.3), ("rare", 2, 1)]:
        own = held_out(rng, count, label, lambda _, chance=chance: chance)
        true, found = true | own[0], found | own[1]
    picked = fit_calibration(match(true, found, 0), ["poor", "rare", "silent", "sure"]).thresholds(0.9)
    assert (picked.unreachable, picked.unproven) == (["poor"], ["rare", "silent"])
    assert [label for label, least in picked.by_class.items() if least <= 1] == ["sure"]


@pytest.mark.parametrize(("kind", "standing"), [(LabelKind.TAGS, "unproven"), (LabelKind.TIMED, "usable")])
def test_a_tag_that_every_clip_has_vouches_for_nothing(kind, standing):
    events = [Event(1, 2, "wind", 0.9), Event(3, 4, "owl", 0.9)]
    found = {str(i): ClipLabels.timed(events[: 1 + i % 2]) for i in range(30)}
    given = {name: own.reduced_to(kind) for name, own in found.items()}
    matches = match(without_untested_tags(given, given), without_untested_tags(found, given), 0)
    verdict = assess(matches, ["owl", "wind"], Counter(owl=100, wind=200), has_learned=True)
    assert (verdict["owl"].standing, verdict["wind"].standing) == ("usable", standing)
    unproven = fit_calibration(matches, ["owl", "wind"]).thresholds(0.8).unproven
    assert unproven == ["wind"] * (standing == "unproven")


def test_a_class_is_usable_only_on_evidence_and_its_confusions_are_named():
    taken_for = {
        "good": ["good"] * 20,
        "fine": ["fine"] * 12,
        "twin": ["good", "twin", "other"] * 3,
        "rare": ["rare"],
    }
    pairs = [(label, other) for label, others in taken_for.items() for other in others]
    true, found = (
        {str(i): ClipLabels.timed([Event(1, 2, pair[side], 0.9)]) for i, pair in enumerate(pairs)}
        for side in (0, 1)
    )
    classes, trained_on = [*taken_for, "other", "old"], Counter(good=200, fine=100, twin=100, rare=2, other=5)
    verdict = assess(match(true, found, 0), classes, trained_on, has_learned=True)
    assert [own.standing for own in verdict.values()] == [
        "usable",
        "usable",
        "weak",
        "unproven",
        "unproven",
        "inherited",
    ]
    assert verdict["twin"].confused_with == {"good": 3, "other": 3} and verdict["good"].right == 20
    unlearned = assess(match(true, found, 0), classes, trained_on, has_learned=False)
    assert "usable" not in [own.standing for own in unlearned.values()]


@pytest.mark.parametrize(
    ("kind", "clips", "standing"),
    [(LabelKind.SEQUENCE, 1, "unproven"), (LabelKind.SEQUENCE, 2, "usable"), (LabelKind.TIMED, 1, "usable")],
)
def test_a_lone_clip_without_times_vouches_for_nothing(kind, clips, standing):
    song = ClipLabels.timed(Event(i, i + 0.5, "ab"[i % 2], 0.9) for i in range(40))
    found = dict.fromkeys(map(str, range(clips)), song)
    matches, vouches = match(found, found, 0), can_vouch(dict.fromkeys(found, song.reduced_to(kind)))
    verdict = assess(matches, "ab", Counter(a=99, b=99), has_learned=True, vouches=vouches)
    assert {own.standing for own in verdict.values()} == {standing}
    unproven = fit_calibration(matches, "ab", vouches=vouches).thresholds(0.8).unproven
    assert unproven == ["a", "b"] * (standing == "unproven")
