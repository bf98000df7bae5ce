"""Stages that give pseudo-labels to unlabelled clips."""

from collections.abc import Sequence

import numpy as np
import torch

from sedcore.audio.survey import Clip
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.models.model import Model
from sedcore.models.recordings import detect_stored
from sedcore.training.job import TrainingJob
from sedcore.training.losses.tags import clip_probabilities
from sedcore.training.recipes.schema import DetectStage

UNSEEN_CLASS_THRESHOLD = 0.5


def best_thresholds(probabilities: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """For each class, the threshold with the best F on these clips. Both inputs are (clips, classes)."""
    order = np.argsort(-probabilities, axis=0, kind="stable")
    ranked = np.take_along_axis(probabilities, order, 0)
    correct = np.take_along_axis(tags, order, 0).cumsum(0)
    f = 2 * correct / (np.arange(1, len(tags) + 1)[:, None] + tags.sum(axis=0))
    midway = (ranked + np.concatenate([ranked[1:], np.zeros_like(ranked[:1])])) / 2
    best = midway[f.argmax(axis=0), np.arange(tags.shape[1])]
    return np.where(tags.any(axis=0), best, UNSEEN_CLASS_THRESHOLD)


def tag_unlabelled(job: TrainingJob, model: Model, labels: LabelTable) -> LabelTable:
    """Add tags for the unlabelled clips, with thresholds picked on the validation clips."""

    def probabilities(clips: Sequence[Clip]) -> np.ndarray:
        batches = (output.logits for output, _ in model.batched_outputs(model.stored(clips, job.work)))
        pooled = [
            clip_probabilities(logits, torch.ones(logits.shape[:2]), len(job.classes)) for logits in batches
        ]
        return torch.cat(pooled).numpy()

    held_out = job.validation_clips
    tags = np.array([[label in labels[clip.name].labels for label in job.classes] for clip in held_out])
    chosen = probabilities(job.unlabelled) > best_thresholds(probabilities(held_out), tags)
    return labels | {
        clip.name: ClipLabels(LabelKind.TAGS, tokens=tuple(job.classes[i] for i in np.flatnonzero(row)))
        for clip, row in zip(job.unlabelled, chosen, strict=True)
    }


def detect_unlabelled(job: TrainingJob, stage: DetectStage, model: Model, labels: LabelTable) -> LabelTable:
    """Add timed pseudo-labels for the unlabelled clips in which the model is fairly sure of its events.

    Tagged clips are aligned again: a detector places tags far better than the aligner, which sees little.
    """
    tagged = [c for c in job.clips if job.labels[c.name].kind is LabelKind.TAGS and c.name in labels]
    aligned = model.align(model.stored(tagged, job.work), (job.labels[clip.name] for clip in tagged))
    labels = labels | dict(zip((clip.name for clip in tagged), aligned, strict=True))

    def is_sure(detected: ClipLabels) -> bool:
        unsure = sum((event.confidence or 0) < stage.min_confidence for event in detected.events)
        return unsure <= stage.max_unsure_share * len(detected.events)

    found = detect_stored(model, job.unlabelled, job.work)
    return labels | {name: detected for name, detected in found.items() if is_sure(detected)}
