"""Stretches of a file at its own sample rate, read without touching the rest."""

import time
from pathlib import Path

import numpy as np

from sedcore.audio.codecs import BLOCK_VALUES, Decoder, opened
from sedcore.audio.downmix import Downmix

TRIAL_READS, FEWEST_READS = 4, 24


def _read(decoder: Decoder, start: float, count: int) -> np.ndarray:
    decoder.seek(start)
    blocks = list[np.ndarray]()
    for block in decoder.blocks(min(BLOCK_VALUES, 2 * count)):
        blocks.append(block)
        if sum(map(len, blocks)) >= count:
            break
    return np.nan_to_num(np.concatenate(blocks)[:count]) if blocks else np.zeros((0, 1), np.float32)


def read_stretch(path: Path, start: float, end: float) -> tuple[np.ndarray, int]:
    """Every channel from `start` to `end` seconds, shape (samples, channels), and the sample rate."""
    with opened(path) as decoder:
        return _read(decoder, start, max(1, round((end - start) * decoder.rate))), decoder.rate


def read_glimpses(path: Path, start: float, end: float, size: int, most: int, budget: float) -> np.ndarray:
    """Mono snatches of `size` samples, evenly spaced: up to `most`, as `budget` seconds allow."""
    with opened(path) as decoder:

        def glimpses(count: int) -> np.ndarray:
            found, downmix = np.zeros((count, size), np.float32), Downmix()
            for index in range(count):
                samples = downmix(_read(decoder, start + (index + 0.5) * (end - start) / count, size))
                found[index, : len(samples)] = samples
            return found

        started = time.perf_counter()
        glimpses(TRIAL_READS)
        affordable = budget * TRIAL_READS / (time.perf_counter() - started)
        return glimpses(int(np.clip(affordable, min(most, FEWEST_READS), most)))
