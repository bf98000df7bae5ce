"""The API's functions. They run in the caller's process, with no Prefect or Dask.

Bad input raises `InputError`, and each file that is skipped gives a warning.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sedcore.base.objects.path import given_path
from sedcore.labels import read
from sedcore.metrics.evaluate import Unlisted
from seqsed.api.detector import Detector
from seqsed.api.frames import Labels, StrPath, frame_of, perform, warn
from seqsed.operations import convert
from seqsed.operations import evaluate as evaluation
from seqsed.operations import summarise as summary
from seqsed.operations.base.fields import Computes, ReadsLabels
from seqsed.storage.saved_model import SavedModel


def load(model: StrPath, *, device: str = "auto") -> Detector:
    """Open a model's folder, or a registry's for its champion.

    Args:
        device: "cpu", "cuda", "cuda:N", or "auto" for CUDA if present.

    Example:
        >>> model = seqsed.load("runs/demo/model")
    """
    return Detector(SavedModel(given_path(model)), Computes.of(device=device).device)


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
    from_model: StrPath | None = None,
    encoder: StrPath | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Detector:
    """Train a detector. Called again, it resumes, or reuses what is finished.

    Args:
        audio: A file, or a folder of them.
        labels: Paths or DataFrames of strong (timed) labels, or of weak ones: sequences, boundaries or tags.
        out: The model folder to write. Features and checkpoints go beside it, in `seqsed-work`.
        recipe: A recipe's name, or a YAML file.
        changes: To the recipe, each as "FIELD=VALUE".
        unlabelled: More audio, for a recipe that learns from pseudo-labels.
        label_kind, label_column: As for `read_labels`.
        sources: A table of `filename` and `source`. No split divides a source recording.
        skip_missing: Leave out the label rows whose audio is missing.
        from_model: A model to fine-tune. It keeps its classes, and gains any new ones.
        encoder: A pretrained audio encoder to build on: its name on the Hugging Face hub, or a folder.
        seed: Of every random choice; 0 if not given.
        max_minutes: A time budget.
        device: As for `load`.
        overwrite: Replace a model that somebody else wrote or has changed.

    Example:
        >>> model = seqsed.train("audio", "sequence.tsv", "model", changes=["training.epochs=10"])
    """
    options = dict(locals())
    import torch

    from seqsed.operations import train as training

    # Training seeds torch, whose random state belongs to the caller.
    with torch.random.fork_rng(devices=[]):
        warn(perform(training, **options).skipped)
    return load(out, device=device)


def evaluate(
    reference: Labels,
    estimate: Labels,
    *,
    collar: float = 0.2,
    offset_share: float = 0.2,
    segment: float = 1.0,
    unlisted: Unlisted = "refuse",
    label_column: str | None = None,
    min_confidence: float | dict[str, float] = 0,
    thresholds: bool = False,
) -> dict[str, Any]:
    """Score detections by sed_eval's segment- and event-based metrics.

    Args:
        reference, estimate: The true and the detected labels, each a path or a DataFrame.
        collar: Seconds allowed on an onset, and at least on an offset.
        offset_share: The share of an event's length allowed on its offset.
        segment: A segment's length in seconds.
        unlisted: Whether to "refuse" files that the reference lacks, count them as "empty", or "ignore" them.
        label_column: The reference's, as for `read_labels`.
        min_confidence: As for `Detector.detect`.
        thresholds: Also score at each least confidence, for precision and recall curves.

    Returns:
        What `seqsed evaluate --json` prints. Rates are fractions.

    Example:
        >>> seqsed.evaluate("strong.tsv", model.detect("audio"))["event"]["micro"]["f"]
    """
    return perform(evaluation, **locals())


def summarise(
    detections: Labels,
    audio: StrPath,
    *,
    by: str | Sequence[str] = ("site", "day", "hour"),
    min_confidence: float | dict[str, float] = 0,
    shift: float = 0,
) -> pd.DataFrame:
    """Count events, with zeros and with the hours recorded.

    Args:
        detections: A path or a DataFrame of timed events.
        audio: The folder of recordings. Each one's own folder is its site.
        by: Any of "site", "month", "day" and "hour".
        min_confidence: As for `Detector.detect`.
        shift: Hours to add to the recorders' clocks.

    Returns:
        A row for each group and class: the columns of `by`, `event_label`, `events` and `hours_recorded`.

    Example:
        >>> seqsed.summarise(model.detect("card"), "card", by=["site", "hour"])
    """
    result = perform(summary, **locals())
    warn(result.skipped)
    return pd.DataFrame(result.rows, columns=result.header)


def read_labels(
    path: StrPath, *, label_kind: str | None = None, label_column: str | None = None
) -> pd.DataFrame:
    """Read a label file of any format, or a folder of them.

    Args:
        label_kind: What a file without a header holds: "timed", "boundaries", "sequence" or "tags".
        label_column: The column or tier that holds the labels.

    Returns:
        Timed labels as from `Detector.detect`, and other kinds as a row with a list for each recording.

    Example:
        >>> seqsed.read_labels("song.TextGrid", label_column="syllables")
    """
    options = ReadsLabels.of(label_kind=label_kind, label_column=label_column)
    return frame_of(read.read_labels(given_path(path), kind=options.label_kind, column=options.label_column))


def write_labels(
    labels: Labels,
    path: StrPath,
    *,
    format: str | None = None,
    kind: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write labels, given as a path or a DataFrame, as `seqsed convert` does.

    Args:
        path: A file, or a folder for a format that has a file for each recording.
        format: "tsv", "csv", "json", "audacity", "raven", "jams" or "textgrid"; else by the ending.
        kind: A poorer kind to reduce the labels to: "boundaries", "sequence" or "tags".
        overwrite: Replace files that somebody else wrote or has changed.

    Example:
        >>> seqsed.write_labels(events, "tracks", format="audacity")
    """
    warn(perform(convert, labels=labels, out=path, format=format, kind=kind, overwrite=overwrite))
