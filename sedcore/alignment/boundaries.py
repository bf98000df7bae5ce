"""Small moves of aligned boundaries: to where the spectrum changes, and to where a labeller puts them."""

from collections.abc import Sequence

import numpy as np

from sedcore.alignment.clips import Events, rise_over_floor

# In frames: how far a boundary may move, and how much more is read on each side.
REACH, CONTEXT = 2, 4
# A class's habit borrows this many events' worth from that of all classes.
BORROWED_EVENTS = 4
FEWEST_HABIT_EVENTS = 5


def snapped(decibels: np.ndarray, events: Events) -> Events:
    """With each boundary at the least-squares split of the frames around it in two."""
    totals = np.pad(rise_over_floor(decibels).clip(0).cumsum(axis=0, dtype=float), [(1, 0), (0, 0)])
    edges, places = np.unique(events[:, :2], return_inverse=True)
    moved = np.concatenate([[0], edges, [len(decibels)]])
    for index, edge in enumerate(edges, start=1):
        first, end = (
            max(moved[index - 1], edge - REACH - CONTEXT),
            min(moved[index + 1], edge + REACH + CONTEXT),
        )
        cuts = np.arange(max(first + 1, edge - REACH), min(end, edge + REACH + 1))
        if len(cuts) and 0 < edge < len(decibels):
            before = ((totals[cuts] - totals[first]) ** 2).sum(axis=1) / (cuts - first)
            after = ((totals[end] - totals[cuts]) ** 2).sum(axis=1) / (end - cuts)
            moved[index] = cuts[(before + after).argmax()]
    return np.column_stack([moved[1:-1][places].reshape(-1, 2), events[:, 2]])


def labelling_habits(aligned: Sequence[Events], timed: Sequence[Events], class_count: int) -> np.ndarray:
    """Shape (classes, 2): how much later than the aligner a labeller puts onsets and offsets, in frames.

    `aligned` and `timed` hold the same events. Those that do not overlap are mistakes, not habits.
    """
    ours, theirs = (np.concatenate([np.zeros((0, 3)), *events]) for events in (aligned, timed))
    is_found = np.minimum(ours[:, 1], theirs[:, 1]) > np.maximum(ours[:, 0], theirs[:, 0])
    shifts, labels = (theirs - ours)[is_found, :2], ours[is_found, 2]
    if len(shifts) < FEWEST_HABIT_EVENTS:
        return np.zeros((class_count, 2))
    borrowed = np.tile(np.median(shifts, axis=0), (BORROWED_EVENTS, 1))
    return np.array(
        [np.median([*shifts[labels == label], *borrowed], axis=0) for label in range(class_count)]
    )


def with_habits(events: Events, habits: np.ndarray) -> Events:
    """Onsets keep their order, and no event runs further into the next than it did."""
    moved = events.astype(float)
    moved[:, :2] += habits[events[:, 2].astype(int)]
    moved[:, 0] = np.maximum.accumulate(moved[:, 0].clip(0))
    touching = events[:-1, 1] == events[1:, 0]
    crossing = (events[:-1, 1] <= events[1:, 0]) & (moved[:-1, 1] > moved[1:, 0])
    moved[:-1, 1] = np.where(touching | crossing, moved[1:, 0], moved[:-1, 1])
    moved[:, 1] = np.maximum(moved[:, 1], moved[:, 0] + 1)
    return moved
