"""The align stage, which is forced alignment: labels without times in, timed labels out."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, TypeAdapter

from sedcore.alignment.clips import events_of
from sedcore.audio.probe import Clip
from sedcore.audio.sharding import first_within
from sedcore.base.files import write_bytes, write_json
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.models.decoding.alignment import Alignment, align_clip
from sedcore.models.decoding.durations import fit_durations
from sedcore.models.event_model import Features
from sedcore.models.history import Choice, Progress
from sedcore.models.model import Model
from sedcore.training.clip_aligner import ClipAligner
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
# Fixed, so that the result is the same with any number of workers.
CLIPS_A_SHARD = 1000
# The plan is written last, so it shows that the learning is done.
ALIGNER, SAMPLE, PLAN = "aligner", "sample", "plan"
# Each clip's timed labels, and their log-likelihood ratio, which may be infinite.
ALIGNED = TypeAdapter(dict[str, tuple[ClipLabels, float]], config={"ser_json_inf_nan": "constants"})


class _Plan(BaseModel):
    shards: int
    choices: list[Choice]


class AlignmentWork(NamedTuple):
    """Learn from a sample, align the other clips in shards, and gather. Each step's result is kept.

    `model` is the aligner network, which is one of the starts.
    """

    job: TrainingJob
    stage: AlignStage
    model: Model
    folder: Path

    def _file(self, name: object) -> Path:
        return self.folder / "shards" / str(name)

    def learn(self, labels: LabelTable) -> None:
        if self._file(PLAN).exists():
            return
        job, stride = self.job, self.model.network.stride
        clips = {example: clip for clip, example in job.examples(labels).items()}
        shuffled = sorted(clips, key=lambda example: clips[example].content)
        untimed = [example for example in shuffled if example.labels.kind is not LabelKind.TIMED]
        timed = [e for e in shuffled if e.labels.kind is LabelKind.TIMED and not e.labels.has_unknown_time]
        sample, timed = (_first_frames(examples, SAMPLE_FRAMES * stride) for examples in (untimed, timed))
        aligner, alignments, choices = _learned(self, sample, timed)
        aligner.save(self._file(ALIGNER))
        self._keep(SAMPLE, ((clips[example], own) for example, own in alignments.items()))
        shards = list(batched(untimed[len(sample) :], CLIPS_A_SHARD))
        for number, shard in enumerate(shards):
            write_json(self._file(f"given-{number}"), {clips[e].name: e.labels for e in shard})
        write_json(self._file(PLAN), _Plan(shards=len(shards), choices=choices))

    def _plan(self) -> _Plan:
        return _Plan.model_validate_json(self._file(PLAN).read_bytes())

    def missing_shards(self) -> list[int]:
        return [number for number in range(self._plan().shards) if not self._file(number).exists()]

    def align_shard(self, number: int) -> None:
        given = TypeAdapter(LabelTable).validate_json(self._file(f"given-{number}").read_bytes())
        examples = self.job.examples(given)
        aligner = ClipAligner.load(self._file(ALIGNER), self.model, self.job.recipe.network_of(self.stage))
        self._keep(number, zip(examples, aligner.align(list(examples.values())), strict=True))

    def _keep(self, name: object, alignments: Iterable[tuple[Clip, Alignment]]) -> None:
        table = {
            clip.name: (
                replace(self.model.labels(own.decoded, clip.seconds), confidence=own.confidence),
                float(own.log_likelihood_ratio),
            )
            for clip, own in alignments
        }
        write_bytes(self._file(name), ALIGNED.dump_json(table))

    def gather(self, labels: LabelTable) -> tuple[LabelTable, list[Choice]]:
        """`labels` with times for all. Clips whose labels look wrong are left out."""
        plan, aligned, ratios = self._plan(), dict[str, ClipLabels](), dict[str, float]()
        for part in (SAMPLE, *range(plan.shards)):
            for name, (timed, ratio) in ALIGNED.validate_json(self._file(part).read_bytes()).items():
                aligned[name], ratios[name] = timed, ratio
        suspects = _suspected_label_noise(
            aligned, ratios, self.stage.max_doubted_share, set(self.job.validation)
        )
        return {
            name: aligned.get(name, given) for name, given in labels.items() if name not in suspects
        }, plan.choices


def _learned(
    work: AlignmentWork, sample: list[Example], timed: list[Example]
) -> tuple[ClipAligner, dict[Example, Alignment], list[Choice]]:
    """The aligner, its alignments of the `sample`, and what was chosen on the way."""
    job, stage, model, _ = work
    numbers = {label: index for index, label in enumerate(model.card.classes)}
    times = {example: event_rows(example.labels, numbers, model.clock) for example in timed}
    aligner = _with_durations(model, sample, times, stage.duration_rounds if sample else 0)
    is_ordered = any(example.labels.kind is LabelKind.SEQUENCE for example in sample)
    has_events = any(example.labels.labels for example in sample)
    guesses = _by_base_model(job, model, [*sample, *timed]) if stage.rounds else {}
    if stage.rounds and has_events and (is_ordered or timed or guesses):
        return aligner, *_refine(aligner, work, sample, times, guesses)
    return aligner, dict(zip(sample, aligner.align(sample), strict=True)), []


def _without_times(example: Example) -> ClipLabels:
    is_timed = example.labels.kind is LabelKind.TIMED
    return example.labels.reduced_to(LabelKind.SEQUENCE) if is_timed else example.labels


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
        guess[example] = events = events_of(
            align_clip(evidence, _without_times(example), base.card.classes).decoded
        )
        events[:, 2] = numbers[events[:, 2]]
    return {"base": guess}


def _with_durations(model: Model, sample: Sequence[Example], times: Guess, rounds: int) -> ClipAligner:
    """With lengths learned from the `sample`, and from the clips that have `times`."""
    aligner = ClipAligner(model)
    # Lengths change only the search, so the network reads the sample once.
    evidence = list(aligner.evidence(sample))
    for _ in range(rounds):
        placed = [
            events_of(aligner.forced(own, e.labels).decoded) for own, e in zip(evidence, sample, strict=True)
        ]
        starts, ends, labels = np.concatenate([*placed, *times.values()]).T
        aligner.durations = fit_durations(labels, ends - starts, len(model.card.classes))
    return aligner


def _refine(
    aligner: ClipAligner, work: AlignmentWork, sample: list[Example], times: Guess, guesses: dict[str, Guess]
) -> tuple[dict[Example, Alignment], list[Choice]]:
    """Give `aligner` the best start, refined."""
    (job, stage, model, folder), started = work, time.monotonic()
    setup = Setup(
        examples=sample,
        judges=max(FEWEST_JUDGES, len(_first_frames(sample, JUDGED_FRAMES * model.network.stride))),
        timed=times,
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

    known = [*sample, *times]
    by_network = {
        example: events_of(aligner.forced(evidence, _without_times(example)).decoded)
        for example, evidence in zip(known, aligner.evidence(known), strict=True)
    }
    winner, best, scores = best_candidate(setup, stage, guesses | {"network": by_network}, on_round)
    alignments = refine(best, stage.rounds, on_round)
    aligner.refined, aligner.has_won = best.aligner(), winner == "network"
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
