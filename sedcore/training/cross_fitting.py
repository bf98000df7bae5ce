"""Improving an alignment with two small networks, each of which realigns the clips that the other learned.

A network that realigned its own clips would repeat their mistakes. Its detections in the other half also
tell how good the alignment was, with no times: a wrong one teaches nothing that carries over.
"""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from sedcore.alignment.agreement import agreement, covered_share
from sedcore.alignment.clips import Events, events_of
from sedcore.alignment.priors import Priors
from sedcore.base.clock import Clock
from sedcore.labels.table import ClipLabels, Event
from sedcore.models.decoding.alignment import Alignment, align_clip
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.semi_markov import packed_scores
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.networks.base import Network, build_network
from sedcore.models.networks.inference import frame_outputs
from sedcore.models.networks.settings import NetworkSettings
from sedcore.training.examples import Example
from sedcore.training.loop import Fit
from sedcore.training.losses.frames import FrameLoss
from sedcore.training.losses.settings import FrameLossSettings
from sedcore.training.settings import TrainingSettings

OBJECTIVE = FrameLossSettings(kind="frames", crop_frames=96, background_share=0.3, empty_share=0)
ALIGNING = SearchSettings(frame_weight=0.2, frame_bonus=0, edge_weight=0.5)
ALIGNING_WITH_OVERLAP = ALIGNING.model_copy(update={"align_overlap": True, "frame_bonus": 1})
DETECTING = [
    SearchSettings(overlap=overlap, frame_weight=0.2, frame_bonus=1.5, event_bonus=bonus, min_score=-100)
    for overlap in (False, True)
    for bonus in (2, 5)
]
# Clips with times are repeated until they are about this share of what a network learns from.
TIMED_SHARE = 0.25
# Labels that may overlap always fit a little better, so this many must also lie under another.
LEAST_COVERED_SHARE = 0.2
LEAST_GAIN = 0.05


@dataclass(frozen=True)
class Setup:
    """What all candidates share. `examples` lack times, and the first `judges` of them judge."""

    examples: Sequence[Example]
    judges: int
    timed: Mapping[Example, Events]
    classes: Sequence[str]
    clock: Clock
    network: NetworkSettings
    training: TrainingSettings
    device: torch.device

    def labels(self, events: Events) -> ClipLabels:
        seconds = self.clock.centre
        return ClipLabels.timed(
            Event(seconds(start - 0.5), seconds(end - 0.5), self.classes[int(label)])
            for start, end, label in events.tolist()
        )


def fresh_network(settings: NetworkSettings, bands: int, class_count: int) -> Network:
    return build_network(settings, bands, OBJECTIVE.layout.width(class_count))


@dataclass(frozen=True)
class RefinedAligner:
    """One of a candidate's networks, for clips that it has not learned."""

    network: Network
    priors: Priors
    overlap: bool
    classes: Sequence[str]

    def scores(self, example: Example) -> FrameScores:
        logits = frame_outputs(self.network, torch.tensor(example.features)[None]).logits[0]
        return FrameScores.of(packed_scores(logits).numpy())

    def forced(
        self, example: Example, scores: FrameScores, overlap: bool, earlier: Events | None
    ) -> Alignment:
        settings = ALIGNING_WITH_OVERLAP if overlap else ALIGNING
        evidence = Evidence(self.priors.conditioned(scores, earlier), self.priors.durations, settings)
        return align_clip(evidence, example.labels, self.classes, self.priors.gaps)

    def align(self, example: Example, earlier: Events | None) -> Alignment:
        """Leaning towards `earlier`, unless events overlap: it may have been made one at a time."""
        return self.forced(example, self.scores(example), self.overlap, None if self.overlap else earlier)


class Candidate:
    """An alignment of some of the examples, and the networks that learn from it."""

    def __init__(self, setup: Setup, events: Mapping[Example, Events]) -> None:
        self.setup, self.events, self.rounds = setup, dict(events), 0
        self.overlap, self.fit, self.score = False, 0.0, 0.0
        self._halves = {example: index % 2 for index, example in enumerate(setup.examples)}
        torch.manual_seed(setup.training.seed)
        bands = setup.examples[0].features.shape[1]
        self._networks = [fresh_network(setup.network, bands, len(setup.classes)) for _ in range(2)]

    def learn(self) -> None:
        """Train each network further on its half, and on the timed clips."""
        setup = self.setup
        self.priors = Priors([*self.events.values(), *setup.timed.values()], len(setup.classes))
        sound = {example: events for example, events in self.events.items() if self.priors.is_sound(events)}
        training = setup.training.model_copy(update={"seed": (setup.training.seed + self.rounds) % 2**32})
        for half, network in enumerate(self._networks):
            own = {example: events for example, events in sound.items() if self._halves[example] == half}
            if not any(map(len, own.values())):
                own = sound if any(map(len, sound.values())) else self.events
            repeats = max(1, round(TIMED_SHARE / (1 - TIMED_SHARE) * len(own) / max(1, len(setup.timed))))
            examples = [replace(example, labels=setup.labels(events)) for example, events in own.items()]
            objective = FrameLoss(OBJECTIVE, training, setup.classes, setup.clock, setup.network.stride)
            with tempfile.TemporaryDirectory() as folder:
                Fit(network, objective, training, Path(folder), setup.device).run(
                    examples + repeats * list(setup.timed), []
                )
        self.rounds += 1

    def judge(self) -> None:
        """Set `score`, from 0 to 1, and whether events may `overlap`.

        The detections in held-out clips should match the clips' labels wherever those fit best, and
        should also fall just where the alignment had them.
        """
        judges = self.setup.examples[: self.setup.judges]
        scores = {example: self.aligner(example).scores(example) for example in judges}
        options = [
            {
                e: events_of(decode_events(Evidence(scores[e], self.priors.durations, settings)))
                for e in judges
            }
            for settings in DETECTING
        ]
        forced = {
            overlap: {
                e: events_of(self.aligner(e).forced(e, scores[e], overlap, None).decoded) for e in judges
            }
            for overlap in (False, True)
        }
        fits = {
            overlap: max(agreement((placed[e], found[e]) for e in judges) for found in options)
            for overlap, placed in forced.items()
        }
        aligned = [example for example in judges if example in self.events]
        exact = max(
            agreement(((self.events[e], found[e]) for e in aligned), exactly=True) for found in options
        )
        self.overlap = fits[True] > fits[False] and covered_share(forced[True].values()) > LEAST_COVERED_SHARE
        self.fit = fits[self.overlap]
        self.score = (self.fit + exact) / 2

    def aligner(self, example: Example | None = None) -> RefinedAligner:
        """For one of the examples, or else for any other clip."""
        network = self._networks[1 - self._halves[example] if example else 1]
        return RefinedAligner(network, self.priors, self.overlap, self.setup.classes)

    def realign(self) -> dict[Example, Alignment]:
        aligned = {e: self.aligner(e).align(e, self.events.get(e)) for e in self.setup.examples}
        self.events = {example: events_of(alignment.decoded) for example, alignment in aligned.items()}
        return aligned


def is_better(score: float, rival: float) -> bool:
    """By more than noise: a point, and a share of what the rival lacks."""
    return score > rival + max(0.01, LEAST_GAIN * (1 - rival))
