"""CTC spikes say what, and two clusters of frames say when (Hou, Kong, Li and Plumbley, ICASSP 2019)."""

import threading
import warnings
from collections.abc import Sequence

import numpy as np
import sklearn
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController
from torch import Tensor

from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.settings import ClusterSettings
from sedcore.models.decoding.spans import Decoded, Span, Spike, runs
from sedcore.models.networks.base import FrameOutput

THREAD_POOLS = ThreadpoolController()
# Its limits and the warning filters belong to the whole process.
DECODING = threading.Lock()


def greedy_spikes(probabilities: np.ndarray) -> list[Spike]:
    """The best path's tokens, each at its peak. `probabilities` is (frames, 1 + classes), blank first."""
    spikes = []
    for start, end, output in runs(probabilities.argmax(axis=1)):
        if output:
            frame = start + int(probabilities[start:end, output].argmax())
            spikes.append(Spike(frame, output - 1, float(probabilities[frame, output])))
    return spikes


def _first_centres(points: np.ndarray, steps: int) -> np.ndarray:
    """The means on each side of the main axis: as good a start as k-means++, and far cheaper."""
    mean = points.mean(axis=0)
    centred = points - mean
    along = centred @ centred[np.abs(centred @ mean).argmax()]
    for _ in range(steps):
        along = centred @ (np.sign(along) @ centred)
    sides = np.stack([along > 0, along <= 0]).astype(points.dtype)
    return sides @ points / np.maximum(sides.sum(axis=1, keepdims=True), 1)


def foreground_frames(bottleneck: np.ndarray, settings: ClusterSettings) -> np.ndarray:
    """Which frames of `bottleneck`, shape (frames, width), are in the less compact of two clusters."""
    points = bottleneck
    if settings.distance == "pearson":
        # Between centred frames of unit length, squared distance is twice the Pearson distance.
        points = points - points.mean(axis=1, keepdims=True)
        points /= np.maximum(_lengths(points), 1e-12)[:, None]
    if len(points) < 2:
        return np.ones(len(points), dtype=bool)
    start = (
        {"init": _first_centres(points, settings.axis_steps)}
        if settings.restarts == 1
        else {"random_state": 0}
    )
    means = KMeans(2, n_init=settings.restarts, tol=0, copy_x=points is bottleneck, **start)
    cluster = means.fit_predict(points)
    sizes = np.bincount(cluster, minlength=2)
    if not sizes.all():
        return np.zeros(len(points), dtype=bool)
    weights = (cluster == np.arange(2)[:, None]) / sizes[:, None].astype(bottleneck.dtype)
    return cluster == np.argmax(weights @ _lengths(bottleneck - (weights @ bottleneck)[cluster]))


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def assign_to_spikes(foreground: np.ndarray, spikes: Sequence[Spike]) -> list[Span]:
    """Each run of foreground frames that share a nearest spike is one event."""
    frames = np.array([spike.frame for spike in spikes])
    nearest = np.searchsorted((frames[:-1] + frames[1:]) / 2, np.arange(len(foreground)))
    return [
        Span(start, end, spikes[index].label, spikes[index].probability)
        for start, end, index in runs(np.where(foreground, nearest, -1))
        if index >= 0
    ]


class ClusterDecoder(Decoder[ClusterSettings]):
    def frame_scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., 1:]

    def decode(self, output: FrameOutput) -> list[Decoded]:
        # One clip is too little work to share between threads, or to be worth checking again.
        with (
            DECODING,
            THREAD_POOLS.limit(limits=1),
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            probabilities = output.logits.softmax(-1).numpy()
            return list(map(self._decode_clip, probabilities, output.bottleneck.numpy(), strict=True))

    def _decode_clip(self, probabilities: np.ndarray, bottleneck: np.ndarray) -> Decoded:
        spikes = greedy_spikes(probabilities)
        spans = assign_to_spikes(foreground_frames(bottleneck, self.settings), spikes) if spikes else []
        return Decoded(spans, spikes)
