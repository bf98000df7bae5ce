"""What energy alone says about where a clip's events are."""

import numpy as np

FLOOR_QUANTILE = 0.3
FLOOR_FRAMES = 64
DYNAMIC_RANGE_DB = 70.0
# A band must rise this far above its floor to count, since noise does less all the time.
NOISE_MARGIN_DB = 4.0
# Compresses the rise, so that a faint event counts, but less than a logarithm, so that an echo does not.
RISE_EXPONENT = 0.5


def band_floor(
    decibels: np.ndarray, quantile: float = FLOOR_QUANTILE, frames: int = FLOOR_FRAMES
) -> np.ndarray:
    """Each band's noise floor: a `quantile` of about so many `frames` of `decibels`, (frames, bands)."""
    sample = np.sort(decibels[:: max(1, len(decibels) // frames)].astype(np.float32), axis=0)
    return sample[int(len(sample) * quantile)]


def _rise(decibels: np.ndarray) -> np.ndarray:
    decibels = decibels.astype(np.float32)
    floor = np.maximum(band_floor(decibels), decibels.max() - DYNAMIC_RANGE_DB)
    return np.maximum(decibels - floor - NOISE_MARGIN_DB, 0).mean(axis=1) ** RISE_EXPONENT


def cluster_energy(decibels: np.ndarray, stride: int = 1, floor_rows: int | None = None) -> np.ndarray:
    """Two-means on each frame's rise above the floor, for one frame in `stride`.

    The floor is the clip's, or that of each run of about `floor_rows`. The result is -1 at the quiet
    cluster's centre, 0 halfway, and 1 at the loud one's.
    """
    pieces = np.array_split(decibels, max(1, len(decibels) // (floor_rows or len(decibels))))
    rise = np.concatenate(list(map(_rise, pieces)))
    window = np.lib.stride_tricks.sliding_window_view(np.pad(rise, stride // 2, mode="edge"), stride | 1)
    energy = window[::stride].mean(axis=1, dtype=np.float64)
    if np.ptp(energy) < 1e-3:
        return np.zeros(len(energy), np.float32)
    # In one dimension the best two-means is found exactly, by trying every cut.
    sums, below = np.sort(energy).cumsum(), np.arange(1, len(energy))
    quiet, loud = sums[:-1] / below, (sums[-1] - sums[:-1]) / below[::-1]
    cut = np.argmax(below * below[::-1] * (loud - quiet) ** 2)
    return (2 * (energy - quiet[cut]) / (loud[cut] - quiet[cut]) - 1).astype(np.float32)
