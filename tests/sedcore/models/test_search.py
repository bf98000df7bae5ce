"""The searches and the forward-backward pass, against enumeration of every possibility."""

import itertools
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedcore.labels.chain import chain_of
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.models.decoding.chains import IMPOSSIBLE, Link, best_chain, never_empty, start_scores
from sedcore.models.decoding.durations import LONGEST, fit_durations
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.onset_order import place_onsets
from sedcore.models.decoding.search import best_events
from sedcore.models.decoding.semi_markov import packed_scores
from sedcore.training.losses.alignment import chain_posteriors, tag_posteriors
from sedcore.training.recipes.load import load_recipe

FRAMES, COLUMNS = 6, 2
seeds = st.integers(0, 10**6)


def every_route(start=0):
    yield []
    for first in range(start, FRAMES):
        for end, column in itertools.product(range(first + 1, FRAMES + 1), range(COLUMNS)):
            yield from ([(first, end, column), *rest] for rest in every_route(end))


ROUTES = list(every_route())


def problem(seed, longest):
    rng = np.random.default_rng(seed)
    frames, lengths = rng.normal(0.3, 1, (FRAMES, COLUMNS)), rng.normal(size=(COLUMNS, longest))
    onsets, offsets = -rng.random((2, FRAMES))

    def score(route):
        return sum(
            frames[a:b, c].sum() + onsets[a] + offsets[b - 1] + lengths[c, min(b - a, longest) - 1]
            for a, b, c in route
        )

    return frames, onsets, offsets, lengths, score


@given(seeds, st.integers(1, 7))
def test_the_free_search_finds_the_best_events(seed, longest):
    frames, onsets, offsets, lengths, score = problem(seed, longest)
    routes = []
    for frames_before_numba in (np.inf, 0):
        with patch("sedcore.models.decoding.search.FRAMES_BEFORE_NUMBA", frames_before_numba):
            routes.append(route := best_events(frames, onsets, offsets, lengths))
    assert routes[0] == routes[1]
    assert route.score == pytest.approx(score(route.segments)) == max(map(score, ROUTES))


@given(
    seeds, st.integers(1, 7), st.lists(st.tuples(st.integers(0, 1), st.booleans()), min_size=1, max_size=6)
)
def test_the_chain_search_finds_the_best_placing(seed, longest, steps):
    frames, onsets, offsets, lengths, score = problem(seed, longest)
    columns, gaps = [column for column, _ in steps], [True] + [gap for _, gap in steps[1:]]
    links = []
    for column, gap in zip(columns, gaps, strict=True):
        links.append(Link.gap(FRAMES, [0] if gap else [0, IMPOSSIBLE]))
        links.append(Link.of(frames[:, column], never_empty(lengths[column]), onsets, offsets))
    links.append(Link.gap(FRAMES))
    allowed = [
        candidate
        for candidate in ROUTES
        if [column for *_, column in candidate] == columns
        and all(gaps[i] or candidate[i][0] == candidate[i - 1][1] for i in range(1, len(steps)))
    ]
    spans = best_chain(links)[1:-1].reshape(-1, 2).tolist()
    found = [(*span, column) for span, column in zip(spans, columns, strict=True)]
    assert found in allowed
    assert score(found) == pytest.approx(max(map(score, allowed)))
    for start, best in enumerate(start_scores(links)[1]):
        if scores := [score(route) for route in allowed if route[0][0] == start]:
            assert best == pytest.approx(max(scores))


@given(seeds, st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_onsets_keep_their_order_whatever_the_scores(seed, labels):
    rng = np.random.default_rng(seed)
    links = {c: Link.of(rng.normal(0, 3, 40), never_empty(rng.normal(size=8))) for c in range(3)}
    starts, ends = place_onsets(labels, links).T
    assert (np.diff(starts) >= 0).all() and (starts < ends).all() and starts[0] >= 0 and ends.max() <= 40


@pytest.mark.parametrize(
    "events",
    [
        [(0, 40, 0), (5, 12, 1), (20, 27, 1)],
        [(3, 9, 1), (3, 9, 0), (15, 21, 0), (30, 36, 0), (30, 36, 1)],
        [(2, 30, 0), (10, 38, 1), (33, 39, 0)],
    ],
)
def test_events_go_on_under_later_ones_and_start_together(events):
    frames = np.full((2, 40), -1.0)
    for start, end, label in events:
        frames[label, start:end] = 1
    links = {label: Link.of(frames[label], never_empty(np.zeros(1))) for label in range(2)}
    assert place_onsets([event[2] for event in events], links).tolist() == [list(e[:2]) for e in events]


@given(seeds, st.lists(st.integers(1, 2), max_size=3))
def test_posteriors_sum_over_every_path(seed, tokens):
    states = np.random.default_rng(seed).normal(size=(5, 2))
    expected = np.zeros((5, 3))
    for path in itertools.product(range(3), repeat=5):
        if [token for token, _ in itertools.groupby(path) if token] == tokens:
            expected[range(5), path] += np.exp(sum(states[t, s - 1] for t, s in enumerate(path) if s))
    found = chain_posteriors(
        torch.tensor(states)[None],
        torch.tensor([[*tokens, 0]]),
        torch.tensor([len(tokens)]),
        torch.tensor([5]),
    )
    np.testing.assert_allclose(found[0], (expected / expected.sum(1, keepdims=True))[:, 1:], atol=1e-5)


def test_every_tag_gets_frames_and_other_states_none():
    states = torch.tensor([[6.0, 2.0, -1e4]]).repeat(1, 50, 1)
    states[:, 30:, :2] -= 20
    likely = tag_posteriors(
        states, torch.tensor([[[True, True, False]]]), torch.ones(1, 50, dtype=torch.bool)
    )[0]
    assert likely[:30].sum(1) == pytest.approx(1, abs=0.01) and likely[30:].max() < 0.01
    assert likely[:, 1].sum() > 4 and likely[:, 2].sum() == 0


def test_a_boundary_sequence_becomes_a_chain_of_sets():
    chain = chain_of(ClipLabels(LabelKind.BOUNDARIES, tokens=("a_s", "b_s", "a_e", "b_e", "b_s", "b_e")))
    assert chain.steps == [{"a"}, {"a", "b"}, {"b"}, {"b"}]
    assert chain.events == [("a", 0, 1), ("b", 1, 2), ("b", 3, 3)] and chain.frames_needed == 5


def test_lengths_follow_each_class_and_a_rare_class_borrows():
    lengths = fit_durations([0] * 100 + [1] * 200, [10] * 100 + [500] * 200, 3)
    assert np.exp(lengths).sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert lengths[:2].argmax(axis=1).tolist() == [9, LONGEST - 1]
    assert min(lengths[2, 9], lengths[2, -1]) > lengths[2, 30] + 3


@pytest.mark.parametrize(("log_odds", "events"), [(0, 0), (3, 1)])
def test_the_frame_bonus_alone_makes_no_event_of_a_long_hum(log_odds, events):
    scores = FrameScores.of(packed_scores(torch.tensor([0.0, log_odds, -9, -4, -4]).repeat(150, 1)).numpy())
    evidence = Evidence(scores, fit_durations([0] * 100, [20] * 100, 1), load_recipe("auto").decoder)
    assert len(evidence.one_at_a_time().segments) == 1
    assert len(decode_events(evidence).spans) == events
