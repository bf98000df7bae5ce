"""Running a front end over streams and files."""

import math
import timeit
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedcore.audio.read import stream_audio
from sedcore.audio.survey import Clip
from sedcore.base.devices import cpu_threads
from sedcore.base.files import write_json
from sedcore.features.excerpts import overlapping
from sedcore.features.front_ends import FrontEnd
from sedcore.features.settings import FRONT_ENDS, FeatureSettings

# A multiple of this many frames keeps the CQT's halved sample rates in step.
ALIGNED_FRAMES = 128


def build_front_end(settings: FeatureSettings, filters: Mapping[str, Tensor] | None = None) -> FrontEnd:
    """The front end that `settings` name, with a saved model's `filters` or else newly designed ones.

    Example:
        >>> build_front_end(LogMelSettings(bands=64, hop_ms=32))(torch.zeros(16_000)).shape
        torch.Size([32, 64])
    """
    return FRONT_ENDS[settings.kind].build(settings, filters)


def feature_blocks(front_end: FrontEnd, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The features of a stream of samples as float16 rows, the same as if it came whole."""
    settings = front_end.settings
    context = max(settings.context_seconds * settings.sample_rate, settings.fft_size)
    margin = ALIGNED_FRAMES * math.ceil(context / settings.hop / ALIGNED_FRAMES) * settings.hop
    for samples, place in overlapping(blocks, settings.block_contexts * margin, margin):
        yield front_end.rows(samples)[place.core(settings.hop)]


def store_features(clips: Sequence[Clip], settings: FeatureSettings, work: Path) -> None:
    """Add one shard with these clips' features to the store under `work`."""
    front_end = build_front_end(settings)
    streams = (stream_audio(clip.path, sample_rate=settings.sample_rate) for clip in clips)
    settings.store(work).add_shard(
        [clip.digest for clip in clips], (feature_blocks(front_end, stream) for stream in streams)
    )


def measure_cost(settings: FeatureSettings, work: Path) -> None:
    """Time the front end on one core, and write `settings.cost_file(work)`."""
    front_end, samples = build_front_end(settings), torch.randn(10 * settings.sample_rate)
    with cpu_threads(1):
        seconds = min(timeit.repeat(lambda: front_end(samples), number=1, repeat=30))
    write_json(settings.cost_file(work), 1000 * seconds)
