"""Detection on recordings of any length, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
from sedcore.models.streaming import EventStream, Excerpt
from sedcore.models.threads import map_batches

if TYPE_CHECKING:
    from sedcore.models.model import Model

type OnScores = Callable[[str, np.ndarray, float], None]
type Recordings = Iterable[tuple[str, EventStream, Iterable[Excerpt]]]


class _Piece(NamedTuple):
    name: str
    stream: EventStream
    excerpt: Excerpt


class _Heard(NamedTuple):
    """What one excerpt gave. It holds none of the audio."""

    name: str
    stream: EventStream
    place: Place
    seconds: float
    spectrum: list[float]
    found: ClipLabels
    scores: np.ndarray | None


def _stored_excerpts(stream: EventStream, whole: Features) -> Iterator[Excerpt]:
    stride, row_seconds = (
        stream.model.network_settings.stride,
        stream.model.card.recipe.features.clock.frame_seconds,
    )
    for part, place in Excerpter(*(count * stride for count in stream.frames)).excerpts([whole.decibels]):
        embeddings = None if whole.embeddings is None else whole.embeddings[int(place.start) // stride :]
        place = place.scaled(row_seconds)
        length = whole.seconds - place.start if place.is_last else len(part) * row_seconds
        yield Excerpt(partial(Features, part, length, embeddings), place, length)


def _pieces(recordings: Recordings, faults: deque[tuple[str, InputError]]) -> Iterator[_Piece]:
    for name, stream, excerpts in recordings:
        try:
            yield from (_Piece(name, stream, excerpt) for excerpt in excerpts)
        except InputError as error:
            faults.append((name, error))


def _hear(model: EventModel, with_scores: bool, batch: Sequence[_Piece]) -> list[_Heard]:
    clips = [piece.excerpt.features() for piece in batch]
    detections = model.detect(clips, with_scores=with_scores)
    return [
        # A small array kept between large ones that are freed would fragment the heap, hour after hour.
        _Heard(name, stream, excerpt.place, clip.seconds, spectrum_of(clip.decibels).tolist(), *detection)
        for (name, stream, excerpt), clip, detection in zip(batch, clips, detections, strict=True)
    ]


def detect_recordings(
    model: EventModel, recordings: Recordings, on_scores: OnScores | None = None
) -> Iterator[tuple[str, DetectionResult | InputError]]:
    """The detection result of each named recording, or why it cannot be read.

    `on_scores` gets each recording's name, frame scores and length.
    """
    faults = deque[tuple[str, InputError]]()
    events, spectra, scores = list[Event](), list[list[float]](), list[np.ndarray]()
    hear = partial(_hear, model, on_scores is not None)
    for heard in map_batches(model, hear, _pieces(recordings, faults), lambda piece: piece.excerpt.seconds):
        place, found = heard.place, heard.found
        if not place.core_start:
            events, spectra, scores = [], [], []
        events += heard.stream.join(place, found)
        spectra.append(heard.spectrum)
        if heard.scores is not None:
            scores.append(heard.scores[place.core(model.clock.frame_seconds)])
        if place.is_last:
            seconds = place.start + heard.seconds
            if on_scores:
                on_scores(heard.name, np.concatenate(scores), seconds)
            if place.core_start:
                events.sort(key=lambda event: event[:3])
                # A CTC model's spikes have no times to join them by.
                spikes = tuple(event.label for event in events if model.card.layout is OutputLayout.CTC)
                found = ClipLabels(LabelKind.TIMED, tuple(events), spikes)
            yield heard.name, DetectionResult(found, seconds, np.mean(spectra, 0).tolist())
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
