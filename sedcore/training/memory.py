"""Excerpts of each class's features, kept beside a model, so that fine-tuning it can rehearse them."""

import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from sedcore.base.clock import Clock
from sedcore.base.errors import InputError
from sedcore.base.files import write_bytes
from sedcore.models.card import ModelCard
from sedcore.training.batches import pad_with_floor
from sedcore.training.examples import Example

EXCERPT_FRAMES = 48
MOST_EXCERPTS, EXCERPTS_OF_A_CLASS = 600, (3, 12)
STEP_DB = 1.0


def memory_file(folder: Path, card: ModelCard) -> Path:
    return folder / Path(card.weights.replace("weights", "rehearsal")).with_suffix(".npz")


class Memory(NamedTuple):
    """`levels` has shape (excerpts, frames, bands), in steps under each excerpt's peak."""

    levels: np.ndarray
    labels: list[str]

    @classmethod
    def of(cls, examples: Sequence[Example], clock: Clock, stride: int, earlier: Memory | None) -> Memory:
        """Excerpts around the timed events of `examples`, topped up from an `earlier` model's."""
        places = defaultdict(list)
        for example in examples:
            for event in example.labels.events:
                middle = min((event.onset + event.offset) / 2, event.onset + clock.centre(EXCERPT_FRAMES / 3))
                places[event.label].append((example, clock.position(middle)))
        excerpts = defaultdict(list)
        for levels, label in zip(*earlier, strict=True) if earlier else ():
            excerpts[label].append(levels)
        each = int(np.clip(MOST_EXCERPTS // max(1, len({*places, *excerpts})), *EXCERPTS_OF_A_CLASS))
        for label, own in places.items():
            count = min(len(own), each - min(len(excerpts[label]), each // 2))
            excerpts[label][:0] = [_excerpt(*own[i * len(own) // count], stride) for i in range(count)]
        kept = [(levels, label) for label, own in excerpts.items() for levels in own[:each]]
        return cls(np.array([levels for levels, _ in kept], np.uint8), [label for _, label in kept])

    @classmethod
    def read(cls, folder: Path, card: ModelCard) -> Memory:
        """It is empty for a model that has none."""
        if not (path := memory_file(folder, card)).exists():
            return cls(np.empty(0, np.uint8), [])
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                return cls(stored["levels"], stored["labels"].tolist())
        except BadZipFile, ValueError, KeyError, EOFError:
            raise InputError(f"{path}: is damaged; restore it, or delete it to train without it") from None

    def write(self, folder: Path, card: ModelCard) -> None:
        np.savez_compressed(content := io.BytesIO(), levels=self.levels, labels=np.array(self.labels, str))
        write_bytes(path := memory_file(folder, card), content.getbuffer())
        for stale in set(folder.glob("rehearsal-*.npz")) - {path}:
            stale.unlink()

    def decibels(self, index: int) -> np.ndarray:
        return -STEP_DB * self.levels[index].astype(np.float32)


def _excerpt(example: Example, centre: float, stride: int) -> np.ndarray:
    rows = EXCERPT_FRAMES * stride
    first = max(0, min(round(centre * stride) - rows // 2, example.frames - rows))
    decibels = pad_with_floor(example.features[first : first + rows], rows).astype(np.float32)
    return np.rint((decibels.max() - decibels) / STEP_DB).clip(max=255)
