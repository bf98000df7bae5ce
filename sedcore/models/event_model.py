"""What turns audio into events, whichever library runs the network. Nothing here needs torch."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.models.card import ModelCard
from sedcore.models.decoding.spans import Decoded

# A clip's events in frames, its length in seconds and, if asked for, its frame scores.
type DecodedClip = tuple[Decoded, float, np.ndarray | None]


class Features(NamedTuple):
    """One clip: `decibels` of shape (frames, bands), and the length of its audio.

    For a model with an encoder, `embeddings` has a row for each output frame.
    """

    decibels: np.ndarray
    seconds: float
    embeddings: np.ndarray | None = None


class EventModel:
    """A subclass gives `features` and `decoded`. `clock` is the time base of the output frames."""

    def __init__(self, card: ModelCard) -> None:
        self.card, self.network_settings = card, card.network
        self.clock = card.recipe.features.clock.strided(self.network_settings.stride)

    def features(self, samples: np.ndarray) -> Features:
        """Of mono samples at the model's rate, rounded as in the store."""
        raise NotImplementedError

    def decoded(self, clips: Iterable[Features], with_scores: bool) -> Iterator[DecodedClip]:
        raise NotImplementedError

    def side_by_side(self) -> AbstractContextManager[int]:
        """Gives the number of threads that should each `detect` within the block."""
        return nullcontext(1)

    def detect(
        self, clips: Iterable[Features], *, with_scores: bool = False
    ) -> Iterator[tuple[ClipLabels, np.ndarray | None]]:
        """Each clip's events in seconds and, if asked, its frame scores, shape (frames, classes).

        Example:
            >>> ((found, _),) = model.detect([model.features(samples)])
        """
        for decoded, seconds, scores in self.decoded(clips, with_scores):
            found = self.labels(decoded, seconds)
            if calibration := self.card.calibration:
                events = (event._replace(confidence=calibration.confidence(event)) for event in found.events)
                found = replace(found, events=tuple(events))
            yield found, scores

    def labels(self, decoded: Decoded, seconds: float) -> ClipLabels:
        """From frames and class numbers to seconds and names, for a clip that lasts `seconds`."""
        classes = self.card.classes
        events = []
        for span in sorted(decoded.spans, key=lambda span: span.start):
            onset, offset = self.clock.span(span.start, span.end, seconds)
            events.append(Event(round(onset, 6), round(offset, 6), classes[span.label], span.confidence))
        spikes = tuple(classes[spike.label] for spike in decoded.spikes)
        return ClipLabels(LabelKind.TIMED, tuple(events), spikes)
