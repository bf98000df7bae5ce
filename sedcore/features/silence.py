"""Stretches in which a recorder took no sound, which would otherwise pass for the noise floor."""

import numpy as np

from sedcore.features.activity import band_floor

# Digital silence and 16-bit dither stay under this RMS.
DEAD_RMS = 1.2 / 2**15
# Nearly all the rest must stand this many times higher. A quiet recording has every level in between.
LEAST_STEP, QUIET_QUANTILE = 8, 0.005
# Events in silence are short. Only a run of sound this long, in rows, has a background of its own.
LEAST_LIVE_ROWS = 150


def silence_filled(rows: np.ndarray, samples: np.ndarray, hop: int, window: int) -> np.ndarray:
    """Feature `rows`, one for each `hop` of `samples`, with the real noise floor in place of dead ones."""
    whole = samples[: len(samples) // hop * hop].reshape(-1, hop)
    power = np.einsum("ij,ij->i", whole, whole) / hop
    is_dead = power < DEAD_RMS**2
    if not is_dead.any():
        return rows
    # A row whose window reaches into silence is too quiet as well.
    reach = -(-window // (2 * hop))
    is_dead = np.convolve(np.pad(is_dead, (0, len(rows) - len(is_dead)), "edge"), np.ones(2 * reach + 1))
    is_dead = is_dead[reach:-reach] > 0
    if np.diff(np.flatnonzero(np.pad(is_dead, 1, constant_values=True))).max() <= LEAST_LIVE_ROWS:
        return rows
    live = np.flatnonzero(~is_dead[: len(power)])
    if np.quantile(power[live], QUIET_QUANTILE) < (LEAST_STEP * DEAD_RMS) ** 2:
        return rows
    filled = rows.copy()
    filled[is_dead] = band_floor(rows[live])
    return filled
