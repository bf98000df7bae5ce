"""Several channels as one, without letting them cancel a sound."""

import numpy as np

# Powers are measured in frames, on one sample in each STEP. A prime, so that few tones keep step with it.
STEP, FRAME_STEPS = 7, 256
# The mix's power, as a share of what unrelated channels would give, under which they cancel. Rumble has few
# independent samples in a frame, so the samples need a stricter limit than their differences do.
CANCELLED_SAMPLES, CANCELLED_DIFFERENCES = 0.2, 0.5
# Two steps of 16-bit audio: the range of dither.
DEAD_RANGE = 2.0**-14


class Downmix:
    """The mean of a recording's live channels or, while they cancel each other, the loudest of them."""

    def __init__(self) -> None:
        self._have_lived = np.zeros(0, bool)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """From the next block, shape (samples, channels), to shape (samples,)."""
        if block.shape[1] == 1 or not len(block):
            return block[:, 0]
        sampled = np.ascontiguousarray(block[::STEP].T)
        live = self._live_channels(sampled)
        first, *others = (block[:, channel] for channel in live)
        if not others:
            return first
        # Far faster than a mean over so short an axis.
        mean = sum(others, first) / np.float32(len(live))
        following = np.ascontiguousarray(block[1::STEP].T)[live]
        sampled = sampled[live, : following.shape[1]]
        differences = following - sampled
        cancelled = _cancels(sampled, CANCELLED_SAMPLES) | _cancels(differences, CANCELLED_DIFFERENCES)
        if not cancelled.any():
            return mean
        loudest = live[_frames(sampled)[:, cancelled].var(axis=2).sum(axis=1).argmax()]
        # The cross-fade lies outside the frames that cancel.
        widened = np.convolve(cancelled, [1, 1, 1])[1:-1] > 0
        centres = (np.arange(len(widened)) + 0.5) * STEP * FRAME_STEPS
        share = np.interp(np.arange(len(block)), centres, widened).astype(np.float32)
        return mean + share * (block[:, loudest] - mean)

    def _live_channels(self, sampled: np.ndarray) -> np.ndarray:
        """A channel is dead while it has held only a constant or dither, and another holds far more."""
        ranges = np.ptp(sampled, axis=1)
        if len(self._have_lived) != len(ranges):
            self._have_lived = np.zeros(len(ranges), bool)
        self._have_lived |= ranges > min(DEAD_RANGE, ranges.max() / 8)
        return np.flatnonzero(self._have_lived | (not self._have_lived.any()))


def _frames(samples: np.ndarray) -> np.ndarray:
    """From shape (channels, samples) to (channels, frames, FRAME_STEPS)."""
    padded = np.pad(samples, [(0, 0), (0, -samples.shape[1] % FRAME_STEPS)])
    return padded.reshape(len(samples), padded.shape[1] // FRAME_STEPS, FRAME_STEPS)


def _cancels(samples: np.ndarray, limit: float) -> np.ndarray:
    frames = _frames(samples)
    frames -= frames.mean(axis=2, keepdims=True)
    mixed = frames.sum(axis=0)
    return np.vecdot(mixed, mixed) < limit * np.vecdot(frames, frames).sum(axis=0)
