"""Forced alignment of audio files by a trained model."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sedcore.audio.probe import Clip, probe_clips
from sedcore.audio.read import stream_audio
from sedcore.base.errors import InputError, refuse
from sedcore.features.extract import feature_blocks
from sedcore.features.front_ends import FrontEnd
from sedcore.labels.checks import misfit
from sedcore.labels.table import ClipLabels, LabelKind, LabelTable
from sedcore.models.event_model import Features
from sedcore.models.model import Model
from sedcore.models.threads import map_batches


def whole_features(model: Model, path: Path, seconds: float, channel: int | None = None) -> Features:
    def rows(front_end: FrontEnd) -> np.ndarray:
        samples = stream_audio(path, sample_rate=model.clock.sample_rate, channel=channel)
        return np.concatenate(list(feature_blocks(front_end, samples)))

    return Features(rows(model.front_end), seconds, rows(model.encoder) if model.encoder else None)


def align_files(
    model: Model,
    paths: Mapping[str, Path],
    labels: LabelTable,
    on_progress: Callable[[float], None] = lambda _: None,
    *,
    channel: int | None = None,
) -> tuple[LabelTable, list[str]]:
    """Forced alignment of audio files: timed labels, the least confident first, and why any was skipped.

    Args:
        paths: The files, by the names that `labels` gives them.
        labels: Of any kind. Times are dropped, and only the order of their boundaries is kept.
        on_progress: Is given the share of the files that is done.
        channel: The channel to read, from 1. By default all are mixed.

    Example:
        >>> timed, skipped = align_files(model, find_audio(Path("audio")), read_labels(Path("order.tsv")))
    """
    labels = {
        name: given.reduced_to(LabelKind.BOUNDARIES) if given.kind is LabelKind.TIMED else given
        for name, given in labels.items()
    }
    known, skipped = set(model.card.classes), list[str]()
    refuse(
        [
            f"{given.origin}: the model does not know the class '{label}'"
            for given in labels.values()
            for label in sorted(set(given.labels) - known)
        ]
    )
    clips = probe_clips({name: paths[name] for name in labels}, skipped)
    refuse([fault for c in clips if (fault := misfit(c.name, labels[c.name], c.seconds, model.clock))])

    aligned = {}
    results = map_batches(model, partial(_align, model, labels, channel), clips, lambda clip: clip.seconds)
    for done, (name, result) in enumerate(results, start=1):
        if isinstance(result, InputError):
            skipped.append(str(result))
        else:
            aligned[name] = result
        on_progress(done / len(clips))
    return dict(sorted(aligned.items(), key=lambda row: row[1].confidence or 0)), skipped


def _align(
    model: Model, labels: LabelTable, channel: int | None, clips: Sequence[Clip]
) -> list[tuple[str, ClipLabels | InputError]]:
    features, faults = {}, []
    for clip in clips:
        try:
            features[clip.name] = whole_features(model, clip.path, clip.seconds, channel)
        except InputError as error:
            faults.append((clip.name, error))
    aligned = model.align(features.values(), (labels[name] for name in features))
    return [*zip(features, aligned, strict=True), *faults]
