"""Detection on recordings of any length, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.audio.read import MonoStream
from sedcore.audio.source import AudioSource
from sedcore.base.errors import InputError
from sedcore.features.excerpts import Excerpter, Place
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable
from sedcore.models.drift import DetectionResult, spectrum_of
from sedcore.models.event_model import EventModel, Features
from sedcore.models.fitness import vetted
from sedcore.models.networks.settings import OutputLayout
from sedcore.models.streaming import EventStream, Excerpts

if TYPE_CHECKING:
    from sedcore.models.model import Model

type OnScores = Callable[[str, np.ndarray, float], None]


def _stored_excerpts(stream: EventStream, whole: Features) -> Excerpts:
    stride, row_seconds = (
        stream.model.network_settings.stride,
        stream.model.card.recipe.features.clock.frame_seconds,
    )
    for part, place in Excerpter(*(count * stride for count in stream.frames)).excerpts([whole.decibels]):
        embeddings = None if whole.embeddings is None else whole.embeddings[int(place.start) // stride :]
        place = place.scaled(row_seconds)
        length = whole.seconds - place.start if place.is_last else len(part) * row_seconds
        yield Features(part, length, embeddings), place


def detect_recordings(
    model: EventModel,
    recordings: Iterable[tuple[str, EventStream, Excerpts]],
    on_scores: OnScores | None = None,
) -> Iterator[tuple[str, DetectionResult | InputError]]:
    """The detection result of each named recording, or why it cannot be read.

    `on_scores` gets each recording's name, frame scores and length.
    """
    faults: deque[tuple[str, InputError]] = deque()
    waiting: deque[tuple[str, EventStream, Place, float, np.ndarray]] = deque()

    def feed() -> Iterator[Features]:
        for name, stream, excerpts in recordings:
            try:
                for features, place in excerpts:
                    spectrum = spectrum_of(features.decibels)
                    waiting.append((name, stream, place, features.seconds, spectrum))
                    yield features
            except InputError as error:
                faults.append((name, error))

    events: list[Event] = []
    spectra: list[list[float]] = []
    scores: list[np.ndarray] = []
    for found, frame_scores in model.detect(feed(), with_scores=on_scores is not None):
        name, stream, place, seconds, spectrum = waiting.popleft()
        if not place.core_start:
            events, spectra, scores = [], [], []
        events += stream.join(place, found)
        # A small array kept between large ones that are freed would fragment the heap, hour after hour.
        spectra.append(spectrum.tolist())
        if frame_scores is not None:
            scores.append(frame_scores[place.core(model.clock.frame_seconds)])
        if place.is_last:
            if on_scores:
                on_scores(name, np.concatenate(scores), place.start + seconds)
            if place.core_start:
                events.sort(key=lambda event: event[:3])
                # A CTC model's spikes have no times to join them by.
                spikes = tuple(event.label for event in events if model.card.layout is OutputLayout.CTC)
                found = ClipLabels(LabelKind.TIMED, tuple(events), spikes)
            yield name, DetectionResult(found, place.start + seconds, np.mean(spectra, 0).tolist())
        while faults:
            yield faults.popleft()
    yield from faults


def stored_results(model: Model, clips: Sequence[Clip], work: Path) -> dict[str, DetectionResult]:
    """For clips whose features are in the store under `work`."""
    stored = zip(clips, model.stored(clips, work), strict=True)
    streams = ((clip.name, EventStream(model), features) for clip, features in stored)
    recordings = ((name, stream, _stored_excerpts(stream, features)) for name, stream, features in streams)
    return {
        name: result
        for name, result in detect_recordings(model, recordings)
        if isinstance(result, DetectionResult)
    }


def detect_stored(model: Model, clips: Sequence[Clip], work: Path) -> LabelTable:
    return {name: result.found for name, result in stored_results(model, clips, work).items()}


def detect_files(
    model: EventModel,
    paths: Mapping[str, Path | AudioSource],
    on_scores: OnScores | None = None,
    *,
    channel: int | None = None,
    latency: float | None = None,
) -> Iterator[tuple[str, DetectionResult | InputError]]:
    """Detect events in audio files of any length. Yields each name with its result, or why it has none.

    Args:
        paths: The files, by the names that their results get.
        on_scores: Is given each file's name, its frame scores, shape (frames, classes), and its seconds.
        channel: The channel to read, from 1. By default all are mixed.
        latency: Read each file as an `EventStream` of this latency would.

    Example:
        >>> dict(detect_files(model, {"dawn": Path("dawn.wav")}))["dawn"].found.events
    """
    audio = {name: MonoStream(path, model.clock.sample_rate, channel) for name, path in paths.items()}
    streams = ((name, EventStream(model, latency)) for name in paths)
    recordings = ((name, stream, stream.excerpts(audio[name].blocks())) for name, stream in streams)
    for name, result in detect_recordings(model, recordings, on_scores):
        yield (
            name,
            result if isinstance(result, InputError) else vetted(result, audio.pop(name).heard, model.card),
        )
