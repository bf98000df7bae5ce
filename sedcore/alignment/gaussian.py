"""A classical aligner: a hidden semi-Markov model of cepstra, learned by Viterbi training.

Each class passes through three states, with one Gaussian and a distribution of lengths each. Background is
a mixture, whose components take the silence, the noise and the sounds that nobody labelled.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.ndimage import gaussian_filter1d

from sedcore.alignment.clips import Events, OrderedClip
from sedcore.models.decoding.chains import Link, best_chain, never_empty
from sedcore.models.decoding.durations import fit_durations, fit_gaps
from sedcore.models.decoding.stretches import stretches

STATES = 3
CEPSTRA = 14
BACKGROUND_COMPONENTS, BACKGROUND_ROUNDS = 8, 4
# Each state borrows this many frames' worth from the same state of all classes.
BORROWED_FRAMES = 40
LEAST_VARIANCE = 0.01
# Under one, since neighbouring frames say the same.
FRAME_WEIGHT = 0.1
LENGTH_BLUR = 0.3


class Gaussians(NamedTuple):
    """With diagonal covariances. Both parts have shape (Gaussians, features)."""

    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, moments: np.ndarray) -> Gaussians:
        means, squares = np.split(moments[:, 1:] / moments[:, :1], 2, axis=1)
        return cls(means, (squares - means**2).clip(LEAST_VARIANCE))

    def log_densities(self, frames: np.ndarray) -> np.ndarray:
        """Shape (frames, Gaussians), up to a constant."""
        constants = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        return frames @ (self.means / self.variances).T - (frames**2 @ (1 / self.variances).T + constants) / 2


class Mixture(NamedTuple):
    gaussians: Gaussians
    log_weights: np.ndarray

    @classmethod
    def fitted(cls, frames: np.ndarray) -> Mixture:
        """The components start as slices by loudness."""
        members = frames[:, 0].argsort().argsort() * BACKGROUND_COMPONENTS // max(1, len(frames))
        for _ in range(BACKGROUND_ROUNDS):
            moments = _moments(frames, members, BACKGROUND_COMPONENTS) + _typical_frame(frames)
            mixture = cls(Gaussians.of(moments), np.log(moments[:, 0] / moments[:, 0].sum()))
            members = mixture.scores(frames).argmax(axis=1)
        return mixture

    def scores(self, frames: np.ndarray) -> np.ndarray:
        return self.gaussians.log_densities(frames) + self.log_weights


def viterbi_training(
    clips: Sequence[OrderedClip], start: Mapping[int, Events], class_count: int, rounds: int, smoothing: float
) -> list[Events]:
    """Every clip's events, after learning from the `start` that some of them have, by index.

    `smoothing` is the standard deviation, in frames, of the window over which cepstra are averaged.
    """
    features = _standardised([_cepstra(clip.decibels, smoothing) for clip in clips])
    edges = {index: _even_states(events) for index, events in start.items()}
    for _ in range(rounds):
        edges = _realigned(clips, features, edges, class_count)
    return [clip.events(edges[index][:, [0, -1]]) for index, clip in enumerate(clips)]


def _even_states(spans: np.ndarray) -> np.ndarray:
    """For each event, the frames at which its states start, then its end."""
    return np.linspace(spans[:, 0], spans[:, 1], STATES + 1, axis=1).round().astype(int)


def _cepstra(decibels: np.ndarray, smoothing: float) -> np.ndarray:
    cepstra = dct(decibels - decibels.mean(axis=0), norm="ortho")[:, :CEPSTRA]
    slopes = gaussian_filter1d(cepstra, max(1, 2 * smoothing), axis=0, order=1)
    return np.hstack([gaussian_filter1d(cepstra, smoothing, axis=0), slopes])


def _standardised(features: list[np.ndarray]) -> list[np.ndarray]:
    spread = np.concatenate(features).std(axis=0) + 1e-6
    return [own / spread for own in features]


def _moments(frames: np.ndarray, members: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` groups of frames: their number, their sum and the sum of their squares."""
    columns = np.vstack([np.ones(len(frames)), frames.T, frames.T**2])
    return np.column_stack([np.bincount(members, column, count) for column in columns]).astype(np.float32)


def _typical_frame(frames: np.ndarray) -> np.ndarray:
    """The moments of one standard frame, which keep an empty group defined."""
    return np.repeat(np.array([1, 0, 1], np.float32), [1, frames.shape[1], frames.shape[1]])


def _states(labels: np.ndarray) -> np.ndarray:
    return labels[:, None] * STATES + np.arange(STATES)


def _realigned(
    clips: Sequence[OrderedClip],
    features: Sequence[np.ndarray],
    edges: dict[int, np.ndarray],
    class_count: int,
) -> dict[int, np.ndarray]:
    count = class_count * STATES
    moments, between = {}, []
    for index, own in edges.items():
        members = np.full(len(features[index]), count)
        for state, start, end in zip(
            _states(clips[index].labels).flat, own[:, :-1].flat, own[:, 1:].flat, strict=True
        ):
            members[start:end] = state
        moments[index] = _moments(features[index], members, count + 1)[:count]
        between.append(features[index][members == count][::3])
    background = Mixture.fitted(np.concatenate(between))
    totals = np.sum(list(moments.values()), axis=0)
    pooled = totals.reshape(class_count, STATES, -1).sum(axis=0) + _typical_frame(features[0])
    totals += BORROWED_FRAMES * np.tile(pooled / pooled[:, :1], (class_count, 1))
    lengths = fit_durations(
        np.concatenate([_states(clips[index].labels).ravel() for index in edges]),
        np.concatenate([np.diff(own).ravel() for own in edges.values()]),
        count,
        blur=LENGTH_BLUR,
    )
    gaps = fit_gaps([clips[index].events(own[:, [0, -1]]) for index, own in edges.items()], class_count)
    realigned = {}
    for index, (clip, frames) in enumerate(zip(clips, features, strict=True)):
        # Without the clip's own frames, or its mistakes would confirm themselves.
        densities = Gaussians.of(totals - moments.get(index, 0)).log_densities(frames)
        scores = FRAME_WEIGHT * (densities - background.scores(frames).max(axis=1, keepdims=True))
        realigned[index] = _place(scores, clip.labels, lengths, gaps)
    return realigned


def _place(scores: np.ndarray, labels: np.ndarray, lengths: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    parts = stretches(scores.reshape(len(scores), -1, STATES).max(axis=2), labels.tolist())
    return np.concatenate(
        [
            frames.start + _place_exactly(scores[frames], labels[steps], lengths, gaps)
            for steps, frames in parts
        ]
    )


def _place_exactly(
    scores: np.ndarray, labels: np.ndarray, lengths: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    if len(labels) * STATES > len(scores):
        edges = np.linspace(0, len(scores), len(labels) + 1)
        return _even_states(np.column_stack([edges[:-1], edges[1:]]))
    links = {
        state: Link.of(scores[:, state], never_empty(lengths[state])) for state in np.unique(_states(labels))
    }
    any_gap = Link.gap(len(scores))
    chain = [any_gap]
    for label, states in zip(labels, _states(labels), strict=True):
        chain += [*(links[state] for state in states), any_gap._replace(lengths=gaps[label])]
    chain[-1] = any_gap
    return best_chain(chain)[1:-1].reshape(-1, STATES + 1)
