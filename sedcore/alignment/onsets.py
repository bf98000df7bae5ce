"""A first guess for struck sounds: events start where the spectrum leaps, and several may start at once."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sedcore.alignment.clips import Events, OrderedClip
from sedcore.models.decoding.chains import Link, never_empty
from sedcore.models.decoding.durations import TYPICAL, fit_durations
from sedcore.models.decoding.onset_order import place_onsets
from sedcore.models.decoding.stretches import stretches

SMOOTHED_BANDS = 5
# The next few frames are compared with the loudest of those just before.
NEXT_FRAMES, PAST_FRAMES, LAG_FRAMES = 3, 5, 2
ONSET_WEIGHT = 5.0
LENGTHS = never_empty(fit_durations([0] * 100, [TYPICAL] * 100, 1, blur=0.3)[0])


def onset_strength(decibels: np.ndarray) -> np.ndarray:
    """Spectral flux against a running maximum, on a logarithmic scale that starts at zero."""
    smooth = uniform_filter1d(decibels, SMOOTHED_BANDS, axis=1)
    past = maximum_filter1d(smooth, PAST_FRAMES, axis=0, origin=PAST_FRAMES // 2)
    past = np.pad(past, [(LAG_FRAMES, 0), (0, 0)], mode="edge")[:-LAG_FRAMES]
    flux = (
        (uniform_filter1d(smooth, NEXT_FRAMES, axis=0, origin=-(NEXT_FRAMES // 2)) - past)
        .clip(0)
        .mean(axis=1)
    )
    return np.log1p(flux / (flux.mean() + 1e-6))


def onset_alignment(clip: OrderedClip) -> Events:
    strength, labels = ONSET_WEIGHT * onset_strength(clip.decibels), clip.labels.tolist()
    spans = []
    for steps, frames in stretches((strength - 2 * strength.mean())[:, None], [0] * len(labels)):
        link = Link.of(np.zeros_like(strength[frames]), LENGTHS, strength[frames])
        spans.append(frames.start + place_onsets(labels[steps], dict.fromkeys(labels, link)))
    return clip.events(np.concatenate(spans))
