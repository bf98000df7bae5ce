"""What the aligners read and write."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from sedcore.features.activity import DYNAMIC_RANGE_DB
from sedcore.models.decoding.spans import Decoded

# A row for each event, in order of onset: its first frame, the frame after its last, and its class.
type Events = np.ndarray

# Low enough to lie between the events of a clip that is mostly sound.
QUIET_QUANTILE = 0.2


class OrderedClip(NamedTuple):
    """`decibels` has shape (frames, bands), and `labels` the events' classes in order of onset."""

    decibels: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, stride: int, labels: list[int]) -> OrderedClip:
        """From a network's input, with a frame for each of its outputs."""
        decibels = np.maximum(features.astype(np.float32) - features.max(), -DYNAMIC_RANGE_DB)
        power = uniform_filter1d(10 ** (decibels / 10), stride | 1, axis=0)[::stride]
        return cls(10 * np.log10(power.clip(10 ** (-DYNAMIC_RANGE_DB / 10))), np.array(labels, int))

    def events(self, spans: np.ndarray) -> Events:
        """From each label's first frame and the frame after its last."""
        return np.column_stack([np.reshape(spans, (-1, 2)), self.labels]).astype(int)


def events_of(decoded: Decoded) -> Events:
    return np.array([span[:3] for span in decoded.spans], int).reshape(-1, 3)


def rise_over_floor(decibels: np.ndarray) -> np.ndarray:
    return decibels - np.quantile(decibels, QUIET_QUANTILE, axis=0)
