"""Sounds that stand clear of the noise, each perhaps with short pauses inside, as a frog's croaking has."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from sedcore.alignment.clips import OrderedClip
from sedcore.alignment.matching import Sounds, span_features

# A band's noise is measured by two low quantiles, which lie between the sounds of even a busy clip.
NOISE_QUANTILES, NOISE_SPREADS = (0.1, 0.3), 5.0
SMOOTHED_BANDS = 3
# A frame sounds if it has this share of the loudness of the clip's loud frames.
LEAST_LOUDNESS = 0.25
# In frames. The longest is taken that leaves nearly every clip a bout for each of its labels.
PAUSES, LEAST_SERVED_SHARE = (12, 6, 3, 1), 0.9
# A bout with under this share of the weakest label's loudness is no candidate.
LEAST_MASS_SHARE = 0.1


def bouts(clips: Sequence[OrderedClip]) -> list[Sounds]:
    """Each clip's runs of loud frames, joined across pauses of one longest length for the whole corpus."""
    curves = [_loudness(clip.decibels) for clip in clips]
    labelled = [
        (curve, len(clip.labels)) for curve, clip in zip(curves, clips, strict=True) if len(clip.labels)
    ]
    for pause in PAUSES:
        if (
            np.mean([len(_spans(curve, count, pause)[0]) >= count for curve, count in labelled])
            >= LEAST_SERVED_SHARE
        ):
            break
    sounds = []
    for clip, curve in zip(clips, curves, strict=True):
        spans, salience = _spans(curve, len(clip.labels), pause)
        sounds.append(Sounds(spans, salience, span_features(clip.decibels, spans, curve)))
    return sounds


def _loudness(decibels: np.ndarray) -> np.ndarray:
    """Above zero in the frames that sound, and about one in the loud ones."""
    smooth = uniform_filter1d(decibels, SMOOTHED_BANDS, axis=1)
    low, high = np.quantile(smooth, NOISE_QUANTILES, axis=0)
    curve = np.sqrt((smooth - high - NOISE_SPREADS * (high - low)).clip(0).mean(axis=1))
    loud = np.median(curve[curve >= np.quantile(curve, 0.99) / 2])
    return (curve / max(loud, 1e-6) - LEAST_LOUDNESS).clip(0)


def _spans(loudness: np.ndarray, label_count: int, pause: int) -> tuple[np.ndarray, np.ndarray]:
    """The bouts, and the salience of each. Only a faint one loses any: unlabelled sounds are loud too."""
    frames = np.flatnonzero(loudness)
    if not len(frames):
        return np.zeros((0, 2), int), np.zeros(0)
    lasts = np.flatnonzero(np.diff(frames) > pause)
    spans = np.column_stack([frames[[0, *(lasts + 1)]], frames[[*lasts, -1]] + 1])
    mass = np.add.reduceat(loudness, spans[:, 0])
    kept = mass >= LEAST_MASS_SHARE * np.sort(mass)[-max(1, label_count) :][0]
    return spans[kept], np.log(mass[kept] / np.median(mass[kept])).clip(max=0)
