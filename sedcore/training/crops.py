"""Fixed-length pieces of clips with timed labels, and their targets by frame."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from sedcore.base.clock import Clock
from sedcore.labels.table import ClipLabels
from sedcore.training.augment import SILENT_DB
from sedcore.training.batches import pad_with_floor
from sedcore.training.examples import Example

# The rest of the crops fall anywhere, so sparse events and their background are both seen.
AROUND_AN_EVENT = 0.5
EDGE_FRAMES = 1.5
# Frames before and after an event that may still hold some of it.
EVENT_MARGINS = (2, 3)


class Crop(NamedTuple):
    """`events` has a row for each event: its start and end in the crop's output frames, and its class."""

    features: np.ndarray
    events: np.ndarray


def event_rows(labels: ClipLabels, numbers: dict[str, int], clock: Clock) -> np.ndarray:
    """As `Crop.events`, for a whole clip. An event lasts at least one frame, so that a point is learned."""
    rows = [
        (clock.position(event.onset), clock.position(event.offset), numbers[event.label])
        for event in labels.events
    ]
    events = np.array(rows).reshape(-1, 3)
    events[:, 1] = np.maximum(events[:, 1], events[:, 0] + 1)
    return events


def frame_targets(events: np.ndarray, frames: int, class_count: int) -> np.ndarray:
    """Shape (frames, classes + 2): how much of a frame each class covers, then onsets and offsets."""
    targets, edges = np.zeros((frames, class_count + 2), np.float32), np.arange(frames)
    for start, end, label in events[(events[:, 1] > -1) & (events[:, 0] < frames + 1)]:
        targets[:, int(label)] += np.maximum(np.minimum(edges + 1, end) - np.maximum(edges, start), 0)
        targets[:, -2] += np.maximum(1 - np.abs(edges - start) / EDGE_FRAMES, 0)
        targets[:, -1] += np.maximum(1 - np.abs(edges + 1 - end) / EDGE_FRAMES, 0)
    return np.minimum(targets, 1)


class Crops:
    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], clock: Clock, stride: int, frames: int
    ) -> None:
        self.examples, self.stride, self.frames = examples, stride, frames
        numbers = {label: index for index, label in enumerate(classes)}
        self.events = [event_rows(example.labels, numbers, clock) for example in examples]
        self._lengths = np.cumsum([example.frames for example in examples])
        self._owners = np.repeat(np.arange(len(examples)), [len(events) for events in self.events])
        self._all_events = np.concatenate(self.events)
        labels = self._all_events[:, 2].astype(int)
        # Halfway between drawing events evenly and drawing classes evenly.
        self._event_weights = np.cumsum(np.bincount(labels)[labels] ** -0.5)

    def _anywhere(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._lengths, rng.random() * self._lengths[-1]))

    def random(self, rng: np.random.Generator, rate: float) -> Crop:
        """A crop played `rate` times as fast."""
        width = self.frames * rate
        around = len(self._owners) > 0 and rng.random() < AROUND_AN_EVENT
        if around:
            event = np.searchsorted(self._event_weights, rng.random() * self._event_weights[-1])
            index = int(self._owners[event])
        else:
            index = self._anywhere(rng)
        last_start = max(0.0, self.examples[index].frames / self.stride - width)
        start = rng.uniform(*self._all_events[event, :2]) - rng.random() * width if around else None
        start = rng.random() * last_start if start is None else min(max(start, 0), last_start)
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
        return Crop(pad_with_floor(features[rows[rows < len(features)]], len(rows)), events)

    def background(self, rng: np.random.Generator) -> np.ndarray:
        """A crop's worth of frames between the events of a random clip; silence if it has too few."""
        index, length = self._anywhere(rng), self.frames * self.stride
        features, events = self.examples[index].features, self.events[index]
        first = int(rng.integers(max(1, len(features) - 2 * length)))
        rows = np.arange(first, min(first + 2 * length, len(features)))
        edges = rows[:, None] / self.stride + 0.5
        near = events[
            (events[:, 1] + EVENT_MARGINS[1] > edges[0]) & (events[:, 0] - EVENT_MARGINS[0] < edges[-1])
        ]
        rows = rows[
            ~((edges > near[:, 0] - EVENT_MARGINS[0]) & (edges < near[:, 1] + EVENT_MARGINS[1])).any(axis=1)
        ]
        if len(rows) < length // 8:
            return np.full((length, features.shape[1]), SILENT_DB, features.dtype)
        return features[rows[(np.arange(length) + rng.integers(len(rows))) % len(rows)]]
