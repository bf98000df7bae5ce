"""Which of a model's events a user wants: by their confidence, or for a precision."""

from typing import NamedTuple

from pydantic import Field

from sedcore.base.errors import InputError
from sedcore.labels.table import ANY_CLASS
from seqsed.operations.base import fields
from seqsed.storage.saved_model import Runnable


class Selection(NamedTuple):
    """`thresholds` are for `confident`. Each of `warnings` names classes of which no event is kept."""

    thresholds: dict[str, float]
    warnings: list[str]


class Selects(fields.Request):
    min_confidence: fields.Thresholds = {}
    precision: float | None = Field(None, gt=0, lt=1)

    def selection(self, model: Runnable) -> Selection:
        """A class's own `min_confidence` overrules the precision, and one for all classes is a floor."""
        fields.check_classes(given := self.min_confidence, model.card.classes)
        if self.precision is None:
            return Selection(given, [])
        if not model.card.calibration:
            raise InputError(
                f"{model.folder}: --precision needs a calibrated model, and this is from an earlier seqsed "
                "or found nothing that held-out clips could test; train it again, or on new labels with "
                "train --from, or pick --min-confidence from evaluate --thresholds"
            )
        picked = model.card.calibration.thresholds(self.precision)
        causes = {
            f"cannot reach a precision of {self.precision:g}": picked.unreachable,
            f"too little held-out evidence for a precision of {self.precision:g}": picked.unproven,
        }
        left_out = {
            cause: [label for label in labels if label not in given] for cause, labels in causes.items()
        }
        return Selection(
            {label: max(least, given.get(ANY_CLASS, 0)) for label, least in picked.by_class.items()} | given,
            [
                f"Left out, {cause}: {', '.join(labels)}. --min-confidence CLASS=C brings one back."
                for cause, labels in left_out.items()
                if labels
            ],
        )
