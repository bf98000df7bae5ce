"""Sounds as peaks of energy: a clip with n labels has its events among its most prominent ones.

No band or time scale suits all sounds, so each clip takes the one in which just n peaks stand out.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, peak_widths

from sedcore.alignment.clips import QUIET_QUANTILE, OrderedClip, rise_over_floor
from sedcore.alignment.matching import Sounds, span_features

# The spectrum in sixteenths: the lowest alone, then half-overlapping ranges of each width.
PARTS = 16
RANGES = [
    (0, 1),
    *((a, a + width) for width in (2, 4, 8, 16) for a in range(0, PARTS - width + 1, width // 2)),
]
# Standard deviations, in frames.
SMOOTHINGS = (1.0, 2.0, 4.0)
# A class tends to show in the same band in every clip, so its other clips count this much more.
CLASS_WEIGHT = 3.0
# An event reaches down this share of its peak's height.
DEPTH = 0.6
# Peaks past the nth are candidates too, if they have this share of its prominence.
SOUNDS_PER_LABEL, SPARE_SOUNDS, LEAST_PROMINENCE = 1.25, 2, 0.3
SALIENCE_WEIGHT = 3.0


def peak_sounds(clips: Sequence[OrderedClip], class_count: int) -> tuple[list[Sounds], np.ndarray]:
    """Each clip's peaks, and its margin: how far the first n stand over the rest, as a log-ratio."""
    margins = np.zeros((len(clips), len(RANGES) * len(SMOOTHINGS)))
    shares = np.zeros((len(clips), class_count))
    for index, (decibels, labels) in enumerate(clips):
        if len(labels):
            margins[index] = [_margin(curve, len(labels)) for curve in _level_curves(decibels)]
            shares[index] = np.bincount(labels, minlength=class_count) / len(labels)
    by_class = shares.T @ margins / shares.sum(axis=0).clip(1e-9)[:, None]
    # A clip with no labels takes the curve that suits most others.
    chosen = (margins + CLASS_WEIGHT * shares @ by_class + 1e-6 * margins.mean(axis=0)).argmax(axis=1)
    sounds = [
        _sounds(clip, _level_curves(clip.decibels)[best]) for clip, best in zip(clips, chosen, strict=True)
    ]
    return sounds, margins[np.arange(len(clips)), chosen]


def _level_curves(decibels: np.ndarray) -> np.ndarray:
    """The level of each range at each smoothing, with a quiet frame at both ends to let it peak there."""
    power, bands = 10 ** (rise_over_floor(decibels) / 10), decibels.shape[1]
    ranges = [power[:, a * bands // PARTS : -(-b * bands // PARTS)].mean(axis=1) for a, b in RANGES]
    levels = 10 * np.log10(ranges, dtype=float)
    curves = np.concatenate([gaussian_filter1d(levels, sigma) for sigma in SMOOTHINGS])
    return np.pad(curves, [(0, 0), (1, 1)], mode="minimum")


def _margin(curve: np.ndarray, count: int) -> float:
    near = 1 + count // 8
    prominences = np.pad(np.sort(find_peaks(curve, prominence=0)[1]["prominences"])[::-1], (0, count + near))
    taken, left = prominences[count - near : count].mean(), prominences[count : count + near].mean()
    return float(np.log((taken + 1) / (left + 1)))


def _sounds(clip: OrderedClip, curve: np.ndarray) -> Sounds:
    peaks, found = find_peaks(curve, prominence=0)
    prominences, count = found["prominences"], len(clip.labels)
    ranked = np.argsort(-prominences)[: round(SOUNDS_PER_LABEL * count) + SPARE_SOUNDS]
    nth = prominences[ranked[: max(1, count)]].min(initial=np.inf)
    kept = np.sort(ranked[prominences[ranked] >= LEAST_PROMINENCE * nth])
    spans = _peak_spans(curve, peaks[kept])
    features = span_features(clip.decibels, spans, curve[1:-1] - curve.min())
    return Sounds(spans, SALIENCE_WEIGHT * np.log((prominences[kept] + 1) / (nth + 1)), features)


def _peak_spans(curve: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    frames = len(curve) - 2
    valleys = np.array([a + curve[a:b].argmin() for a, b in pairwise([0, *peaks, len(curve)])])
    bases = np.minimum(curve[valleys[:-1]], curve[valleys[1:]]).clip(np.quantile(curve, QUIET_QUANTILE))
    heights = (curve[peaks] - bases).clip(1e-3)
    _, _, lefts, rights = peak_widths(curve, peaks, DEPTH, (heights, valleys[:-1], valleys[1:]))
    starts = np.round(lefts - 0.5).clip(0, frames - 1)
    return np.column_stack([starts, np.round(rights - 0.5).clip(starts + 1, frames)]).astype(int)
