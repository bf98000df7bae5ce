"""The page in a model's folder: its verdict, with examples of what each class has learned."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from sedcore.labels.table import Event, LabelKind, LabelTable
from sedcore.models.card import read_card
from sedcore.models.history import Progress
from sedcore.training.job import TrainingJob
from seqsed.reports.examples import examples_of, spread
from seqsed.reports.html import render_page
from seqsed.reports.verdict import class_verdicts, summary

MOST_EXAMPLES, EXAMPLES_OF_A_CLASS = 120, (1, 4)
DETECTED_CLIPS, LISTED_SUSPECTS = 200, 20
# A clip whose labels fit it worse than this is listed, even if training kept it.
SUSPECT_CONFIDENCE = 0.3


def verdict_page(job: TrainingJob, folder: Path) -> bytes:
    card, learned = read_card(folder), job.labels_before(len(job.recipe.stages))
    is_aligned = all(labels.kind is LabelKind.TIMED for labels in learned.values())
    table = learned if is_aligned else _detections(job, folder)
    by_class: dict[str, list[tuple[str, Path, Event]]] = defaultdict(list)
    for clip in job.clips:
        name = clip.name.partition("#t=")[0]
        for onset, offset, label, _ in table[clip.name].events if clip.name in table else ():
            by_class[label].append((name, clip.path, Event(clip.start + onset, clip.start + offset, label)))
    each = int(np.clip(MOST_EXAMPLES // len(card.classes), *EXAMPLES_OF_A_CLASS))
    fits = {name: learned[name].confidence if name in learned else 0 for name in job.labels}
    suspects = sorted(
        (fit, name) for name, fit in fits.items() if fit is not None and fit < SUSPECT_CONFIDENCE
    )
    rate = card.recipe.features.sample_rate
    return render_page(
        "verdict.html",
        card=card,
        summary=summary(card),
        is_aligned=is_aligned,
        classes=[(own, examples_of(spread(by_class[own.label], each), rate)) for own in class_verdicts(card)],
        curves={name: _curve(fit) for name, fit in card.history.items() if fit.epochs},
        suspects=[(name, job.labels[name], name not in learned) for _, name in suspects[:LISTED_SUSPECTS]],
        suspect_count=len(suspects),
    )


def _detections(job: TrainingJob, folder: Path) -> LabelTable:
    from sedcore.models.model import Model
    from sedcore.models.recordings import detect_stored

    return detect_stored(Model.load(folder, device="cpu"), spread(job.clips, DETECTED_CLIPS), job.work)


def _curve(fit: Progress) -> dict[str, Any]:
    """Each loss by epoch, as points in a square from 0 to 100 whose top is the highest loss."""
    losses = {
        "training": [epoch.training_loss for epoch in fit.epochs],
        "validation": [epoch.validation_loss for epoch in fit.epochs if epoch.validation_loss is not None],
    }
    low, high = (
        min(0, *losses["training"], *losses["validation"]),
        max(1e-9, *losses["training"], *losses["validation"]),
    )
    lines = {
        name: " ".join(
            f"{100 * i / max(1, len(own) - 1):.1f},{100 * (high - y) / (high - low):.1f}"
            for i, y in enumerate(own)
        )
        for name, own in losses.items()
    }
    return {"lines": lines, "low": low, "high": high, "fit": fit}
