"""What a model can do for someone who labels: propose, place boundaries, and rank clips."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from sedcore.alignment.recordings import whole_features
from sedcore.base.errors import InputError, collected
from sedcore.labels.checks import misfit
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.models.model import Model

WORST_EVENTS = 3


def uncertainty(found: ClipLabels, frame_scores: np.ndarray) -> float:
    """From 0 to 1: of the least confident events or, with none, that the clip really has none."""
    confidences = sorted(event.confidence or 0 for event in found.events)[:WORST_EVENTS]
    return 1 - sum(confidences) / len(confidences) if confidences else float(frame_scores.max())


class Assistant:
    def __init__(self, model: Model, paths: Mapping[str, Path], seconds: Callable[[str], float]) -> None:
        self.model = model
        self._features = lru_cache(16)(lambda name: whole_features(model, paths[name], seconds(name)))
        self.uncertainties: dict[str, float] = {}
        # How well a clip's sequence fits it, kept with the sequence that was judged.
        self._fits: dict[str, tuple[tuple[str, ...], float]] = {}

    def propose(self, name: str) -> ClipLabels:
        ((found, scores),) = self.model.detect([self._features(name)], with_scores=True)
        self.uncertainties[name] = uncertainty(found, np.asarray(scores))
        return found

    def align(self, name: str, sequence: Sequence[str]) -> ClipLabels:
        labels = ClipLabels(LabelKind.SEQUENCE, tokens=tuple(sequence), origin="The sequence")
        if unknown := [label for label in sequence if label not in self.model.card.classes]:
            raise InputError(f"The model does not know '{unknown[0]}' yet; train to see its boundaries")
        features = self._features(name)
        if fault := misfit(name, labels, features.seconds, self.model.clock):
            raise InputError(fault)
        (aligned,) = self.model.align([features], [labels])
        return aligned

    def rank(self, name: str, labels: ClipLabels | None) -> float | None:
        """What `judge` has worked out for this clip with these labels, if it has."""
        if labels is None:
            return self.uncertainties.get(name)
        tokens, fit = self._fits.get(name, (None, None))
        return fit if tokens == labels.tokens else None

    def judge(self, name: str, labels: ClipLabels | None) -> None:
        """Work out an unlabelled clip's uncertainty, or a labelled one's fit. An unreadable one goes last.

        Labels that cannot be aligned at all, as those of an unknown class, fit worst.
        """
        try:
            self._features(name)
        except InputError:
            self.uncertainties[name], self._fits[name] = -1, (labels.tokens if labels else (), 2)
            return
        if labels is None:
            self.propose(name)
            return
        self._fits[name] = labels.tokens, 0
        with collected([]):
            self._fits[name] = labels.tokens, self.align(name, labels.tokens).confidence or 0
