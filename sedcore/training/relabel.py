"""The align stage: labels without times in, timed labels out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import cast

import numpy as np
import torch

from sedcore.audio.survey import Clip
from sedcore.decoding.alignment import shortfall_of
from sedcore.decoding.durations import fit_durations
from sedcore.labels.table import LabelKind, LabelTable
from sedcore.model import Model
from sedcore.networks.frame_net import FrameNet
from sedcore.recipes.schema import AlignStage
from sedcore.training.job import TrainingJob

DURATION_CLIPS, DURATION_FRAMES = 1500, 500_000
# A label is doubted if it falls several times as far short as most do, and far in itself.
USUAL_QUANTILE = 0.85
DOUBT_FACTOR = 4
LEAST_DOUBTED_SHORTFALL = 3.0


def align_labels(job: TrainingJob, stage: AlignStage, model: Model, labels: LabelTable) -> LabelTable:
    """Time every clip that has no times. Clips whose labels look wrong are left out of the result."""
    timed = {name: given for name, given in labels.items() if given.kind is LabelKind.TIMED}
    clips = sorted((clip for clip in job.clips if clip.name not in timed), key=lambda clip: clip.digest)

    ends = accumulate(model.clock.frame_count(clip.seconds) for clip in clips[:DURATION_CLIPS])
    count = 1 + sum(end < DURATION_FRAMES for end in ends)
    sample, rest = (sorted(part, key=lambda clip: clip.seconds) for part in (clips[:count], clips[count:]))

    def outputs(part: Sequence[Clip]) -> Iterator[tuple[torch.Tensor, list[float]]]:
        return ((out.logits, seconds) for out, seconds in model.batched_outputs(model.stored(part, job.work)))

    # Lengths change only the search, so the network hears the sample once.
    heard, numbers = list(outputs(sample)), {label: index for index, label in enumerate(job.classes)}
    for _ in range(stage.duration_rounds):
        placed = model.align_outputs(heard, (labels[clip.name] for clip in sample), judged=False)
        events = [event for known in (*timed.values(), *placed) for event in known.events]
        frames = [(event.offset - event.onset) / model.clock.frame_seconds for event in events]
        durations = fit_durations([numbers[event.label] for event in events], frames, len(numbers))
        cast(FrameNet, model.network).durations.copy_(torch.from_numpy(durations))
    names = [clip.name for clip in (*sample, *rest)]
    found = model.align_outputs(chain(heard, outputs(rest)), (labels[name] for name in names))
    aligned = dict(zip(names, found, strict=True))
    doubted = _doubted(aligned, stage.max_doubted_share, protected=set(job.validation))
    return {name: aligned.get(name, given) for name, given in labels.items() if name not in doubted}


def _doubted(aligned: LabelTable, max_share: float, protected: set[str]) -> set[str]:
    if not aligned:
        return set()
    shortfall = {name: shortfall_of(labels.confidence or 1.0) for name, labels in aligned.items()}
    usual = float(np.quantile(list(shortfall.values()), USUAL_QUANTILE))
    limit = max(LEAST_DOUBTED_SHORTFALL, DOUBT_FACTOR * usual)
    candidates = {name: set(labels.labels) for name, labels in aligned.items() if name not in protected}
    total = Counter(label for classes in candidates.values() for label in classes)
    left, doubted = total.copy(), set()
    worst_first = sorted(candidates, key=shortfall.__getitem__, reverse=True)
    for name in worst_first[: int(max_share * len(candidates))]:
        # A rare class fits badly because it is rare, so each class keeps most of its clips.
        if shortfall[name] > limit and all(left[c] - 1 >= 0.75 * total[c] for c in candidates[name]):
            left.subtract(candidates[name])
            doubted.add(name)
    return doubted
