"""A first guess from energy alone: a clip with n labels has its events at its n most prominent peaks.

No band or time scale suits all sounds, so each clip takes the one in which just n peaks stand out.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, peak_widths

from sedcore.alignment.clips import QUIET_QUANTILE, Events, OrderedClip, rise_over_floor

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


def peak_alignments(clips: Sequence[OrderedClip], class_count: int) -> tuple[list[Events], np.ndarray]:
    """Each clip's events, and its margin: how far the peaks taken stand over those left, as a log-ratio."""
    margins = np.zeros((len(clips), len(RANGES) * len(SMOOTHINGS)))
    shares = np.zeros((len(clips), class_count))
    for index, (decibels, labels) in enumerate(clips):
        if len(labels):
            margins[index] = [_margin(curve, len(labels)) for curve in _level_curves(decibels)]
            shares[index] = np.bincount(labels, minlength=class_count) / len(labels)
    by_class = shares.T @ margins / shares.sum(axis=0).clip(1e-9)[:, None]
    chosen = (margins + CLASS_WEIGHT * shares @ by_class).argmax(axis=1)
    alignments = [
        clip.events(_peak_spans(_level_curves(clip.decibels)[best], len(clip.labels)))
        for clip, best in zip(clips, chosen, strict=True)
    ]
    return alignments, margins[np.arange(len(clips)), chosen]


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


def _peak_spans(curve: np.ndarray, count: int) -> np.ndarray:
    frames, (peaks, found) = len(curve) - 2, find_peaks(curve, prominence=0)
    if not 0 < count <= len(peaks):
        return np.array(list(pairwise(np.linspace(0, frames, count + 1).astype(int))))
    peaks = np.sort(peaks[np.argsort(-found["prominences"])[:count]])
    valleys = np.array([a + curve[a:b].argmin() for a, b in pairwise([0, *peaks, len(curve)])])
    bases = np.minimum(curve[valleys[:-1]], curve[valleys[1:]]).clip(np.quantile(curve, QUIET_QUANTILE))
    heights = (curve[peaks] - bases).clip(1e-3)
    _, _, lefts, rights = peak_widths(curve, peaks, DEPTH, (heights, valleys[:-1], valleys[1:]))
    starts = np.round(lefts - 0.5).clip(0, frames - 1)
    return np.column_stack([starts, np.round(rights - 0.5).clip(starts + 1, frames)])
