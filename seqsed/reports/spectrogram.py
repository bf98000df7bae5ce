"""A quick spectrogram as an image, for the viewer."""

import io
from functools import cache

import numpy as np
from PIL import Image

WINDOW_FACTOR, WINDOW_SIZES = 1.2, (32, 8192)
RANGE_DB = 60
# From silence to the peak.
COLOURS = [(0, 0, 4), (59, 15, 112), (140, 41, 129), (222, 73, 104), (254, 159, 109), (252, 253, 191)]

# The lowest and the highest frequency, as shares of the Nyquist frequency.
type Band = tuple[float, float]


@cache
def _palette() -> bytes:
    stops = np.linspace(0, 255, len(COLOURS))
    channels = [np.interp(np.arange(256), stops, channel) for channel in zip(*COLOURS, strict=True)]
    return np.stack(channels, axis=1).astype(np.uint8).tobytes()


def window_size(samples_a_column: float, band: Band, height: int) -> int:
    """The length that blurs a picture about as much in time as in frequency."""
    balanced = WINDOW_FACTOR * np.sqrt(samples_a_column * 2 * height / (band[1] - band[0]))
    return int(2 ** np.round(np.log2(np.clip(balanced, *WINDOW_SIZES))))


def spectrogram_jpeg(samples: np.ndarray, width: int, height: int, band: Band = (0, 1)) -> bytes:
    """Time runs from the first sample to the last."""
    size = window_size(hop := len(samples) / width, band, height)
    # Several frames to a column where one would leave gaps, so that no short sound is missed.
    each = max(1, int(np.ceil(1.2 * hop / size)))
    centres = ((np.arange(width * each) + 0.5) * hop / each).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, size // 2), size)[centres]
    return columns_jpeg(frames.reshape(width, each, size), height, band)


def columns_jpeg(frames: np.ndarray, height: int, band: Band) -> bytes:
    """`frames` has shape (columns, frames of a column, samples). Frequency is linear."""
    size = frames.shape[-1]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32))).max(axis=1)
    edges = np.rint(np.linspace(*band, height + 1) * size / 2).astype(int)
    rows = np.maximum.reduceat(magnitudes[:, : edges[-1] + 1], edges[:-1], axis=1)
    decibels = 20 * np.log10(rows.T[::-1] + 1e-9)
    darkest = max(decibels.max() - RANGE_DB, float(np.quantile(decibels[::4, ::4], 0.1)))
    levels = (decibels - darkest) / max(decibels.max() - darkest, 1)
    image, content = Image.fromarray((255 * levels.clip(0, 1)).astype(np.uint8)), io.BytesIO()
    image.putpalette(_palette())
    image.convert("RGB").save(content, "JPEG", quality=80)
    return content.getvalue()
