"""A quick spectrogram as an image, for pages that show many."""

import io
from functools import cache

import numpy as np
from PIL import Image

ROWS = 192
WINDOW_SECONDS = 0.016
RANGE_DB = 60
# From silence to the peak.
COLOURS = [(0, 0, 4), (59, 15, 112), (140, 41, 129), (222, 73, 104), (254, 159, 109), (252, 253, 191)]


@cache
def _palette() -> bytes:
    stops = np.linspace(0, 255, len(COLOURS))
    channels = [np.interp(np.arange(256), stops, channel) for channel in zip(*COLOURS, strict=True)]
    return np.stack(channels, axis=1).astype(np.uint8).tobytes()


def spectrogram_jpeg(samples: np.ndarray, sample_rate: int, width: int, height: int = ROWS) -> bytes:
    """Time runs from the first sample to the last. Frequency rises with the square of the height."""
    hop = max(1.0, len(samples) / width)
    size = 2 ** int(np.ceil(np.log2(min(max(WINDOW_SECONDS * sample_rate, 2 * hop), 4096))))
    # Several frames to a column where one would leave gaps, so that no short sound is missed.
    each = int(np.ceil(2 * hop / size))
    centres = ((np.arange(width * each) + 0.5) * len(samples) / (width * each)).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, size // 2), size)[centres]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32)))
    lowest_bins = 1 + (np.linspace(0, 1, height, endpoint=False) ** 2 * (size // 2 - 1)).astype(int)
    bands = np.maximum.reduceat(magnitudes.reshape(width, each, -1).max(axis=1), lowest_bins, axis=1)
    decibels = 20 * np.log10(bands.T[::-1] + 1e-9)
    darkest = max(decibels.max() - RANGE_DB, float(np.quantile(decibels[::4, ::4], 0.1)))
    levels = (decibels - darkest) / max(decibels.max() - darkest, 1)
    image, content = Image.fromarray((255 * levels.clip(0, 1)).astype(np.uint8)), io.BytesIO()
    image.putpalette(_palette())
    image.convert("RGB").save(content, "JPEG", quality=80)
    return content.getvalue()
