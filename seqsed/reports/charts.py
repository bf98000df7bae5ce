"""Charts as data URIs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sedcore.audio.survey import Clip
from sedcore.features.settings import FeatureSettings
from sedcore.labels.table import ClipLabels, LabelTable
from sedcore.models.history import Progress
from seqsed.reports.drawing import FOUND_COLOUR, SHOWN_RANGE_DB, TRUE_COLOUR, draw_events, figure_uri

EXAMPLE_ROWS = 2000


def learning_curves(progress: Progress, image_format: str = "svg") -> str:
    figure = Figure(figsize=(5.2, 2.9), layout="constrained")
    axes = figure.subplots()
    numbers = range(1, len(progress.epochs) + 1)
    training, validation = zip(*((e.training_loss, e.validation_loss) for e in progress.epochs), strict=True)
    axes.plot(numbers, training, ".-", color=FOUND_COLOUR, label="training")
    axes.plot(numbers, validation, ".-", color=TRUE_COLOUR, label="validation")
    axes.axvline(progress.kept_epoch, color="#6b7280", linestyle=":", label="kept")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure_uri(figure, image_format)


def draw_spectrogram(axes: Axes, decibels: np.ndarray, start: float, end: float) -> None:
    """`decibels`, shape (frames, bands), lasts from `start` to `end` seconds."""
    image, extent = decibels.T.astype(np.float32), (start, end, 0, 1)
    lowest = float(image.max()) - SHOWN_RANGE_DB
    axes.imshow(image, cmap="magma", vmin=lowest, aspect="auto", origin="lower", extent=extent)
    axes.set(yticks=[], xlim=(start, end))


def example_detections(
    clips: Sequence[Clip], features: FeatureSettings, work: Path, reference: LabelTable, found: LabelTable
) -> str:
    """The start of each clip, from the feature store under `work`."""
    figure, store = Figure(figsize=(8, 2.1 * len(clips)), dpi=90, layout="constrained"), features.store(work)
    for clip, part in zip(clips, figure.subfigures(len(clips), squeeze=False).flat, strict=True):
        spectrogram, events = part.subplots(2, sharex=True)
        draw_events(events, found[clip.name], reference[clip.name])
        rows = store[clip.digest][:EXAMPLE_ROWS]
        draw_spectrogram(spectrogram, rows, 0, len(rows) * features.clock.frame_seconds)
        title = f"{clip.name}, labelled: {', '.join(reference[clip.name].labels) or 'no events'}"
        spectrogram.set_title(title[:110], loc="left", size=9, parse_math=False)
    return figure_uri(figure, "png")


def detection_figure(decibels: np.ndarray, found: ClipLabels, start: float, seconds: float) -> Figure:
    """`found` is timed from `start`."""
    heights = [2, 0.3 * max(2, len(set(found.labels)))]
    figure = NotebookFigure(figsize=(10, sum(heights) + 0.6), layout="constrained")
    spectrogram, events = figure.subplots(2, sharex=True, height_ratios=heights)
    shifted = (
        event._replace(onset=start + event.onset, offset=start + event.offset) for event in found.events
    )
    draw_events(events, ClipLabels.timed(shifted))
    draw_spectrogram(spectrogram, decibels, start, start + seconds)
    events.set_xlabel("seconds")
    return figure


class NotebookFigure(Figure):
    """Shows in a notebook even if pyplot was never imported."""

    def _repr_html_(self) -> str:
        return f'<img src="{figure_uri(self, "png")}">'
