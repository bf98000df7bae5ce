"""Timed labels in a network's output frames: its targets, and where they are known."""

import math

import numpy as np

from sedcore.base.clock import Clock
from sedcore.labels.table import ANY_CLASS, ClipLabels, Status

EDGE_FRAMES = 1.5
# An event's own edges say that its class is silent for this many frames beside it.
SILENT_BESIDE = 2
EVERY_CLASS = -1


def event_rows(labels: ClipLabels, numbers: dict[str, int], clock: Clock) -> np.ndarray:
    """Each event's start, end and class. It lasts at least a frame, so that a point is learned."""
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


def coverage_rows(labels: ClipLabels, numbers: dict[str, int], clock: Clock) -> np.ndarray:
    """Rows of a start, an end, a class or `EVERY_CLASS`, and whether that is known. Later rows overrule."""
    columns = numbers | {ANY_CLASS: EVERY_CLASS}
    rows: list[tuple[float, float, float, bool]] = []
    if labels.is_partial:
        rows.append((-math.inf, math.inf, EVERY_CLASS, False))
        for start, end, label in event_rows(labels, numbers, clock).tolist():
            rows += [
                (start - SILENT_BESIDE, end + SILENT_BESIDE, label, True),
                (start - 0.5, end + 0.5, EVERY_CLASS, True),
            ]
    for onset, offset, name, status in sorted(labels.marks, key=lambda mark: mark.status is Status.UNSURE):
        if name in columns:
            rows.append(
                (clock.position(onset), clock.position(offset), columns[name], status is not Status.UNSURE)
            )
    return np.array(rows, float).reshape(-1, 4)


def known_frames(coverage: np.ndarray, centres: np.ndarray, class_count: int) -> np.ndarray:
    """Shape (frames, classes): whether the labels say if a class sounds at each of the rising `centres`."""
    known = np.ones((len(centres), class_count), bool)
    for start, end, label, is_known in coverage[
        (coverage[:, 1] > centres[0]) & (coverage[:, 0] <= centres[-1])
    ]:
        frames = slice(*np.searchsorted(centres, (start, end)))
        known[frames, slice(None) if label == EVERY_CLASS else int(label)] = is_known
    return known
