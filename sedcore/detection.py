"""Detection on audio files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from sedcore.audio import read_audio
from sedcore.errors import InputError
from sedcore.labels.table import LabelTable
from sedcore.model import Model


@dataclass(frozen=True)
class Detections:
    """The events of each file that could be read, and why each other file could not."""

    table: LabelTable
    skipped: list[str]


def detect_files(
    model: Model, paths: Mapping[str, Path], *, on_progress: Callable[[float], None] = lambda done: None
) -> Detections:
    names, skipped = [], []
    sample_rate = model.card.recipe.features.sample_rate

    def readable() -> Iterator[tuple[Tensor, float]]:
        for index, (name, path) in enumerate(paths.items()):
            on_progress(index / len(paths))
            try:
                samples = read_audio(path, sample_rate=sample_rate)
            except InputError as error:
                skipped.append(str(error))
            else:
                names.append(name)
                yield model.features(samples), len(samples) / sample_rate

    found = list(model.detect(readable()))
    return Detections(dict(zip(names, found, strict=True)), skipped)
