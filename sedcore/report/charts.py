"""Charts as SVG data URIs."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sedcore.report.panels import FOUND_COLOUR, TRUE_COLOUR, data_uri
from sedcore.training.progress import Progress


def learning_curves(progress: Progress) -> str:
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
    content = io.BytesIO()
    figure.savefig(content, format="svg")
    return data_uri("image/svg+xml", content)
