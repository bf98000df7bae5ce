"""Digital silence: stretches in which a recorder took no sound, which would pass for the noise floor."""

import numpy as np
from pydantic import Field, PositiveInt

from sedcore.base.settings import Settings
from sedcore.features.activity import FLOOR_FRAMES, FLOOR_QUANTILE, band_floor


class SilenceSettings(Settings):
    silence_rms: float = Field(1.2 / 2**15, ge=0, description="Zeros and 16-bit dither stay under this")
    # A quiet recording has every level in between, and is left as it is.
    silence_step: float = Field(8, ge=1, description="The rest must stand this many times higher")
    silence_exceptions: float = Field(0.005, ge=0, le=1, description="The share of the rest that need not")
    # Events in silence are short, and have no background of their own.
    silence_live_frames: PositiveInt = Field(150, description="Some run of sound must be longer than this")
    silence_fill_quantile: float = Field(FLOOR_QUANTILE, ge=0, lt=1, description="Of each band's levels")
    silence_fill_frames: PositiveInt = Field(FLOOR_FRAMES, description="Sampled for that quantile")


def silence_filled(
    rows: np.ndarray, samples: np.ndarray, hop: int, window: int, settings: SilenceSettings
) -> np.ndarray:
    """Feature `rows`, one for each `hop` of `samples`, with the real noise floor in place of silent ones."""
    whole = samples[: len(samples) // hop * hop].reshape(-1, hop)
    power = np.einsum("ij,ij->i", whole, whole) / hop
    is_dead = power < settings.silence_rms**2
    if not is_dead.any():
        return rows
    # A row whose window reaches into silence is too quiet as well.
    reach = -(-window // (2 * hop))
    is_dead = np.convolve(np.pad(is_dead, (0, len(rows) - len(is_dead)), "edge"), np.ones(2 * reach + 1))
    is_dead = is_dead[reach:-reach] > 0
    longest_live = np.diff(np.flatnonzero(np.pad(is_dead, 1, constant_values=True))).max()
    if longest_live <= settings.silence_live_frames:
        return rows
    live = np.flatnonzero(~is_dead[: len(power)])
    quietest_live = np.quantile(power[live], settings.silence_exceptions)
    if quietest_live < (settings.silence_step * settings.silence_rms) ** 2:
        return rows
    filled = rows.copy()
    filled[is_dead] = band_floor(rows[live], settings.silence_fill_quantile, settings.silence_fill_frames)
    return filled
