"""Power spectra in NumPy, for code that runs without torch."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Small enough for the processor's cache.
BLOCK_SAMPLES = 2**17


def power_spectra(samples: np.ndarray, window: np.ndarray, hop: int) -> Iterator[np.ndarray]:
    """Blocks of shape (frames, len(window) / 2 + 1). Frame `i` is centred on sample `i * hop`."""
    size = len(window)
    frames = sliding_window_view(np.pad(samples, size // 2), size)[::hop]
    # Without a norm, NumPy transforms float32 as float64, which takes three times as long.
    scaled = (size * window).astype(np.float32)
    for block in np.array_split(frames, 1 + frames.size // BLOCK_SAMPLES):
        spectrum = np.fft.rfft(block * scaled, norm="forward")
        yield spectrum.real**2 + spectrum.imag**2
