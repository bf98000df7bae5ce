"""Confidence as the chance that a detection is right (Platt scaling), and thresholds for a precision."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from sedcore.base.settings import Settings
from sedcore.labels.table import Event

BINS = 20
# A class's own hits are weighed against this many detections' worth of the calibration's claim.
CLAIM_DETECTIONS = 10
FEWEST_DETECTIONS = 5
# Over any confidence.
NO_EVENT = 2.0


class Thresholds(NamedTuple):
    """`by_class` keeps no event of the classes that are `unreachable`, or `unproven` for lack of evidence."""

    by_class: dict[str, float]
    unreachable: list[str]
    unproven: list[str]


class Calibration(Settings):
    """A logistic regression on `predictors`, with an intercept for each class."""

    typical_seconds: float = Field(gt=0)
    length_range: tuple[float, float] = Field((1 / 16, 4), description="Bounds a length over the typical one")
    min_probability: float = Field(1e-4, gt=0, lt=0.5, description="Bounds a raw confidence")
    slopes: tuple[float, float] = (1, 0)
    intercepts: dict[str, float] = {}
    held_out: dict[str, dict[int, tuple[int, int]]] = Field(
        {}, description="By class and twentieth of confidence: how many were detected, and how many rightly"
    )

    def predictors(self, event: Event) -> tuple[float, float]:
        """The log-odds of a detection's raw confidence, and the logarithm of its relative length."""
        score = min(max(event.confidence or 0, self.min_probability), 1 - self.min_probability)
        shortest, longest = self.length_range
        length = min(max((event.offset - event.onset) / self.typical_seconds, shortest), longest)
        return math.log(score / (1 - score)), math.log(length)

    def confidence(self, event: Event) -> float:
        log_odds = self.intercepts[event.label] + math.sumprod(self.slopes, self.predictors(event))
        return (1 + math.tanh(log_odds / 2)) / 2

    def counted(self, detections: Sequence[Event], are_right: Sequence[bool]) -> Calibration:
        """With these raw detections as its `held_out` ones."""
        held_out: dict[str, dict[int, tuple[int, int]]] = {}
        for event, is_right in zip(detections, are_right, strict=True):
            own, index = (
                held_out.setdefault(event.label, {}),
                min(BINS - 1, int(BINS * self.confidence(event))),
            )
            count, right = own.get(index, (0, 0))
            own[index] = count + 1, right + is_right
        return self.model_copy(
            update={"held_out": {c: dict(sorted(own.items())) for c, own in held_out.items()}}
        )

    def thresholds(self, precision: float) -> Thresholds:
        """For each class, the lowest confidence from which its held-out detections have this precision."""
        found = Thresholds({}, [], [])
        for label in self.intercepts:
            counts = np.array([self.held_out.get(label, {}).get(index, (0, 0)) for index in range(BINS)])
            claimed = counts[:, 0] * (np.arange(BINS) + 0.5) / BINS
            detected, right, expected = np.cumsum(np.column_stack([counts, claimed])[::-1], axis=0)[::-1].T
            estimate = (right + CLAIM_DETECTIONS * expected / detected.clip(1)) / (
                detected + CLAIM_DETECTIONS
            )
            reaching = np.flatnonzero(
                (estimate >= precision) & (detected >= FEWEST_DETECTIONS) & (counts[:, 0] > 0)
            )
            found.by_class[label] = float(reaching[0] / BINS) if len(reaching) else NO_EVENT
            if not len(reaching):
                has_erred = detected[0] >= FEWEST_DETECTIONS and right[0] < detected[0]
                (found.unreachable if has_erred else found.unproven).append(label)
        return found
