"""seqsed in a notebook: paths or arrays in, DataFrames out, and no Prefect or Dask."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from sedcore.alignment.recordings import align_files
from sedcore.audio.arrays import array_blocks
from sedcore.audio.find import find_all_audio, find_audio
from sedcore.audio.read import MonoStream
from sedcore.base.errors import InputError, refuse
from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import MODEL
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import corpus_of
from sedcore.labels import read, write
from sedcore.labels.checks import rows_without_audio
from sedcore.labels.formats.records import columns_of, records_of
from sedcore.labels.names import ARRAY_NAME, Loose, matched
from sedcore.labels.table import Format, LabelKind, LabelTable, combine_tables, confident, poorest_kind
from sedcore.metrics import evaluate as scoring
from sedcore.metrics.counts import ScoringSettings
from sedcore.models.drift import DetectionResult
from sedcore.models.export import export_onnx
from sedcore.models.fitness import vetted
from sedcore.models.model import Model
from sedcore.models.recordings import OnScores, detect_files, detect_recordings, sample_excerpts
from seqsed.operations.options import recipe_changes
from seqsed.storage.registry import model_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type StrPath = str | os.PathLike[str]
type Audio = StrPath | np.ndarray | torch.Tensor
type Labels = StrPath | pd.DataFrame

ARRAYS = (np.ndarray, torch.Tensor)
PLOT_SECONDS = 60.0


class Detector:
    """A trained model. An array of audio has shape (samples,), or samples and channels in either order."""

    def __init__(self, model: Model, files: Sequence[Path] = ()) -> None:
        self._model, self._files = model, files

    def __repr__(self) -> str:
        return (
            f"<Detector: {self._model.card.recipe.name}, {len(self.classes)} classes, {self.sample_rate} Hz>"
        )

    @property
    def classes(self) -> list[str]:
        return list(self._model.card.classes)

    @property
    def sample_rate(self) -> int:
        return self._model.clock.sample_rate

    def detect(
        self,
        audio: Audio | Sequence[StrPath],
        sample_rate: float | None = None,
        *,
        min_confidence: float = 0,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """The events in an array, a file, a folder or a list of them. One with none has a row of its name."""
        results: list[tuple[str, DetectionResult | InputError]]
        if isinstance(audio, ARRAYS):
            results = [(ARRAY_NAME, self._hear(audio, sample_rate, channel))]
        else:
            results = list(detect_files(self._model, find_all_audio(_paths(audio)), channel=channel))
        table = {name: result.found for name, result in results if isinstance(result, DetectionResult)}
        skipped = [
            result.warning if isinstance(result, DetectionResult) else str(result) for _, result in results
        ]
        refuse([] if table else skipped)
        return _frame(confident(table, min_confidence), list(filter(None, skipped)))

    def frame_scores(
        self, audio: Audio, sample_rate: float | None = None, *, channel: int | None = None
    ) -> pd.DataFrame:
        """Each class's score in each frame of one recording, in full precision, by the frame's centre."""
        found: list[np.ndarray] = []
        with self._model.in_full_precision():
            self._hear(audio, sample_rate, channel, lambda _, scores, __: found.append(scores))
        times = pd.Index(np.arange(len(found[0])) * self._model.clock.frame_seconds, name="seconds")
        return pd.DataFrame(found[0], times, self.classes)

    def align(
        self,
        audio: StrPath,
        labels: Labels,
        *,
        label_kind: str | None = None,
        label_column: str | None = None,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """Times for labels that have none, with each file's confidence, the least confident first."""
        paths = find_audio(Path(audio))
        table = matched(_table(labels, label_kind, label_column), paths)
        refuse(rows_without_audio(table, paths, audio))
        return _frame(*align_files(self._model, paths, table, channel=channel))

    def plot(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        start: float = 0,
        seconds: float = PLOT_SECONDS,
        channel: int | None = None,
    ) -> Figure:
        """A stretch of one recording: its spectrogram, and the events found in it."""
        from seqsed.reports.charts import detection_figure

        first, count = round(start * self.sample_rate), round(seconds * self.sample_rate)
        held = np.empty(0, np.float32)
        for block in self._blocks(audio, sample_rate, self._stream(audio, channel)):
            held, first = np.append(held, block[first:])[:count], max(0, first - len(block))
            if len(held) == count:
                break
        if not len(held):
            raise InputError(f"the audio ends before {start:g} s")
        (found,) = _table(self.detect(held, self.sample_rate)).values()
        decibels = self._model.features(held).numpy(force=True)
        return detection_figure(decibels, found, start, len(held) / self.sample_rate)

    def export(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write ONNX, as `seqsed export` does."""
        device = self._model.device
        try:
            export_onnx(self._model.cpu(), Path(path), Guard(self._files, overwrite))
        finally:
            self._model.to(device)

    def _blocks(self, audio: Audio, sample_rate: float | None, stream: MonoStream) -> Iterator[np.ndarray]:
        if isinstance(audio, str | os.PathLike):
            return stream.of_file(Path(audio))
        if not sample_rate or sample_rate < 0:
            raise InputError("an array needs its sample_rate, in Hz")
        return stream.of_blocks(array_blocks(audio), sample_rate)

    def _stream(self, audio: Audio, channel: int | None) -> MonoStream:
        return MonoStream("the array" if isinstance(audio, ARRAYS) else audio, self.sample_rate, channel)

    def _hear(
        self, audio: Audio, sample_rate: float | None, channel: int | None, on_scores: OnScores | None = None
    ) -> DetectionResult:
        stream = self._stream(audio, channel)
        excerpts = sample_excerpts(self._model, self._blocks(audio, sample_rate, stream))
        ((_, result),) = detect_recordings(self._model, [(ARRAY_NAME, excerpts)], on_scores)
        if isinstance(result, InputError):
            raise result
        return vetted(result, stream, self._model.card)


def load(model: StrPath, *, device: str = "auto") -> Detector:
    """A model's folder, or a registry's for its champion."""
    return Detector(Model.load(Path(model), device=device), model_files(Path(model).absolute()))


def train(
    audio: StrPath,
    labels: Labels | Sequence[Labels],
    out: StrPath,
    *,
    recipe: StrPath = "auto",
    changes: Sequence[str] = (),
    unlabelled: StrPath | Sequence[StrPath] = (),
    label_kind: str | None = None,
    label_column: str | None = None,
    sources: StrPath | None = None,
    skip_missing: bool = False,
    seed: int | None = None,
    max_minutes: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Detector:
    """Train in this process, as `seqsed train` does, and write the model to `out`. Run again, it resumes."""
    from sedcore.training.job import plan_training
    from sedcore.training.stages import run_job

    MODEL.check(Path(out), guard := Guard(overwrite=overwrite))
    folder, paths = Path(out).absolute(), find_audio(Path(audio))
    given = [labels] if isinstance(labels, str | os.PathLike | pd.DataFrame) else labels
    table = combine_tables(matched(_table(one, label_kind, label_column), paths) for one in given)
    corpus = corpus_of(
        Path(audio),
        paths,
        table,
        unlabelled=_paths(unlabelled),
        skip_missing=skip_missing,
        sources=Path(sources) if sources else None,
    )
    _warn(corpus.skipped)
    changes = recipe_changes(changes, seed, max_minutes)
    job = plan_training(corpus, folder.parent / WORK_FOLDER, recipe=os.fspath(recipe), changes=changes)
    with torch.random.fork_rng(devices=[]), MODEL.replacing(folder, guard):
        run_job(job, folder, device=device)
    return load(folder, device=device)


def evaluate(
    reference: Labels,
    estimate: Labels,
    *,
    collar: float = 0.2,
    offset_share: float = 0.2,
    segment: float = 1.0,
    unlisted: scoring.Unlisted = "refuse",
    label_column: str | None = None,
) -> dict[str, Any]:
    """The scores that `seqsed evaluate --json` prints."""
    values = {"collar": collar, "offset_share": offset_share, "segment_seconds": segment}
    settings = ScoringSettings.parse(values, "evaluate")
    return scoring.evaluate(
        _table(reference, column=label_column), _table(estimate), settings, unlisted=unlisted
    )


def read_labels(
    path: StrPath, *, label_kind: str | None = None, label_column: str | None = None
) -> pd.DataFrame:
    """A label file of any format, or a folder of them."""
    return _frame(_table(path, label_kind, label_column))


def write_labels(
    labels: Labels,
    path: StrPath,
    *,
    format: str | None = None,
    kind: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write in any format, reduced to a poorer `kind` if given, as `seqsed convert` does."""
    table, form = _table(labels), Format(format) if format else None
    guard = Guard([] if isinstance(labels, pd.DataFrame) else read.label_files(Path(labels)), overwrite)
    _warn(
        write.write_labels(
            Path(path), table, LabelKind(kind) if kind else poorest_kind(table), form, guard=guard
        )
    )


def _paths(given: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def _table(labels: Labels, kind: str | None = None, column: str | None = None) -> LabelTable:
    known_kind = LabelKind(kind) if kind else None
    if not isinstance(labels, pd.DataFrame):
        return read.read_labels(Path(labels), kind=known_kind, column=column)
    records = labels.astype(object).where(labels.notna(), None).to_dict("records")
    loose = {name: name for name in (Loose(ARRAY_NAME), *labels.attrs.get("loose", ()))}
    table = read.read_records(records, "the DataFrame", known_kind, column)
    return {loose.get(name, name): given for name, given in table.items()}


def _frame(table: LabelTable, skipped: Sequence[str] = ()) -> pd.DataFrame:
    kind = poorest_kind(table)
    frame = pd.DataFrame(records_of(table, kind), columns=columns_of(kind))
    if kind is LabelKind.TIMED:
        frame = frame.astype(dict.fromkeys(["onset", "offset", "confidence"], float))
    frame.attrs["loose"] = [name for name in table if isinstance(name, Loose)]
    _warn(skipped)
    return frame


def _warn(skipped: Iterable[str]) -> None:
    for reason in skipped:
        warnings.warn(f"skipped {reason}", stacklevel=3)
