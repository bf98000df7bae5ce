"""Detection and alignment on audio files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sedcore.audio import probe, read_audio
from sedcore.errors import InputError, refuse
from sedcore.labels.checks import misfit
from sedcore.labels.table import LabelKind, LabelTable
from sedcore.model import Features, Model

OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class Detections:
    """The events of each file that could be read, and why each other file could not."""

    table: LabelTable
    skipped: list[str]


def _features(model: Model, path: Path) -> Features:
    sample_rate = model.card.recipe.features.sample_rate
    samples = read_audio(path, sample_rate=sample_rate)
    return Features(model.features(samples), len(samples) / sample_rate)


class _Reader:
    """Each readable file's features in turn. Afterwards it knows which files those were."""

    def __init__(self, model: Model, paths: Mapping[str, Path], on_progress: OnProgress | None) -> None:
        self.names: list[str] = []
        self.skipped: list[str] = []
        self._model, self._paths, self._on_progress = model, paths, on_progress

    def __iter__(self) -> Iterator[Features]:
        for index, (name, path) in enumerate(self._paths.items()):
            if self._on_progress:
                self._on_progress(index / len(self._paths))
            try:
                features = _features(self._model, path)
            except InputError as error:
                self.skipped.append(str(error))
            else:
                self.names.append(name)
                yield features


def detect_files(
    model: Model,
    paths: Mapping[str, Path],
    *,
    scores_folder: Path | None = None,
    on_progress: OnProgress | None = None,
) -> Detections:
    reader, on_scores = _Reader(model, paths, on_progress), None
    if scores_folder:
        from sedcore.metrics.psds import score_files, write_frame_scores

        # The library refuses any other file in the folder, so it cannot carry our mark.
        files = score_files(scores_folder, paths)
        if scores_folder.exists() and set(scores_folder.iterdir()) - set(files.values()):
            raise InputError(f"{scores_folder}: holds other files; choose a new or empty folder")
        names = iter(reader.names)

        def on_scores(scores: np.ndarray, seconds: float) -> None:
            write_frame_scores(files[next(names)], scores, model.card.classes, model.clock, seconds)

    found = list(model.detect(reader, on_scores))
    return Detections(dict(zip(reader.names, found, strict=True)), reader.skipped)


def align_files(
    model: Model, paths: Mapping[str, Path], labels: LabelTable, *, on_progress: OnProgress | None = None
) -> Detections:
    """Time the labels of each file that has some. The least confident file comes first."""
    labels = {
        name: given.reduced_to(LabelKind.BOUNDARIES) if given.kind is LabelKind.TIMED else given
        for name, given in labels.items()
    }
    known = set(model.card.classes)
    problems = [
        f"{given.origin}: the model does not know the class '{label}'"
        for given in labels.values()
        for label in sorted(set(given.labels) - known)
    ]
    problems += filter(
        None, (misfit(name, labels[name], probe(paths[name])[0], model.clock) for name in labels)
    )
    refuse(problems)
    reader = _Reader(model, {name: paths[name] for name in labels}, on_progress)
    # The reader has always named a clip by the time that its labels are asked for.
    aligned = list(model.align(reader, (labels[name] for name in reader.names)))
    rows = sorted(zip(reader.names, aligned, strict=True), key=lambda row: row[1].confidence or 0)
    return Detections(dict(rows), reader.skipped)
