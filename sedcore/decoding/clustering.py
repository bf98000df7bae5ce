"""Hou et al.'s second stage: CTC spikes say what, and two clusters of frames say when."""

import warnings
from collections.abc import Sequence

import numpy as np
import sklearn
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from sedcore.decoding.spans import Decoded, Span, Spike, runs
from sedcore.networks.base import FrameOutput
from sedcore.recipes.schema import ClusterSettings

THREAD_POOLS = ThreadpoolController()


def greedy_spikes(probabilities: np.ndarray) -> list[Spike]:
    """The best path's tokens, each at its peak. `probabilities` is (frames, 1 + classes), blank first."""
    spikes = []
    for start, end, output in runs(probabilities.argmax(axis=1)):
        if output:
            frame = start + int(probabilities[start:end, output].argmax())
            spikes.append(Spike(frame, output - 1, float(probabilities[frame, output])))
    return spikes


def foreground_frames(
    bottleneck: np.ndarray, settings: ClusterSettings, rng: np.random.RandomState
) -> np.ndarray:
    """Which frames of `bottleneck`, shape (frames, width), are in the less compact of two clusters."""
    points = bottleneck
    if settings.distance == "pearson":
        # Between centred frames of unit length, squared distance is twice the Pearson distance.
        points = points - points.mean(axis=1, keepdims=True)
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    if len(points) < 2:
        return np.ones(len(points), dtype=bool)
    # Seeding a generator again is far quicker than making one.
    rng.seed(0)
    cluster = KMeans(2, n_init=settings.restarts, random_state=rng, copy_x=points is bottleneck).fit_predict(
        points
    )
    if cluster.min() == cluster.max():
        return np.zeros(len(points), dtype=bool)
    members = [bottleneck[cluster == index] for index in (0, 1)]
    spreads = [np.linalg.norm(frames - frames.mean(axis=0), axis=1).mean() for frames in members]
    return cluster == np.argmax(spreads)


def assign_to_spikes(foreground: np.ndarray, spikes: Sequence[Spike]) -> list[Span]:
    """Each run of foreground frames that share a nearest spike is one event."""
    frames = np.array([spike.frame for spike in spikes])
    nearest = np.searchsorted((frames[:-1] + frames[1:]) / 2, np.arange(len(foreground)))
    return [
        Span(start, end, spikes[index].label, spikes[index].probability)
        for start, end, index in runs(np.where(foreground, nearest, -1))
        if index >= 0
    ]


def decode_by_clustering(output: FrameOutput, settings: ClusterSettings) -> list[Decoded]:
    decoded, rng = [], np.random.RandomState()
    # One clip is too little work to share between threads, or to be worth checking again.
    with (
        THREAD_POOLS.limit(limits=1),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for scores, bottleneck in zip(
            output.logits.softmax(-1).numpy(), output.bottleneck.numpy(), strict=True
        ):
            spikes = greedy_spikes(scores)
            spans = assign_to_spikes(foreground_frames(bottleneck, settings, rng), spikes) if spikes else []
            decoded.append(Decoded(spans, spikes))
    return decoded
