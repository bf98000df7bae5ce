"""Whether detections fit their own clips' labels better than those of other clips: a permutation test."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sedcore.labels.coverage import judged
from sedcore.labels.table import ClipLabels, LabelKind, Status

PERMUTATIONS, MOST_CLIPS = 300, 500
# With fewer clips, or labels so alike that they fit each other's clips this well, the test can show nothing.
FEWEST_CLIPS, ALIKE = 4, 0.8
# The significance level asked of the fewest clips and of many.
MANY_CLIPS, SIGNIFICANCE = 12, (0.12, 0.01)
# A model that closes this share of the way from chance to a perfect score needs no further proof.
PLAIN_SKILL = 0.5


class ChanceTest(NamedTuple):
    """`score` is an F-score on how often each class occurs in each clip. `chance` ignores the audio."""

    score: float
    chance: float
    passed: bool


def _pieces(reference: ClipLabels, found: ClipLabels) -> list[tuple[ClipLabels, ClipLabels]]:
    """In a partly labelled clip, each row is judged as a clip of its own."""
    if not reference.is_partial:
        return [(reference, judged(reference, found))]
    rows = [*reference.events, *(mark for mark in reference.marks if mark.status is not Status.UNSURE)]

    def during(labels: ClipLabels, start: float, end: float) -> ClipLabels:
        met = {event.label for event in labels.events if event.onset <= end and event.offset >= start}
        return ClipLabels(LabelKind.TAGS, tokens=tuple(met))

    found = judged(reference, found)
    return [(during(reference, *row[:2]), during(found, *row[:2])) for row in rows[:MOST_CLIPS]]


def against_chance(reference: Sequence[ClipLabels], found: Sequence[ClipLabels]) -> ChanceTest:
    """For the same clips in the same order. It reads no times, so it serves every kind of label."""
    pairs = [piece for pair in zip(reference, found, strict=True) for piece in _pieces(*pair)][:MOST_CLIPS]
    reference, found = [true for true, _ in pairs], [own for _, own in pairs]
    classes = sorted({label for labels in (*reference, *found) for label in labels.labels})
    wanted, given = (
        np.array([[counts[label] for label in classes] for counts in (Counter(c.labels) for c in clips)])
        for clips in (reference, found)
    )
    if not wanted.any():
        return ChanceTest(0, 0, True)
    if any(labels.kind is LabelKind.TAGS for labels in reference):
        wanted, given = wanted.clip(max=1), given.clip(max=1)
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(wanted)) for _ in range(PERMUTATIONS)]

    def f_score(counts: np.ndarray) -> float:
        return float(2 * np.minimum(wanted, counts).sum() / (wanted.sum() + counts.sum()))

    score, shuffled = f_score(given), np.array([f_score(given[order]) for order in orders])
    chance = float(shuffled.mean())
    if len(wanted) < FEWEST_CLIPS:
        return ChanceTest(score, chance, bool(given.any()))
    if np.mean([f_score(wanted[order]) for order in orders]) > ALIKE:
        return ChanceTest(score, chance, score > 0)
    level = np.interp(len(wanted), (FEWEST_CLIPS, MANY_CLIPS), SIGNIFICANCE)
    least_gain = min(float(np.quantile(shuffled, 1 - level)) - chance, PLAIN_SKILL * (1 - chance))
    return ChanceTest(score, chance, score - chance > least_gain + 1e-9)
