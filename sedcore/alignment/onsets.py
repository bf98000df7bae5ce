"""Struck sounds: each starts where the spectrum leaps, and fades with no clear end."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from sedcore.alignment.clips import OrderedClip, rise_over_floor
from sedcore.alignment.matching import Sounds
from sedcore.features.activity import cluster_energy

SMOOTHED_BANDS, BAND_GROUPS = 5, 16
# The next few frames are compared with the loudest of those just before.
NEXT_FRAMES, PAST_FRAMES, LAG_FRAMES = 3, 5, 2
# Two onsets are at least this share of a sound's length apart.
LEAST_DISTANCE = 0.4
SOUNDS_PER_LABEL, SPARE_SOUNDS = 1.5, 2
SALIENCE_WEIGHT = 2.0


def struck_sounds(clips: Sequence[OrderedClip]) -> list[Sounds]:
    """The strongest peaks of spectral flux. All get one length: a typical clip's loud time for each label."""
    shares = [
        (cluster_energy(clip.decibels) > 0).sum() / len(clip.labels) for clip in clips if len(clip.labels)
    ]
    return [_sounds(clip, max(1, round(np.median(shares)))) for clip in clips]


def _sounds(clip: OrderedClip, length: int) -> Sounds:
    flux = _band_groups(_spectral_flux(clip.decibels))
    strength = np.log(np.sqrt((flux**2).mean(axis=1)) + 0.1)
    peaks = (
        find_peaks(np.pad(strength, 1, constant_values=-np.inf), distance=max(1, LEAST_DISTANCE * length))[0]
        - 1
    )
    count = round(SOUNDS_PER_LABEL * len(clip.labels)) + SPARE_SOUNDS
    starts = np.sort(peaks[np.argsort(-strength[peaks])[:count]])
    level = _band_groups(rise_over_floor(clip.decibels))
    after = uniform_filter1d(level, length // 2 + 1, axis=0, origin=-(length // 4))[starts]
    before = level[(starts - PAST_FRAMES).clip(0)]
    return Sounds(
        spans=np.column_stack([starts, (starts + length).clip(max=len(level))]),
        salience=SALIENCE_WEIGHT * (strength[starts] - np.median(strength[starts])),
        features=np.hstack([np.sqrt(flux[starts]), after, after - before]),
    )


def _spectral_flux(decibels: np.ndarray) -> np.ndarray:
    """Each band's rise over its running maximum."""
    smooth = uniform_filter1d(decibels, SMOOTHED_BANDS, axis=1)
    past = maximum_filter1d(smooth, PAST_FRAMES, axis=0, origin=PAST_FRAMES // 2)
    past = np.pad(past, [(LAG_FRAMES, 0), (0, 0)], mode="edge")[:-LAG_FRAMES]
    return (uniform_filter1d(smooth, NEXT_FRAMES, axis=0, origin=-(NEXT_FRAMES // 2)) - past).clip(0)


def _band_groups(values: np.ndarray) -> np.ndarray:
    groups = np.array_split(values, min(BAND_GROUPS, values.shape[1]), axis=1)
    return np.column_stack([group.mean(axis=1) for group in groups])
