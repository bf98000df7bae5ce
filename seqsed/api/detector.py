"""A trained model in a notebook: paths or arrays in, DataFrames out."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sedcore.audio.read import ToMono, read_audio
from sedcore.audio.source import FileSource, audio_source, kind_of
from sedcore.base.errors import InputError
from sedcore.labels.names import ARRAY_NAME
from sedcore.models.recordings import detect_files
from sedcore.models.streaming import LIVE_LATENCY
from seqsed.api.frames import Labels, StrPath, frame_of, perform
from seqsed.api.stream import Stream
from seqsed.operations import align, detect, export
from seqsed.operations.steps.listener import Listener
from seqsed.operations.steps.thresholds import Selects
from seqsed.reports.verdict import ClassVerdict, class_verdicts
from seqsed.storage.saved_model import SavedModel

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

type Audio = StrPath | np.ndarray | torch.Tensor


class Detector:
    """A trained model, from `load` or `train`.

    Its methods take `audio` as a path, or as an array with its `sample_rate` in Hz. An array holds floats or
    integers, with shape (samples,), (samples, channels) or (channels, samples). `channel` picks one channel,
    from 1; without it, all are mixed.
    """

    def __init__(self, saved: SavedModel, device: str = "auto") -> None:
        self._saved, self._model = saved, saved.load(device)

    def __repr__(self) -> str:
        name = self._saved.card.recipe.name
        return f"<Detector: {name}, {len(self.classes)} classes, {self.sample_rate} Hz>"

    @property
    def classes(self) -> list[str]:
        """The names of the sounds that it detects."""
        return list(self._saved.card.classes)

    @property
    def sample_rate(self) -> int:
        """In Hz. All audio is resampled to it."""
        return self._model.clock.sample_rate

    @property
    def verdict(self) -> pd.DataFrame:
        """For each class, its `standing` on held-out clips, the `evidence`, any `confusion`, and `advice`."""
        return pd.DataFrame(class_verdicts(self._saved.card), columns=ClassVerdict._fields).set_index("label")

    def detect(
        self,
        audio: Audio | Sequence[StrPath],
        sample_rate: float | None = None,
        *,
        min_confidence: float | dict[str, float] = 0,
        precision: float | None = None,
        latency: float | None = None,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """Find the sound events in recordings of any length.

        Args:
            audio: An array, a file, a folder, or a list of files and folders.
            min_confidence: Events under it, from 0 to 1, are left out. A dict gives one for each class.
            precision: Pick each class's threshold so that this share of its events is right. A warning
                names the classes that are left out for it.
            latency: Give the events that a `stream` of this latency would.

        Returns:
            A row for each event: `filename`, `onset` and `offset` in seconds, `event_label` and `confidence`.
            A recording with no events has one row with its name alone.

        Example:
            >>> model.detect("recordings", min_confidence=0.5).dropna()
        """
        given = audio if kind_of(audio) in (None, FileSource) else audio_source(audio, sample_rate)
        options = {
            "min_confidence": min_confidence,
            "precision": precision,
            "latency": latency,
            "channel": channel,
        }
        result = perform(detect, model=self._saved, audio=given, out=None, **options)
        return frame_of(dict(result.table), result.skipped)

    def stream(
        self,
        sample_rate: float,
        *,
        latency: float | None = LIVE_LATENCY,
        min_confidence: float | dict[str, float] = 0,
        precision: float | None = None,
        channel: int | None = None,
    ) -> Stream:
        """Start detecting in audio that comes in pieces.

        Args:
            latency: Each event comes within this many seconds of audio after its end. With None, events
                come late, and are those of a plain `detect`.
            min_confidence, precision: As for `detect`.

        Example:
            >>> stream = model.stream(44100)
            >>> events = stream.push(samples[:1000]) + stream.push(samples[1000:]) + stream.finish()
        """
        selection = Selects.of(min_confidence=min_confidence, precision=precision).selection(self._saved)
        for warning in selection.warnings:
            warnings.warn(warning, stacklevel=2)
        audio = ToMono("the stream", sample_rate, self.sample_rate, channel)
        return Stream(Listener(self._model, audio, latency, selection.thresholds))

    def frame_scores(
        self, audio: Audio, sample_rate: float | None = None, *, channel: int | None = None
    ) -> pd.DataFrame:
        """Each class's probability in each frame of one recording, in full precision.

        Returns:
            Shape (frames, classes), indexed by each frame's centre in seconds.

        Example:
            >>> model.frame_scores(samples, 44100)["owl"].plot()
        """

        def keep(_name: str, scores: np.ndarray, _seconds: float) -> None:
            found.append(scores)

        found, recording = list[np.ndarray](), {ARRAY_NAME: audio_source(audio, sample_rate)}
        with self._model.in_full_precision():
            ((_, result),) = detect_files(self._model, recording, keep, channel=channel)
        if isinstance(result, InputError):
            raise result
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
        """Give times to labels that have none, by forced alignment.

        Args:
            audio: A file or a folder.
            labels: Sequences, boundaries or tags, as a path or a DataFrame.
            label_kind, label_column: As for `read_labels`.

        Returns:
            Rows as from `detect`, each with its recording's `confidence`, the least confident first.

        Example:
            >>> model.align("audio", "sequence.tsv").drop_duplicates("filename").head()
        """
        options = {"label_kind": label_kind, "label_column": label_column, "channel": channel}
        result = perform(align, model=self._saved, audio=audio, labels=labels, **options)
        return frame_of(result.table, result.skipped)

    def plot(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        start: float = 0,
        seconds: float = 60.0,
        channel: int | None = None,
    ) -> Figure:
        """Draw the spectrogram and the events of one recording, for `seconds` from `start` seconds on.

        Example:
            >>> model.plot("night.wav", start=120, seconds=30).savefig("night.png")
        """
        from seqsed.reports.charts import detection_figure

        source, rate = audio_source(audio, sample_rate), self.sample_rate
        samples = read_audio(source, sample_rate=rate, start=start, max_seconds=seconds, channel=channel)
        result = perform(detect, model=self._saved, audio=audio_source(samples, rate), out=None)
        decibels = self._model.front_end.rows(samples)
        return detection_figure(decibels, result.table[ARRAY_NAME], start, len(samples) / rate)

    def export(self, path: StrPath, *, int8: StrPath | None = None, overwrite: bool = False) -> None:
        """Write an ONNX graph from `waveform`, shape (clips, samples), to `scores`, (clips, frames, classes).

        Args:
            int8: Recordings that hold every class. The network is scaled to them, in 8-bit integers.

        Example:
            >>> model.export("model.onnx")
        """
        perform(export, model=self._saved, out=path, int8=int8, overwrite=overwrite)
