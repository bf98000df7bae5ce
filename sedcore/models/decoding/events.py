"""Scoring whole events by a network's outputs, and finding the best."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from sedcore.models.decoding.search import Route, best_events
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.decoding.spans import Decoded, Span


@dataclass(frozen=True)
class FrameScores:
    """A network's view of one clip. Shapes start with (frames,), and scores are log-odds."""

    class_logits: np.ndarray
    active: np.ndarray
    polyphony: np.ndarray
    onsets: np.ndarray
    offsets: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, packed: np.ndarray) -> FrameScores:
        """From `packed_scores`, shape (frames, 2 × classes + 4)."""
        classes = packed.shape[1] // 2 - 2
        active, polyphony, onsets, offsets = packed[:, classes:-classes].T
        return cls(packed[:, :classes], active, polyphony, onsets, offsets, packed[:, -classes:])

    def __len__(self) -> int:
        return len(self.active)

    def __getitem__(self, frames: slice) -> FrameScores:
        return FrameScores(*(getattr(self, field.name)[frames] for field in fields(self)))


class Evidence:
    """What the searches read: one clip's frame scores and the classes' lengths, weighted by `settings`."""

    def __init__(self, scores: FrameScores, durations: np.ndarray, settings: SearchSettings) -> None:
        self.scores, self.durations, self.settings = scores, durations, settings
        self.class_logits = settings.frame_weight * scores.class_logits
        self.active = settings.frame_weight * (scores.active + settings.frame_bonus)
        self.polyphony = settings.frame_weight * scores.polyphony
        self.onsets = settings.edge_weight * scores.onsets
        self.offsets = settings.edge_weight * scores.offsets
        self.lengths = settings.length_weight * durations + settings.event_bonus

    def within(self, frames: slice) -> Evidence:
        return Evidence(self.scores[frames], self.durations, self.settings)

    @cached_property
    def exclusive(self) -> np.ndarray:
        """Shape (frames, classes): the score of each class as the only one that sounds."""
        return self.class_logits + self.active[:, None]

    @cached_property
    def independent(self) -> np.ndarray:
        """Shape (frames, classes): the score of each class, whatever the others do."""
        chances = self.scores.probabilities.clip(
            self.settings.min_probability, 1 - self.settings.min_probability
        )
        odds = np.log(chances / (1 - chances))
        return self.settings.frame_weight * (odds + self.settings.frame_bonus - self.settings.overlap_cost)

    def _hopeful(self, frames: np.ndarray) -> np.ndarray:
        """A class whose frames cannot pay for even its cheapest event needs no search."""
        return np.maximum(frames, 0).sum(axis=0) + self.lengths.max(axis=1) > 0

    def _search(self, frames: np.ndarray, labels: np.ndarray) -> Route:
        score, segments = best_events(frames[:, labels], self.onsets, self.offsets, self.lengths[labels])
        return Route(score, [(start, end, int(labels[column])) for start, end, column in segments])

    def one_at_a_time(self, allowed: np.ndarray | bool = True) -> Route:
        """The best events that do not overlap, of the classes `allowed`."""
        return self._search(self.exclusive, np.flatnonzero(self._hopeful(self.exclusive) & allowed))

    def class_by_class(self, allowed: np.ndarray | bool = True) -> Route:
        """The best events of each class that is `allowed`, whatever the other classes do."""
        labels = np.flatnonzero(self._hopeful(self.independent) & allowed)
        routes = [self._search(self.independent, label) for label in labels[:, None]]
        return Route(sum(r.score for r in routes), sorted(s for r in routes for s in r.segments))

    def unaided(self, start: int, end: int, label: int) -> float:
        """An event's score without the frame bonus, which over many frames can make one out of a hum."""
        bonus = self.settings.frame_weight * self.settings.frame_bonus * (end - start)
        edges = self.onsets[start] + self.offsets[end - 1]
        frames = self.exclusive[start:end, label].sum()
        return float(frames - bonus + edges + self.lengths[label, : end - start][-1])

    def span(self, start: int, end: int, label: int) -> Span:
        return Span(start, end, label, float(self.scores.probabilities[start:end, label].mean()))


def decode_events(evidence: Evidence) -> Decoded:
    """One clip's best events, less those under the settings' `min_score` or `min_confidence`."""
    settings = evidence.settings
    found = (evidence.class_by_class() if settings.overlap else evidence.one_at_a_time()).segments
    spans = (evidence.span(*segment) for segment in found if evidence.unaided(*segment) >= settings.min_score)
    return Decoded([span for span in spans if span.confidence >= settings.min_confidence])
