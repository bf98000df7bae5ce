"""A table of detections with the recordings that it is about."""

from pathlib import Path
from typing import NamedTuple

from sedcore.audio.find import find_audio
from sedcore.base.errors import InputError, refuse
from sedcore.labels.checks import lookalike_labels, rows_without_audio
from sedcore.labels.read import label_files, read_labels_for
from sedcore.labels.table import LabelKind, LabelTable, classes_of, confident
from seqsed.operations.base import fields


class Detections(NamedTuple):
    """`classes` are all that the file holds, however unconfident. `skipped` names the rows with no audio.

    A table that `lists_silence` has rows for recordings with no events, so one that it lacks was never heard.
    """

    table: LabelTable
    classes: list[str]
    paths: dict[str, Path]
    skipped: list[str]
    inputs: list[Path]
    lists_silence: bool


class ReadsDetections(fields.ReadsLabels):
    detections: fields.LabelSource
    audio: Path
    min_confidence: fields.Thresholds = {}

    def read(self) -> Detections:
        paths = find_audio(self.audio)
        table = read_labels_for(paths, [self.detections], self.label_kind, self.label_column)
        if any(labels.kind is not LabelKind.TIMED for labels in table.values()):
            raise InputError(
                f"{self.detections}: has no onsets and offsets; seqsed detect or align gives them"
            )
        skipped = rows_without_audio(table, paths, self.audio)
        present = {name: labels for name, labels in table.items() if name in paths}
        refuse(([] if present else skipped) + lookalike_labels(table))
        fields.check_classes(self.min_confidence, classes := classes_of(table))
        inputs = [*label_files(self.detections), *paths.values()]
        lists_silence = any(not labels.events for labels in table.values())
        return Detections(
            confident(present, self.min_confidence), classes, paths, skipped, inputs, lists_silence
        )
