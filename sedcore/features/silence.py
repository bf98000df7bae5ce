"""Stretches in which a recorder took no sound, which would otherwise pass for the noise floor."""

import numpy as np

# Digital silence and 16-bit dither stay under this RMS.
DEAD_RMS = 2 / 2**15
# The real background must stand this many times higher, or the recording is just quiet.
LEAST_STEP = 4
# Events in silence are short. Only a run of sound this long, in rows, has a background of its own.
LEAST_LIVE_ROWS = 150
QUIET_SHARE = 0.2


def silence_filled(rows: np.ndarray, samples: np.ndarray, hop: int, window: int) -> np.ndarray:
    """Feature `rows`, one for each `hop` of `samples`, with the quietest real ones in place of dead ones."""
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
    quiet = np.sort(live[np.argsort(rows[live].mean(axis=1))[: round(QUIET_SHARE * len(live))]])
    if np.median(power[quiet]) < (LEAST_STEP * DEAD_RMS) ** 2:
        return rows
    filled = rows.copy()
    filled[is_dead] = rows[np.resize(quiet, is_dead.sum())]
    return filled
