"""One clip as the model sees it."""

import librosa.display
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sedcore.labels.table import ClipLabels
from sedcore.models.model import Model
from sedcore.models.networks.base import FrameOutput
from seqsed.reports.charts import draw_spectrogram
from seqsed.reports.drawing import FOUND_COLOUR, draw_events, figure_uri

# The page draws a playhead over the picture, so it has to know where the time axis lies.
AXIS_LEFT, AXIS_RIGHT = 0.13, 0.985


def clip_figure(model: Model, samples: np.ndarray, reference: ClipLabels, found: ClipLabels) -> str:
    """The panels of Hou et al.'s Figure 5."""
    settings = model.card.recipe.features
    features = model.features(samples)
    output = model.frame_outputs([features])
    labels = {*reference.labels, *found.labels}
    heights = [1.5, 1.0, 0.9, 0.32 * max(2, len(labels))]
    figure = Figure(figsize=(10, sum(heights) + 0.7), dpi=110)
    spectrogram, bottleneck, scores, events = figure.subplots(4, sharex=True, height_ratios=heights)
    figure.subplots_adjust(AXIS_LEFT, 0.45 / figure.get_figheight(), AXIS_RIGHT, 0.99, hspace=0.14)

    draw_spectrogram(spectrogram, features.decibels, 0, len(samples) / settings.sample_rate)
    spectrogram.set_ylabel(f"{settings.kind}\nspectrogram")
    times = np.arange(output.logits.shape[1]) * model.clock.frame_seconds
    hidden = output.bottleneck[0].float().numpy().T
    low, high = np.quantile(hidden, [0.02, 0.98])
    librosa.display.specshow(hidden, x_coords=times, vmin=low, vmax=high, cmap="viridis", ax=bottleneck)
    bottleneck.set_ylabel("bottleneck")
    _draw_scores(scores, model, output, times)
    draw_events(events, found, reference)
    events.set_xlim(0, len(samples) / settings.sample_rate)
    events.xaxis.set_major_locator(MaxNLocator(11, steps=[1, 2, 5, 10]))
    events.set_xlabel("seconds", labelpad=1)
    for axes in (spectrogram, bottleneck, scores):
        axes.set_ylabel(axes.get_ylabel(), rotation=0, ha="right", va="center")
    return figure_uri(figure, "webp")


def _draw_scores(axes: Axes, model: Model, output: FrameOutput, times: np.ndarray) -> None:
    axes.plot(times, model.frame_scores(output)[0].numpy(), color=FOUND_COLOUR, linewidth=0.9)
    (decoded,) = model.decode(output)
    peaks = [(spike.frame, spike.label) for spike in decoded.spikes]
    peaks = peaks or sorted(((span.start + span.end - 1) // 2, span.label) for span in decoded.spans)
    for index, (frame, label) in enumerate(peaks):
        place = (times[frame], 1.05 + 0.25 * (index % 2))
        side = "left" if frame < 0.05 * len(times) else "right" if frame > 0.95 * len(times) else "center"
        axes.text(*place, model.card.classes[label], ha=side, size=8, parse_math=False, clip_on=True)
    is_ctc = model.card.recipe.decoder.kind == "cluster"
    axes.set(ylim=(0, 1.6), yticks=[0, 1], ylabel="spikes" if is_ctc else "frame\nscores")
