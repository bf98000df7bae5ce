"""Fitting the search decoder's settings to validation clips."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from sedcore.alignment.agreement import agreement
from sedcore.alignment.clips import Events, events_of
from sedcore.audio.sharding import first_within
from sedcore.labels.chain import OVERLAPPING_SHARE, overlapping_share
from sedcore.labels.table import LabelTable
from sedcore.models.decoding.events import Evidence, decode_events
from sedcore.models.decoding.settings import FITTED_DECODER_VALUES, SearchSettings
from sedcore.models.history import Choice
from sedcore.models.model import Model
from sedcore.training.job import TrainingJob
from sedcore.training.targets import coverage_rows, event_rows, known_frames

MOST_FRAMES = 40_000
SWEEPS = 2
# A change must gain this many times 1 / sqrt(events), so that few clips leave the defaults as they are.
LEAST_GAIN = 0.06


def fit_model_decoder(job: TrainingJob, model: Model, labels: LabelTable) -> None:
    """Change the decoder in the model's card to suit the job's data. `labels` are what the model learned."""
    decoder, choices = model.card.recipe.decoder, model.card.choices
    if not (job.recipe.adapts and isinstance(decoder, SearchSettings)):
        return
    shuffled = sorted(job.validation_clips, key=lambda clip: clip.content)
    clips = first_within(shuffled, MOST_FRAMES, lambda clip: model.clock.frame_count(clip.seconds))
    if any(labels[clip.name].events for clip in clips):
        numbers = {label: index for index, label in enumerate(job.classes)}
        reference = [event_rows(labels[clip.name], numbers, model.clock) for clip in clips]
        evidence = [own for own, _ in model.evidence(model.stored(clips, job.work))]
        coverage = [coverage_rows(labels[clip.name], numbers, model.clock) for clip in clips]
        fitted, before, after = fit_decoder(evidence, reference, job.fitted, coverage)
        reason = f"agreement with the validation clips goes from {before:.0%} to {after:.0%}"
        changed = {f"decoder.{name}": value for name, value in fitted if value != getattr(decoder, name)}
        choices = [choice for choice in choices if choice.setting not in changed]
        choices += [Choice(setting=setting, value=value, reason=reason) for setting, value in changed.items()]
        decoder = fitted
    if overlapping_share(labels) > OVERLAPPING_SHARE:
        decoder = decoder.model_copy(update={"align_overlap": True})
    model.tune_decoder(decoder)
    model.card = model.card.model_copy(update={"choices": choices})


def fit_decoder(
    evidence: Sequence[Evidence],
    reference: Sequence[Events],
    fields: Collection[str],
    coverage: Sequence[np.ndarray] = (),
) -> tuple[SearchSettings, float, float]:
    """The best settings by coordinate ascent on `fields`, and the agreement before and after.

    `reference` holds each clip's timed labels, or else its forced alignment. `coverage` has its
    `coverage_rows`, and a detection that lies mostly in unknown time is not judged.
    """
    known = {
        index: known_frames(rows, np.arange(len(own.scores)) + 0.5, len(own.durations))
        for index, (own, rows) in enumerate(zip(evidence, coverage, strict=False))
        if len(rows)
    }
    scores: dict[SearchSettings, float] = {}

    def score(settings: SearchSettings) -> float:
        if settings not in scores:
            found = [events_of(decode_events(Evidence(e.scores, e.durations, settings))) for e in evidence]
            for index, frames in known.items():
                found[index] = found[index][[frames[a:b, c].mean() >= 0.5 for a, b, c in found[index]]]
            pairs = list(zip(reference, found, strict=True))
            scores[settings] = (agreement(pairs) + agreement(pairs, exactly=True)) / 2
        return scores[settings]

    def changed(settings: SearchSettings, field: str, value: Any) -> SearchSettings:
        return settings.model_copy(update={field: value})

    first = best = evidence[0].settings
    least_gain = LEAST_GAIN / math.sqrt(max(1, sum(map(len, reference))))
    for field in SWEEPS * [field for field in FITTED_DECODER_VALUES if field in fields]:
        rival = max((changed(best, field, value) for value in FITTED_DECODER_VALUES[field]), key=score)
        if score(rival) > score(best) + least_gain:
            best = rival
    return best, score(first), score(best)
