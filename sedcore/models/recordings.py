"""Detection on recordings of any length, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.audio.read import MonoStream
from sedcore.audio.source import AudioSource
from sedcore.base.errors import InputError
from sedcore.features.excerpts import Place, overlapping, stitch
from sedcore.labels.table import ClipLabels, LabelTable
from sedcore.models.drift import DetectionResult, spectrum_of
from sedcore.models.fitness import vetted
from sedcore.models.model import Features, Model

type Excerpts = Iterable[tuple[Features, Place]]
type OnScores = Callable[[str, np.ndarray, float], None]


def _overlapping(
    model: Model, blocks: Iterable[np.ndarray], frame: int
) -> Iterator[tuple[np.ndarray, Place]]:
    """Excerpts of `blocks`, which have `frame` rows for each output frame."""
    # Cores and margins are whole steps of the windows, so that overlapping excerpts agree.
    step = model.network.windows.step * frame
    return overlapping(blocks, model.network.windows.excerpt_steps * step, step)


def sample_excerpts(model: Model, blocks: Iterable[np.ndarray]) -> Excerpts:
    """Excerpts' features and places in seconds, from blocks of mono samples at the model's rate."""
    rate, hop = model.clock.sample_rate, model.clock.hop
    for samples, place in _overlapping(model, blocks, hop):
        yield model.features(samples), place.scaled(1 / rate)


def _stored_excerpts(model: Model, whole: Features) -> Excerpts:
    stride, row_seconds = model.network.stride, model.card.recipe.features.clock.frame_seconds
    for part, place in _overlapping(model, [whole.decibels], stride):
        embeddings = None if whole.embeddings is None else whole.embeddings[int(place.start) // stride :]
        place = place.scaled(row_seconds)
        length = whole.seconds - place.start if place.is_last else len(part) * row_seconds
        yield Features(part, length, embeddings), place


def detect_recordings(
    model: Model, recordings: Iterable[tuple[str, Excerpts]], on_scores: OnScores | None = None
) -> Iterator[tuple[str, DetectionResult | InputError]]:
    """The detection result of each named recording, or why it cannot be read.

    `on_scores` gets each recording's name, frame scores and length.
    """
    faults: deque[tuple[str, InputError]] = deque()
    waiting: deque[tuple[str, Place, float, np.ndarray]] = deque()

    def feed() -> Iterator[Features]:
        for name, excerpts in recordings:
            try:
                for features, place in excerpts:
                    spectrum = spectrum_of(features.decibels)
                    waiting.append((name, place, features.seconds, spectrum))
                    yield features
            except InputError as error:
                faults.append((name, error))

    parts: list[tuple[Place, ClipLabels]] = []
    spectra: list[list[float]] = []
    scores: list[np.ndarray] = []
    for found, frame_scores in model.detect(feed(), with_scores=on_scores is not None):
        name, place, seconds, spectrum = waiting.popleft()
        if not place.start:
            parts, spectra, scores = [], [], []
        parts.append((place, found))
        # A small array kept between large ones that are freed would fragment the heap, hour after hour.
        spectra.append(spectrum.tolist())
        if frame_scores is not None:
            scores.append(frame_scores[place.core(model.clock.frame_seconds)].numpy())
        if place.is_last:
            if on_scores:
                on_scores(name, np.concatenate(scores), place.start + seconds)
            yield name, DetectionResult(stitch(parts), place.start + seconds, np.mean(spectra, 0).tolist())
        while faults:
            yield faults.popleft()
    yield from faults


def stored_results(model: Model, clips: Sequence[Clip], work: Path) -> dict[str, DetectionResult]:
    """For clips whose features are in the store under `work`."""
    stored = zip(clips, model.stored(clips, work), strict=True)
    recordings = ((clip.name, _stored_excerpts(model, features)) for clip, features in stored)
    return {
        name: result
        for name, result in detect_recordings(model, recordings)
        if isinstance(result, DetectionResult)
    }


def detect_stored(model: Model, clips: Sequence[Clip], work: Path) -> LabelTable:
    return {name: result.found for name, result in stored_results(model, clips, work).items()}


def detect_files(
    model: Model,
    paths: Mapping[str, Path | AudioSource],
    on_scores: OnScores | None = None,
    *,
    channel: int | None = None,
) -> Iterator[tuple[str, DetectionResult | InputError]]:
    """Detect events in audio files of any length. Yields each name with its result, or why it has none.

    Args:
        paths: The files, by the names that their results get.
        on_scores: Is given each file's name, its frame scores, shape (frames, classes), and its seconds.
        channel: The channel to read, from 1. By default all are mixed.

    Example:
        >>> dict(detect_files(model, {"dawn": Path("dawn.wav")}))["dawn"].found.events
    """
    streams = {name: MonoStream(path, model.clock.sample_rate, channel) for name, path in paths.items()}
    recordings = ((name, sample_excerpts(model, streams[name].blocks())) for name in paths)
    for name, result in detect_recordings(model, recordings, on_scores):
        yield name, result if isinstance(result, InputError) else vetted(result, streams[name], model.card)
