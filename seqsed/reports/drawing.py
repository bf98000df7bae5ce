"""What every picture shares."""

import io
import warnings

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sedcore.labels.table import ClipLabels
from seqsed.reports.html import data_uri

TRUE_COLOUR, FOUND_COLOUR = "#c2410c", "#1d4ed8"
SHOWN_RANGE_DB = 60
LONGEST_NAME = 18


def figure_uri(figure: Figure, image_format: str) -> str:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(content, format=image_format)
    return data_uri(f"image/{'svg+xml' if image_format == 'svg' else image_format}", content.getvalue())


def shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def draw_events(axes: Axes, found: ClipLabels, reference: ClipLabels | None = None) -> None:
    """A row for each class, with true events above found ones."""
    labels = list(dict.fromkeys([*(reference.labels if reference else ()), *found.labels]))
    layers = [(found.events, -0.3, 0.6, FOUND_COLOUR)]
    if reference and reference.events:
        layers = [(reference.events, -0.38, 0.36, TRUE_COLOUR), (found.events, 0.02, 0.36, FOUND_COLOUR)]
    for events, shift, height, colour in layers:
        for row, label in enumerate(labels):
            bars = [(event.onset, event.offset - event.onset) for event in events if event.label == label]
            axes.broken_barh(bars, (row + shift, height), color=colour, linewidth=0.3)
    axes.set_yticks(range(len(labels)), list(map(shortened, labels)), size=8.5, parse_math=False)
    axes.set_ylim(max(1, len(labels)) - 0.4, -0.6)
    axes.grid(axis="x", color="#e5e7eb")
    axes.set_axisbelow(True)
