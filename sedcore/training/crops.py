"""Fixed-length pieces of clips with timed labels."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from sedcore.base.clock import Clock
from sedcore.labels.table import Status
from sedcore.training.augment import SILENT_DB
from sedcore.training.batches import pad_with_floor
from sedcore.training.examples import Example
from sedcore.training.targets import coverage_rows, event_rows, known_frames

# The rest of the crops fall anywhere, so sparse events and their background are both seen.
AROUND_AN_EVENT = 0.5
# Frames before and after an event that may still hold some of it.
EVENT_MARGINS = (2, 3)

# An example's index, and a start and an end in its output frames.
type Stretch = tuple[int, float, float]


class Crop(NamedTuple):
    """`events` has a row for each event: its start and end in the crop's output frames, and its class.

    `known` has shape (frames, classes).
    """

    features: np.ndarray
    events: np.ndarray
    known: np.ndarray


class _Stretches:
    """Stretches to be drawn by their weights."""

    def __init__(self, rows: Sequence[Stretch], weights: Sequence[float] | np.ndarray) -> None:
        self.rows, self._totals = rows, np.cumsum(weights)

    def draw(self, rng: np.random.Generator) -> Stretch:
        return self.rows[np.searchsorted(self._totals, rng.random() * self._totals[-1])]


class Crops:
    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], clock: Clock, stride: int, frames: int
    ) -> None:
        self.examples, self.stride, self.frames, self._class_count = examples, stride, frames, len(classes)
        numbers = {label: index for index, label in enumerate(classes)}
        self.events = [event_rows(example.labels, numbers, clock) for example in examples]
        self._coverage = [coverage_rows(example.labels, numbers, clock) for example in examples]
        self.has_unknown_time = any(map(len, self._coverage))
        anchors, labels, known = list[Stretch](), list[int](), list[Stretch]()
        for index, (example, events) in enumerate(zip(examples, self.events, strict=True)):
            length, own = example.frames / stride, [(index, start, end) for start, end, _ in events.tolist()]
            marked = {
                mark: (
                    index,
                    min(length - 1, clock.position(mark.onset)),
                    min(length, clock.position(mark.offset) + 1),
                )
                for mark in example.labels.marks
                if mark.status is not Status.UNSURE
            }
            # A rejected detection is a hard negative, so it is drawn as an event of one more class would be.
            absent = [row for mark, row in marked.items() if mark.status is Status.ABSENT]
            anchors += own + absent
            labels += [*events[:, 2].astype(int), *[len(classes)] * len(absent)]
            known += [*own, *marked.values()] if example.labels.is_partial else [(index, 0, length)]
        # Halfway between drawing events evenly and drawing classes evenly.
        self._anchors = _Stretches(anchors, np.bincount(labels)[labels] ** -0.5 if labels else [])
        self._known = _Stretches(known, [end - start for _, start, end in known])

    def random(self, rng: np.random.Generator, rate: float) -> Crop:
        """A crop played `rate` times as fast."""
        width = self.frames * rate
        is_anchored = bool(self._anchors.rows) and rng.random() < AROUND_AN_EVENT
        index, first, end = (self._anchors if is_anchored else self._known).draw(rng)
        last_start = max(0.0, self.examples[index].frames / self.stride - width)
        if is_anchored or self.examples[index].labels.is_partial:
            start = min(max(rng.uniform(first, end) - rng.random() * width, 0), last_start)
        else:
            start = rng.random() * last_start
        return self._crop(index, round(start * self.stride), rate)

    def tiles(self, batch_size: int) -> Iterator[Sequence[Crop]]:
        """Every clip from end to end, in batches."""
        crops = (
            self._crop(index, start, 1.0)
            for index, example in enumerate(self.examples)
            for start in range(0, example.frames, self.frames * self.stride)
        )
        return batched(crops, batch_size)

    def _crop(self, index: int, first_row: int, rate: float) -> Crop:
        features = self.examples[index].features
        rows = first_row + np.rint(np.arange(self.frames * self.stride) * rate).astype(int)
        events = self.events[index].copy()
        # Edge 0.5 is the centre of the first frame, which is what a change of speed leaves in place.
        events[:, :2] = (events[:, :2] - 0.5 - first_row / self.stride) / rate + 0.5
        padded = pad_with_floor(features[rows[rows < len(features)]], len(rows))
        return Crop(padded, events, self._known_at(index, rows[:: self.stride]))

    def _known_at(self, index: int, rows: np.ndarray) -> np.ndarray:
        return known_frames(self._coverage[index], rows / self.stride + 0.5, self._class_count)

    def background(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A crop's worth of frames between the events of a random clip, and the classes known to be absent.

        It is silence if the clip has too few such frames.
        """
        (index, start, end), length = self._known.draw(rng), self.frames * self.stride
        features, events = self.examples[index].features, self.events[index]
        first = max(0, min(round(start * self.stride), len(features) - 1))
        first += int(rng.integers(max(1, round(end * self.stride) - first - 2 * length)))
        rows = np.arange(first, min(first + 2 * length, len(features)))
        edges, known = rows[:, None] / self.stride + 0.5, self._known_at(index, rows)
        near = events[
            (events[:, 1] + EVENT_MARGINS[1] > edges[0]) & (events[:, 0] - EVENT_MARGINS[0] < edges[-1])
        ]
        is_near = ((edges > near[:, 0] - EVENT_MARGINS[0]) & (edges < near[:, 1] + EVENT_MARGINS[1])).any(
            axis=1
        )
        is_kept = ~is_near & known.any(axis=1)
        rows, absent = rows[is_kept], known[is_kept].all(axis=0)
        if len(rows) < length // 8:
            return np.full((length, features.shape[1]), SILENT_DB, features.dtype), absent
        return features[rows[(np.arange(length) + rng.integers(len(rows))) % len(rows)]], absent
