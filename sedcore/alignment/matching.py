"""Matching a clip's labels, in order, to sounds that were found in it without them.

Expectation-maximisation sums over all matchings, and learns a linear classifier of the sounds. The sounds
that no label takes teach it what the unlabelled ones are like.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import expit

from sedcore.alignment.clips import Events, OrderedClip, rise_over_floor

ROUNDS, NEWTON_STEPS, RIDGE = 12, 3, 4.0
# A constant feature this large is hardly held back by the ridge.
INTERCEPT = 10.0
# A clip with more labels times sounds is left to the other starts.
MOST_CELLS = 4_000_000
ENVELOPE_CEPSTRA, FINE_GROUPS = 10, 6


class Sounds(NamedTuple):
    """The candidates for one clip's events, a row each, in order of onset.

    `spans` holds a sound's first frame and the frame after its last. `salience` is the log-odds that it
    has a label, before anything is learned.
    """

    spans: np.ndarray
    salience: np.ndarray
    features: np.ndarray


def span_features(decibels: np.ndarray, spans: np.ndarray, loudness: np.ndarray) -> np.ndarray:
    """For each span: its spectral envelope, fine structure, rate of change and length.

    Frames count by their `loudness`, shape (frames,), so that a pause inside a sound does not.
    """
    envelopes = dct(decibels, norm="ortho")[:, 1:ENVELOPE_CEPSTRA]
    cepstra = dct(rise_over_floor(decibels).clip(0), norm="ortho")
    level, coarse, fine = np.split(cepstra, [1, min(ENVELOPE_CEPSTRA, cepstra.shape[1] // 2)], axis=1)
    groups = np.array_split(fine**2, min(FINE_GROUPS, fine.shape[1]), axis=1)
    ripples = np.column_stack([group.mean(axis=1) for group in groups])
    changes = np.column_stack(
        [abs(np.diff(c, axis=0, append=c[-1:])).mean(axis=1) for c in (level, coarse, fine)]
    )

    def describe(frames: slice) -> np.ndarray:
        weights = loudness[frames].clip(1e-6) / loudness[frames].clip(1e-6).sum()
        height = weights @ level[frames, 0] + 1
        shape = [
            np.log(len(weights)),
            (loudness[frames] > 0).mean(),
            np.log(height),
            level[frames].std() / height,
        ]
        texture = np.log([*(weights @ ripples[frames] + 1e-3), *(changes[frames].mean(axis=0) + 0.1)])
        return np.concatenate(
            [weights @ envelopes[frames], weights @ coarse[frames] / height, texture, shape]
        )

    rows = [describe(slice(start, end)) for start, end in spans.tolist()]
    return np.reshape(rows, (len(spans), len(describe(slice(0, 1)))))


def matched_alignments(
    clips: Sequence[OrderedClip], sounds: Sequence[Sounds], class_count: int, most_together: int = 1
) -> dict[int, Events]:
    """By index, the events of each clip that has sounds enough. Up to `most_together` labels share one."""
    matchings = {
        index: matching
        for index, (clip, own) in enumerate(zip(clips, sounds, strict=True))
        if len(clip.labels) * len(own.spans) <= MOST_CELLS
        and (matching := _Matching(clip.labels, own.salience, most_together)).is_possible
    }
    if not any(len(clips[index].labels) for index in matchings):
        return {}
    classifier = _Classifier(np.concatenate([sounds[index].features for index in matchings]), class_count)
    cuts = np.cumsum([len(sounds[index].spans) for index in matchings])[:-1]
    for _ in range(ROUNDS):
        odds = dict(zip(matchings, np.split(classifier.log_odds(), cuts), strict=True))
        posteriors = {index: matching.posteriors(odds[index]) for index, matching in matchings.items()}
        targets = [own.T @ np.eye(class_count)[clips[index].labels] for index, own in posteriors.items()]
        classifier.learn(np.concatenate(targets))
    # Medians keep the labels' order, which each label's likeliest sound need not.
    medians = {index: (own.cumsum(axis=1) < 0.5).sum(axis=1) for index, own in posteriors.items()}
    return {index: clips[index].events(sounds[index].spans[chosen]) for index, chosen in medians.items()}


class _Classifier:
    """Ridge logistic regression for each class, by Newton steps with a fixed Hessian (Böhning, 1992)."""

    def __init__(self, features: np.ndarray, class_count: int) -> None:
        standard = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
        self.inputs = np.column_stack([standard, np.full(len(features), INTERCEPT)])
        width = self.inputs.shape[1]
        self.inverse_hessian = np.linalg.inv(self.inputs.T @ self.inputs / 4 + RIDGE * np.eye(width))
        self.weights = np.zeros((width, class_count))

    def log_odds(self) -> np.ndarray:
        return self.inputs @ self.weights

    def learn(self, targets: np.ndarray) -> None:
        for _ in range(NEWTON_STEPS):
            gradient = self.inputs.T @ (targets - expit(self.log_odds())) - RIDGE * self.weights
            self.weights += self.inverse_hessian @ gradient


class _Matching:
    """All the ways to give one clip's labels to its sounds, in order."""

    def __init__(self, labels: np.ndarray, salience: np.ndarray, most_together: int) -> None:
        self.labels, self.salience = labels, salience
        self.groups, self.reversed_groups = (
            _groups(own.tolist(), most_together) for own in (labels, labels[::-1])
        )
        totals = _forward(np.zeros((len(labels), len(salience))), salience, self.groups)
        self.is_possible = bool(np.isfinite(totals[-1, -1]))

    def posteriors(self, odds: np.ndarray) -> np.ndarray:
        """The chance that each label is each sound, from log-odds of shape (sounds, classes)."""
        scores = odds.T[self.labels]
        before = _forward(scores, self.salience, self.groups)
        after = _forward(scores[::-1, ::-1], self.salience[::-1], self.reversed_groups)[::-1, ::-1]
        posteriors = np.zeros(scores.shape)
        for first, end in self.groups:
            here = self.salience + scores[first:end].sum(axis=0)
            posteriors[first:end] += np.exp(before[first, :-1] + here + after[end, 1:] - before[-1, -1])
        return posteriors


def _groups(labels: list[int], most_together: int) -> list[tuple[int, int]]:
    """Each run of different labels that could be one sound: its first index, and the one after its last."""
    return [
        (first, end)
        for end in range(1, len(labels) + 1)
        for first in range(max(0, end - most_together), end)
        if len(set(labels[first:end])) == end - first
    ]


def _forward(scores: np.ndarray, salience: np.ndarray, groups: list[tuple[int, int]]) -> np.ndarray:
    """Entry (i, j) is the log-sum of the ways to give the first i labels to some of the first j sounds."""
    totals = np.full((len(scores) + 1, len(salience) + 1), -np.inf)
    totals[0] = 0
    for first, end in groups:
        here = totals[first, :-1] + salience + scores[first:end].sum(axis=0)
        totals[end, 1:] = np.logaddexp(totals[end, 1:], np.logaddexp.accumulate(here))
    return totals
