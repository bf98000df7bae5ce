"""Samples as the bytes of a file, and names for such files."""

import io
import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import soundfile

from sedcore.base.files import cache_key

# What some file system forbids, or takes for a folder, a hidden file or a device.
UNPORTABLE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE
)
LONGEST_NAME_BYTES = 150


def encoded(
    samples: np.ndarray, sample_rate: int, container: str = "WAV", subtype: str | None = None
) -> bytes:
    """In memory, because libsndfile would hide a full disk behind a short write."""
    content = io.BytesIO()
    soundfile.write(content, samples, sample_rate, subtype, format=container)
    return content.getvalue()


def lossless_wav(samples: np.ndarray, sample_rate: int) -> bytes:
    """With 16 bits if they hold the samples exactly, and otherwise 24. Audio past full scale is scaled."""
    steps = samples * 2**15
    if (steps == steps.clip(-(2**15), 2**15 - 1).round()).all():
        return encoded(steps.astype(np.int16), sample_rate)
    return encoded(samples / max(1, np.abs(samples).max()), sample_rate, subtype="PCM_24")


def portable_names(texts: Mapping[str, str]) -> dict[str, str]:
    """A file name for each key, like its text, that any system takes and that stays apart from the others."""
    names = {
        key: UNPORTABLE.sub("_", text.encode()[-LONGEST_NAME_BYTES:].decode(errors="ignore"))
        for key, text in texts.items()
    }
    uses = Counter(name.casefold() for name in names.values())
    return {
        key: name if uses[name.casefold()] == 1 else f"{name}-{cache_key(key)[:6]}"
        for key, name in names.items()
    }


def event_file(recording: str, onset: float, offset: float) -> str:
    return f"{recording}_{onset:09.3f}s-{offset:.3f}s.wav"
