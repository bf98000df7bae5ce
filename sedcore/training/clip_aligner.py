"""What the align stage has learned from its sample. With it, any worker can align the other clips."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sedcore.alignment.clips import events_of
from sedcore.alignment.priors import Priors
from sedcore.base.files import write_bytes
from sedcore.labels.table import ClipLabels
from sedcore.models.decoding.alignment import Alignment, align_clip
from sedcore.models.decoding.events import Evidence
from sedcore.models.event_model import Features
from sedcore.models.model import Model
from sedcore.models.networks.settings import NetworkSettings
from sedcore.training.cross_fitting import RefinedAligner, fresh_network
from sedcore.training.examples import Example


@dataclass
class ClipAligner:
    """`model` is the aligner network, and `durations` are the lengths that were fitted to its alignments.

    A `refined` aligner takes its place, and leans towards it if that is the start that `has_won`.
    """

    model: Model
    durations: np.ndarray | None = None
    refined: RefinedAligner | None = None
    has_won: bool = False

    def evidence(self, examples: Sequence[Example]) -> Iterator[Evidence]:
        return (evidence for evidence, _ in self.model.evidence(Features(e.features, 0) for e in examples))

    def forced(self, evidence: Evidence, labels: ClipLabels) -> Alignment:
        if self.durations is not None:
            evidence = Evidence(evidence.scores, self.durations, evidence.settings)
        return align_clip(evidence, labels, self.model.card.classes)

    def align(self, examples: Sequence[Example]) -> Iterator[Alignment]:
        own = map(self.forced, self.evidence(examples), (example.labels for example in examples), strict=True)
        if not self.refined:
            return own
        earlier = (events_of(one.decoded) for one in own) if self.has_won else [None] * len(examples)
        return map(self.refined.align, examples, earlier, strict=True)

    def save(self, path: Path) -> None:
        refined = self.refined and {
            "weights": self.refined.network.state_dict(),
            "alignments": [events.tolist() for events in self.refined.priors.alignments],
            "overlap": self.refined.overlap,
        }
        durations = None if self.durations is None else torch.from_numpy(self.durations)
        torch.save([durations, refined, self.has_won], content := io.BytesIO())
        write_bytes(path, content.getbuffer())

    @classmethod
    def load(cls, path: Path, model: Model, settings: NetworkSettings) -> ClipAligner:
        """`settings` are the refined network's."""
        durations, refined, has_won = torch.load(io.BytesIO(path.read_bytes()), "cpu", weights_only=True)
        if refined:
            classes = model.card.classes
            network = fresh_network(settings, model.card.recipe.features.bands, len(classes))
            network.load_state_dict(refined["weights"])
            priors = Priors([np.reshape(events, (-1, 3)) for events in refined["alignments"]], len(classes))
            refined = RefinedAligner(network.to(model.device).eval(), priors, refined["overlap"], classes)
        return cls(model, None if durations is None else durations.numpy(), refined, has_won)
