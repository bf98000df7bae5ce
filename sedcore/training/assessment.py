"""Judging a model on its validation clips: which classes are usable, and what its confidences mean.

Where labels have no times, the reference is their forced alignment, or else only their counts.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, expit

from sedcore.labels.coverage import Intervals, judged
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable
from sedcore.metrics.counts import NOTHING, confusion_counts
from sedcore.models.assessment import ClassAssessment, Standing
from sedcore.models.calibration import Calibration

# As in Bilen et al.'s intersection-based scores: how much of a detection, and of a true event, must be met.
DETECTION_SHARE, TRUTH_SHARE = 0.5, 0.3
# The standard deviations of the calibration's slopes, its shared intercept and each class's own.
SLOPE_SPREAD, SHARED_SPREAD, CLASS_SPREAD = 0.7, 2.0, 0.7
LEAST_SLOPE = 0.1
# A class borrows this many events' worth of evidence from those with about as many training events.
BORROWED_EVENTS = 4
# It is usable if its F is probably over the first, and almost surely over the second.
USABLE_F, USELESS_F, MOST_RISK = 0.6, 0.4, 0.05
FEWEST_TO_CONDEMN = 5
FEWEST_WITHOUT_TAG = 5


class Matches(NamedTuple):
    """Whether each detection is right, each class's true and found events, and their confusions."""

    detections: list[Event]
    are_right: list[bool]
    true: Counter[str]
    found: Counter[str]
    confusions: Counter[tuple[str, str]]


def match(reference: LabelTable, estimate: LabelTable, tolerance: float) -> Matches:
    """A detection may reach `tolerance` seconds past its true event."""
    matches = Matches([], [], Counter(), Counter(), Counter())
    for name, given in reference.items():
        true, detected = judged(given, given), judged(given, estimate[name])
        matches.true.update(true.labels)
        if given.kind is LabelKind.TIMED:
            _match_times(true, detected, tolerance, matches)
        else:
            _match_counts(true, detected, matches)
    return matches


def without_untested_tags(table: LabelTable, given: LabelTable) -> LabelTable:
    """`table`, less what the tags in `given` cannot test.

    Any detection is right in a clip that has its tag, so a class is tested only if some clips lack it.
    """
    having = Counter(label for labels in given.values() for label in set(labels.labels))
    untested = {label for label, count in having.items() if len(given) - count < FEWEST_WITHOUT_TAG}

    def tested(labels: ClipLabels) -> ClipLabels:
        events = tuple(event for event in labels.events if event.label not in untested)
        return replace(labels, events=events, tokens=tuple(t for t in labels.tokens if t not in untested))

    return {name: tested(own) if given[name].kind is LabelKind.TAGS else own for name, own in table.items()}


def can_vouch(given: LabelTable) -> bool:
    """Not a lone clip without times: a model may only be repeating the order that it knows, however long."""
    return len(given) > 1 or all(labels.kind is LabelKind.TIMED for labels in given.values())


def _by_class(events: Sequence[Event], margin: float) -> dict[str, Intervals]:
    stretches = defaultdict(list)
    for event in events:
        stretches[event.label].append((event.onset - margin, event.offset + margin))
    return defaultdict(lambda: Intervals([]), {label: Intervals(own) for label, own in stretches.items()})


def _match_times(true: ClipLabels, detected: ClipLabels, tolerance: float, matches: Matches) -> None:
    truth, claims = _by_class(true.events, tolerance), _by_class(detected.events, 0)
    matches.detections.extend(detected.events)
    matches.are_right.extend(truth[e.label].share_of(*e[:2]) >= DETECTION_SHARE for e in detected.events)
    matches.found.update(e.label for e in true.events if claims[e.label].share_of(*e[:2]) >= TRUTH_SHARE)
    for (_, label, taken_for), count in confusion_counts(true.events, detected.events).items():
        if NOTHING not in (label, taken_for) and label != taken_for:
            matches.confusions.update({(label, taken_for): count, (taken_for, label): count})


def _match_counts(true: ClipLabels, detected: ClipLabels, matches: Matches) -> None:
    """The most confident detections of a class are right, up to as many as the clip has. A tag allows any."""
    left = Counter(true.labels)
    for event in sorted(detected.events, key=lambda event: -(event.confidence or 0)):
        matches.detections.append(event)
        matches.are_right.append(left[event.label] > 0)
        left[event.label] -= true.kind is not LabelKind.TAGS
    matches.found.update(Counter(true.labels) & Counter(detected.labels))


def fit_calibration(matches: Matches, classes: Sequence[str], *, vouches: bool = True) -> Calibration | None:
    """Little evidence leaves confidences nearly as they are. Only what `vouches` can give thresholds."""
    if not matches.detections:
        return None
    typical = max(1e-3, statistics.median(event.offset - event.onset for event in matches.detections))
    unfitted = Calibration(typical_seconds=round(typical, 6))
    inputs = np.array([(*unfitted.predictors(event), 1) for event in matches.detections])
    numbers = {label: index for index, label in enumerate(classes)}
    labels, right = (
        np.array([numbers[event.label] for event in matches.detections]),
        np.array(matches.are_right),
    )
    means = np.array([1, 0, 0, *[0] * len(classes)], float)
    variances = np.array([SLOPE_SPREAD, SLOPE_SPREAD, SHARED_SPREAD, *[CLASS_SPREAD] * len(classes)]) ** 2

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = inputs @ weights[:3] + weights[3:][labels], (weights - means) / variances
        errors = expit(log_odds) - right
        gradient = np.concatenate([errors @ inputs, np.bincount(labels, errors, len(classes))])
        return (np.logaddexp(0, log_odds) - right * log_odds).sum() + pull @ (
            weights - means
        ) / 2, gradient + pull

    bounds = [(LEAST_SLOPE, None), *[(None, None)] * (len(means) - 1)]
    weights = minimize(cost, means, jac=True, bounds=bounds).x.round(4)
    intercepts = dict(zip(classes, (weights[2] + weights[3:]).round(4).tolist(), strict=True))
    fitted = unfitted.model_copy(update={"slopes": tuple(weights[:2].tolist()), "intercepts": intercepts})
    return fitted.counted(matches.detections, matches.are_right) if vouches else fitted


def assess(
    matches: Matches,
    classes: Sequence[str],
    trained_on: Counter[str],
    *,
    has_learned: bool,
    vouches: bool = True,
) -> dict[str, ClassAssessment]:
    """`trained_on` counts each class's training events.

    None is usable unless the model `has_learned`, and the evidence `vouches`.
    """
    detections = Counter(event.label for event in matches.detections)
    right = Counter(
        e.label for e, is_right in zip(matches.detections, matches.are_right, strict=True) if is_right
    )
    named = [label for label in classes if trained_on[label] or matches.true[label]]
    evidence = np.array([(matches.true[c], matches.found[c], detections[c], right[c]) for c in named], float)
    standings = dict(
        zip(named, standings_of(evidence, [trained_on[c] for c in named], has_learned), strict=True)
    )
    if not vouches:
        standings |= {label: Standing.UNPROVEN for label, own in standings.items() if own is Standing.USABLE}
    confusions: dict[str, dict[str, int]] = defaultdict(dict)
    for (label, other), count in matches.confusions.most_common():
        confusions[label][other] = count
    return {
        label: ClassAssessment(
            standing=standings.get(label, Standing.INHERITED),
            training_events=trained_on[label],
            held_out_events=matches.true[label],
            found=matches.found[label],
            detections=detections[label],
            right=right[label],
            confused_with=confusions[label],
        )
        for label in classes
    }


def standings_of(evidence: np.ndarray, training_events: Sequence[int], has_learned: bool) -> list[Standing]:
    """From a beta posterior of each class's F. A row of `evidence` is: true, found, detected, right."""
    true, found, detected, right = evidence.T
    trials = (true + detected) / 2
    f = 2 * found * right / (found * detected + right * true).clip(1)
    sizes = np.log1p(training_events)
    weights = np.exp(-((sizes[:, None] - sizes) ** 2) / 2) * trials.clip(max=BORROWED_EVENTS)
    np.fill_diagonal(weights, 0)
    peers = (weights @ f + 0.5) / (weights.sum(axis=1) + 1)
    hits, misses = f * trials + BORROWED_EVENTS * peers, (1 - f) * trials + BORROWED_EVENTS * (1 - peers)
    is_good = np.minimum(f, hits / (hits + misses)) >= USABLE_F
    is_usable = is_good & (betainc(hits, misses, USELESS_F) <= MOST_RISK) & has_learned
    is_weak = (trials >= FEWEST_TO_CONDEMN) & ~(is_good & has_learned)
    return [
        Standing.USABLE if usable else Standing.WEAK if weak else Standing.UNPROVEN
        for usable, weak in zip(is_usable, is_weak, strict=True)
    ]
