"""The decoder of `auto`: whole events from a frame network's outputs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sedcore.decoding.search import IMPOSSIBLE, Route, best_events
from sedcore.decoding.spans import Decoded, Span
from sedcore.networks.frame_net import FrameNet, Heads
from sedcore.recipes.schema import SearchSettings

CERTAINTY = 1e-4
# A class searched by itself has no rival for its frames, so it needs a little more evidence.
UNOPPOSED_COST = 0.4


def state_scores(logits: Tensor, log_priors: Tensor) -> Heads:
    """Log-odds against background, in parts that add up: `active`, `which` for each class, `several`."""
    heads, priors = Heads.of(logits), Heads.of(log_priors)
    return Heads(
        heads.which.log_softmax(-1) - priors.which,
        heads.active - priors.active,
        heads.several - priors.several,
        functional.logsigmoid(heads.onset),
        functional.logsigmoid(heads.offset),
    )


@dataclass(frozen=True)
class Evidence:
    """What the searches read, for clips of one length. Shapes start with (clips, frames)."""

    which: np.ndarray
    active: np.ndarray
    several: np.ndarray
    onsets: np.ndarray
    offsets: np.ndarray
    probabilities: np.ndarray
    lengths: np.ndarray
    settings: SearchSettings

    @classmethod
    def of(cls, logits: Tensor, network: FrameNet, settings: SearchSettings) -> Evidence:
        scores = state_scores(logits, network.log_priors.cpu())
        return cls(
            which=settings.frame_weight * scores.which.numpy(),
            active=settings.frame_weight * (scores.active.numpy() + settings.frame_bonus),
            several=settings.frame_weight * scores.several.numpy(),
            onsets=settings.edge_weight * scores.onset.numpy(),
            offsets=settings.edge_weight * scores.offset.numpy(),
            probabilities=Heads.of(logits).class_probabilities().numpy(),
            lengths=settings.length_weight * network.durations.cpu().numpy() + settings.event_bonus,
            settings=settings,
        )

    def within(self, clip: int, frames: slice = slice(None)) -> Evidence:
        by_frame = ("which", "active", "several", "onsets", "offsets", "probabilities")
        return replace(self, **{name: getattr(self, name)[clip : clip + 1, frames] for name in by_frame})

    def one_at_a_time(self, allowed: np.ndarray | None = None) -> list[Route]:
        """Each clip's best events that do not overlap, of the classes `allowed`, shape (clips, classes)."""
        frames = self.which + self.active[..., None]
        # A class whose frames cannot pay for even its cheapest event needs no search.
        hopeful = np.maximum(frames, 0).sum(axis=1) + self.lengths.max(axis=1) > 0
        hopeful &= True if allowed is None else allowed
        labels = np.argsort(~hopeful, axis=1, kind="stable")[:, : max(1, hopeful.sum(axis=1).max())]
        lengths = self.lengths[labels] + IMPOSSIBLE * ~np.take_along_axis(hopeful, labels, 1)[..., None]
        paths = best_events(
            np.take_along_axis(frames, labels[:, None], 2), self.onsets, self.offsets, lengths
        )
        return [
            Route(score, [(start, end, int(own[column])) for start, end, column in segments])
            for (score, segments), own in zip(paths, labels, strict=True)
        ]

    def class_by_class(self) -> list[list[tuple[int, int, int]]]:
        """Each clip's best events of each class, whatever the other classes do."""
        odds = torch.from_numpy(self.probabilities).logit(CERTAINTY).numpy()
        frames = self.settings.frame_weight * (odds + self.settings.frame_bonus - UNOPPOSED_COST)
        clips, labels = np.nonzero(np.maximum(frames, 0).sum(axis=1) + self.lengths.max(axis=1) > 0)
        paths = best_events(
            frames[clips, :, labels, None],
            self.onsets[clips],
            self.offsets[clips],
            self.lengths[labels, None],
        )
        found: list[list[tuple[int, int, int]]] = [[] for _ in frames]
        for clip, label, path in zip(clips, labels, paths, strict=True):
            found[clip] += [(start, end, int(label)) for start, end, _ in path.segments]
        return found

    def unaided(self, clip: int, start: int, end: int, label: int) -> float:
        """An event's score without the frame bonus, which over many frames can make one out of a hum."""
        frames = self.which[clip, start:end, label] + self.active[clip, start:end]
        bonus = self.settings.frame_weight * self.settings.frame_bonus * (end - start)
        edges = self.onsets[clip, start] + self.offsets[clip, end - 1]
        return float(frames.sum() - bonus + edges + self.lengths[label, : end - start][-1])

    def span(self, clip: int, start: int, end: int, label: int) -> Span:
        return Span(start, end, label, float(self.probabilities[clip, start:end, label].mean()))


def decode_events(evidence: Evidence) -> list[Decoded]:
    settings, decoded = evidence.settings, []
    found = evidence.class_by_class() if settings.overlap else [p.segments for p in evidence.one_at_a_time()]
    for clip, segments in enumerate(found):
        spans = (
            evidence.span(clip, *s) for s in segments if evidence.unaided(clip, *s) >= settings.min_score
        )
        decoded.append(Decoded([span for span in spans if span.confidence >= settings.min_confidence]))
    return decoded
