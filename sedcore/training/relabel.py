"""The align stage, which is forced alignment: labels without times in, timed labels out."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedcore.alignment.clips import events_of
from sedcore.audio.sharding import first_within
from sedcore.labels.table import LabelKind, LabelTable
from sedcore.models.decoding.alignment import Alignment, align_clip
from sedcore.models.decoding.durations import fit_durations
from sedcore.models.decoding.events import Evidence
from sedcore.models.event_model import Features
from sedcore.models.history import Choice, Progress
from sedcore.models.model import Model
from sedcore.training.contest import Guess, best_candidate, refine
from sedcore.training.cross_fitting import Setup
from sedcore.training.examples import Example
from sedcore.training.job import TrainingJob
from sedcore.training.recipes.schema import AlignStage
from sedcore.training.targets import event_rows

# The alignment is learned from a sample of so many frames, and judged on the first of them.
SAMPLE_FRAMES, JUDGED_FRAMES = 200_000, 40_000
FEWEST_JUDGES = 30
# Label noise is suspected where the log-likelihood ratio is several times the usual, and large in itself.
USUAL_QUANTILE = 0.85
SUSPECT_FACTOR = 4
LEAST_SUSPECT_RATIO = 3.0


def align_labels(
    job: TrainingJob, stage: AlignStage, model: Model, labels: LabelTable, folder: Path
) -> tuple[LabelTable, list[Choice]]:
    """Time every clip that has no times, with the aligner network `model` as one start.

    Clips whose labels look wrong are left out of the result.
    """
    clips = {example: clip for clip, example in job.examples(labels).items()}
    shuffled = sorted(clips, key=lambda example: clips[example].content)
    untimed = [example for example in shuffled if example.labels.kind is not LabelKind.TIMED]
    timed = [
        example
        for example in shuffled
        if example.labels.kind is LabelKind.TIMED and not example.labels.has_unknown_time
    ]
    stride = model.network.stride
    sample, timed = (_first_frames(examples, SAMPLE_FRAMES * stride) for examples in (untimed, timed))
    network = _NetworkAligner(model, stage, sample, timed)
    is_ordered = any(example.labels.kind is LabelKind.SEQUENCE for example in sample)
    has_events = any(example.labels.labels for example in sample)
    guesses = _by_base_model(job, model, [*sample, *timed]) if stage.rounds else {}
    if stage.rounds and has_events and (is_ordered or timed or guesses):
        alignments, choices = _refined(job, stage, network, guesses, untimed, folder)
    else:
        alignments, choices = dict(zip(untimed, network.align(untimed), strict=True)), []
    aligned = {
        clips[example].name: replace(
            model.labels(alignment.decoded, clips[example].seconds), confidence=alignment.confidence
        )
        for example, alignment in alignments.items()
    }
    ratios = {clips[example].name: own.log_likelihood_ratio for example, own in alignments.items()}
    suspects = _suspected_label_noise(aligned, ratios, stage.max_doubted_share, set(job.validation))
    return {name: aligned.get(name, given) for name, given in labels.items() if name not in suspects}, choices


def _first_frames(examples: list[Example], frames: int) -> list[Example]:
    return first_within(examples, frames, lambda example: example.frames)


def _by_base_model(job: TrainingJob, aligner: Model, examples: Sequence[Example]) -> dict[str, Guess]:
    """One more start, if the model that is being fine-tuned already knows every class."""
    if not job.base or not set(aligner.card.classes) <= set(job.base.card.classes):
        return {}
    base = Model.load(job.base.folder, device=str(aligner.device))
    numbers = np.searchsorted(aligner.card.classes, base.card.classes)
    guess = {}
    for example, (evidence, _) in zip(
        examples, base.evidence(Features(e.features, 0) for e in examples), strict=True
    ):
        is_timed = example.labels.kind is LabelKind.TIMED
        labels = example.labels.reduced_to(LabelKind.SEQUENCE) if is_timed else example.labels
        guess[example] = events = events_of(align_clip(evidence, labels, base.card.classes).decoded)
        events[:, 2] = numbers[events[:, 2]]
    return {"base": guess}


class _NetworkAligner:
    """Forced alignment by the aligner network, with lengths learned from a `sample` and the `timed` clips."""

    def __init__(
        self, model: Model, stage: AlignStage, sample: list[Example], timed: Sequence[Example]
    ) -> None:
        self.model, self.sample, self.durations = model, sample, None
        numbers = {label: index for index, label in enumerate(model.card.classes)}
        self.timed = {example: event_rows(example.labels, numbers, model.clock) for example in timed}
        # Lengths change only the search, so the network reads the sample once.
        evidence = list(self._evidence(sample))
        for _ in range(stage.duration_rounds if sample else 0):
            placed = [events_of(self._align(*pair).decoded) for pair in zip(evidence, sample, strict=True)]
            starts, ends, labels = np.concatenate([*placed, *self.timed.values()]).T
            self.durations = fit_durations(labels, ends - starts, len(numbers))

    def align(self, examples: Sequence[Example]) -> Iterator[Alignment]:
        return map(self._align, self._evidence(examples), examples, strict=True)

    def _evidence(self, examples: Sequence[Example]) -> Iterator[Evidence]:
        return (evidence for evidence, _ in self.model.evidence(Features(e.features, 0) for e in examples))

    def _align(self, evidence: Evidence, example: Example) -> Alignment:
        if self.durations is not None:
            evidence = Evidence(evidence.scores, self.durations, evidence.settings)
        labels = example.labels.reduced_to(LabelKind.SEQUENCE) if example in self.timed else example.labels
        return align_clip(evidence, labels, self.model.card.classes)


def _refined(
    job: TrainingJob,
    stage: AlignStage,
    network: _NetworkAligner,
    guesses: dict[str, Guess],
    untimed: Sequence[Example],
    folder: Path,
) -> tuple[dict[Example, Alignment], list[Choice]]:
    model, sample, started = network.model, network.sample, time.monotonic()
    setup = Setup(
        examples=sample,
        judges=max(FEWEST_JUDGES, len(_first_frames(sample, JUDGED_FRAMES * model.network.stride))),
        timed=network.timed,
        classes=model.card.classes,
        clock=model.clock,
        network=job.recipe.network_of(stage),
        training=job.recipe.training_of(stage),
        device=model.device,
    )
    progress = Progress()

    def on_round() -> None:
        progress.done += 1 / (len(stage.starts) + stage.rounds)
        progress.seconds = time.monotonic() - started
        progress.write(folder)

    def by_network(examples: Sequence[Example]) -> Iterator[np.ndarray]:
        return (events_of(alignment.decoded) for alignment in network.align(examples))

    known = [*sample, *network.timed]
    winner, best, scores = best_candidate(
        setup, stage, guesses | {"network": dict(zip(known, by_network(known), strict=True))}, on_round
    )
    rest = untimed[len(sample) :]
    earlier = by_network(rest) if winner == "network" else [None] * len(rest)
    alignments = refine(best, stage.rounds, on_round)
    alignments |= {e: best.align(e, events) for e, events in zip(rest, earlier, strict=True)}
    ranking = ", ".join(f"{name} {score:.0%}" for name, score in scores.items())
    return alignments, [
        Choice(setting=f"{stage.name}.start", value=winner, reason=f"held-out agreement: {ranking}"),
        Choice(
            setting=f"{stage.name}.overlap",
            value=best.overlap,
            reason=f"after {best.rounds} rounds, {best.fit:.0%} of held-out labels are found",
        ),
    ]


def _suspected_label_noise(
    aligned: LabelTable, ratios: Mapping[str, float], max_share: float, protected: set[str]
) -> set[str]:
    """The clips whose log-likelihood `ratios` stand far over the rest."""
    if not aligned:
        return set()
    usual = float(np.quantile(list(ratios.values()), USUAL_QUANTILE))
    limit = max(LEAST_SUSPECT_RATIO, SUSPECT_FACTOR * usual)
    candidates = {name: set(labels.labels) for name, labels in aligned.items() if name not in protected}
    total = Counter(label for classes in candidates.values() for label in classes)
    left, suspects = total.copy(), set()
    worst_first = sorted(candidates, key=ratios.__getitem__, reverse=True)
    for name in worst_first[: int(max_share * len(candidates))]:
        # A rare class fits badly because it is rare, so each class keeps most of its clips.
        if ratios[name] > limit and all(left[c] - 1 >= 0.75 * total[c] for c in candidates[name]):
            left.subtract(candidates[name])
            suspects.add(name)
    return suspects
