"""Matching labels to sounds that were found without them."""

from itertools import combinations_with_replacement

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sedcore.alignment.agreement import agreement
from sedcore.alignment.clips import OrderedClip
from sedcore.alignment.matching import _Matching
from sedcore.alignment.starts import Starts

BANDS, CLASSES = 32, 3


@given(
    st.lists(st.integers(0, CLASSES - 1), max_size=4),
    st.integers(0, 5),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_posteriors_are_those_of_listing_every_matching(labels, sounds, most_together, seed):
    rng = np.random.default_rng(seed)
    odds, salience = rng.normal(size=(sounds, CLASSES)), rng.normal(size=sounds)
    expected, total = np.zeros((len(labels), sounds)), 0.0
    for places in combinations_with_replacement(range(sounds), len(labels)):
        pairs = set(zip(places, labels, strict=True))
        if len(pairs) == len(labels) and all(places.count(place) <= most_together for place in places):
            weight = np.exp(sum(odds[pair] for pair in pairs) + sum(salience[place] for place in set(places)))
            expected[range(len(labels)), places] += weight
            total += weight
    matching = _Matching(np.array(labels, int), salience, most_together)
    assert matching.is_possible == (total > 0)
    if total:
        np.testing.assert_allclose(matching.posteriors(odds), expected / total, atol=1e-9)


def aligned(start, clips, truth):
    found = Starts(clips, CLASSES).align(start)
    assert len(found) == len(clips)
    return [(events, truth[index]) for index, events in found.items()]


def test_strokes_that_come_together_share_an_onset():
    rng, clips, truth = np.random.default_rng(0), [], []
    for _ in range(12):
        decibels, events = rng.normal(0, 1, (500, BANDS)), []
        for start in range(20, 460, 40):
            for label in rng.permutation(CLASSES)[: rng.integers(1, 3)]:
                decibels[start : start + 30, 10 * label : 10 * label + 10] += np.linspace(40, 0, 30)[:, None]
                events.append((start, start + 30, label))
        truth.append(np.array(events))
        clips.append(OrderedClip(decibels.astype(np.float32), truth[-1][:, 2]))
    errors = np.concatenate([ours[:, 0] - theirs[:, 0] for ours, theirs in aligned("onsets", clips, truth)])
    assert np.mean(abs(errors) <= 2) > 0.95


def test_calls_with_pauses_inside_are_told_from_as_many_that_have_no_label():
    rng, clips, truth = np.random.default_rng(0), [], []
    for _ in range(20):
        decibels, events = rng.normal(0, 2, (700, BANDS)), []
        for start in range(30, 670, 80):
            label = rng.integers(CLASSES) if rng.random() < 0.5 else CLASSES
            for pulse in range(start, start + 30, 12):
                decibels[pulse : pulse + 6, 8 * label : 8 * label + 8] += 25
            events += [(start, start + 30, label)] if label < CLASSES else []
        truth.append(np.array(events, int).reshape(-1, 3))
        clips.append(OrderedClip(decibels.astype(np.float32), truth[-1][:, 2]))
    assert agreement(aligned("bouts", clips, truth), exactly=True) > 0.95
