import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedcore.base.clock import Clock
from sedcore.models.decoding.clustering import (
    ClusterDecoder,
    assign_to_spikes,
    foreground_frames,
    greedy_spikes,
)
from sedcore.models.decoding.settings import ClusterSettings
from sedcore.models.decoding.spans import Spike
from sedcore.models.networks.base import FrameOutput

PEARSON, EUCLIDEAN = (ClusterSettings(kind="cluster", distance=name) for name in ("pearson", "euclidean"))


def scene_and_events(event_frames):
    rng = np.random.default_rng(0)
    frames = rng.normal(size=16) + 0.02 * rng.normal(size=(100, 16))
    frames[:event_frames] = rng.normal(size=16) + 0.3 * rng.normal(size=(event_frames, 16))
    return frames, np.arange(100) < event_frames


@pytest.mark.parametrize("settings", [PEARSON, EUCLIDEAN])
@pytest.mark.parametrize("event_frames", [20, 80])
def test_the_more_compact_cluster_is_background_whatever_its_size(settings, event_frames):
    frames, expected = scene_and_events(event_frames)
    assert (foreground_frames(frames, settings) == expected).all()


def test_pearson_ignores_an_outlier_in_scale_and_euclidean_does_not():
    frames, expected = scene_and_events(30)
    frames[5] *= 100
    assert (foreground_frames(frames, PEARSON) == expected).all()
    assert (foreground_frames(frames, EUCLIDEAN) != expected).any()


def test_greedy_spikes_merge_repeats_unless_a_blank_parts_them():
    blank, weak, strong, other = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.05, 0.9, 0.05], [0.1, 0.2, 0.7]
    spikes = greedy_spikes(np.array([blank, weak, strong, blank, weak, other]))
    assert spikes == [Spike(2, 0, 0.9), Spike(4, 0, 0.6), Spike(5, 1, 0.7)]


@given(st.lists(st.booleans(), min_size=40, max_size=40), st.sets(st.integers(0, 39), min_size=1))
def test_each_foreground_frame_goes_to_the_nearest_spike(foreground, places):
    places = sorted(places)
    spans = assign_to_spikes(np.array(foreground), [Spike(at, label, 1) for label, at in enumerate(places)])
    found = {frame: span.label for span in spans for frame in range(span.start, span.end)}
    assert found == {t: np.argmin([abs(t - at) for at in places]) for t in range(40) if foreground[t]}


def test_no_spikes_or_constant_frames_give_no_events():
    logits = torch.zeros(2, 100, 3)
    logits[..., 0] = 5
    logits[1, 10, 1] = 9
    bottleneck = torch.stack([torch.tensor(scene_and_events(20)[0]), torch.ones(100, 16)])
    decoded = ClusterDecoder(PEARSON, 2, Clock(16_000, 512), {}).decode(FrameOutput(logits, bottleneck))
    assert [found.spans for found in decoded] == [[], []]
