"""Samples as the bytes of a file."""

import io

import numpy as np
import soundfile


def encoded(
    samples: np.ndarray, sample_rate: int, container: str = "WAV", subtype: str | None = None
) -> bytes:
    """In memory, because libsndfile would hide a full disk behind a short write."""
    content = io.BytesIO()
    soundfile.write(content, samples, sample_rate, subtype, format=container)
    return content.getvalue()
