"""The fields that requests share. `seqsed.operations.options` says what each means."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    field_validator,
)

from sedcore.base.errors import InputError
from sedcore.base.objects.path import ObjectPath, given_path
from sedcore.base.settings import Settings
from sedcore.labels.read import Records
from sedcore.labels.table import ANY_CLASS, LabelKind
from seqsed.storage.saved_model import SavedModel


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=Path | list[Path] | None)
# Objects in memory, which the Python API may pass in place of a path, have no place in a form.
SHOWN_AS_PATH = WithJsonSchema({"type": "string", "format": "path"})

LabelSource = Path | InstanceOf[Records]
Labels = Annotated[list[LabelSource], ONE_OR_MORE]
Paths = Annotated[list[Path], ONE_OR_MORE]
Model = Annotated[Path | InstanceOf[SavedModel], SHOWN_AS_PATH]
Changes = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str] | None)]
Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
Latency = Annotated[float | None, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


def _as_thresholds(given: Any) -> dict[str, float]:
    """From a mapping, a number for every class, or words such as "0.5" and "owl=0.8"."""
    pairs = (
        given.items()
        if isinstance(given, dict)
        else (str(one).rpartition("=")[::2] for one in _as_list(given))
    )
    try:
        return {str(label).strip(): TypeAdapter(Fraction).validate_python(value) for label, value in pairs}
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from None


Thresholds = Annotated[
    dict[str, float],
    BeforeValidator(_as_thresholds, json_schema_input_type=float | list[str] | dict[str, float]),
]


def check_classes(thresholds: Mapping[str, float], classes: Collection[str]) -> None:
    if unknown := sorted(thresholds.keys() - {ANY_CLASS, *classes}):
        raise InputError(f"min_confidence: '{unknown[0]}' is none of the classes {', '.join(classes)}")


class Request(Settings):
    @field_validator("*")
    @classmethod
    def _with_urls(cls, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(cls._with_urls, value))
        return given_path(value) if isinstance(value, Path) else value

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Every front builds its requests so, and so words a bad option alike."""
        request = cls.parse(options, "")
        for path in request.paths:
            if isinstance(path, ObjectPath):
                path.check_reachable()
        if isinstance(out := getattr(request, "out", None), ObjectPath) and out == out.bucket:
            raise InputError(f"{out}: is a whole bucket; name a file or folder in it")
        return request

    @property
    def paths(self) -> list[Path]:
        return [one for _, value in self for one in _as_list(value) if isinstance(one, Path)]


class ReadsLabels(Request):
    label_kind: LabelKind | None = None
    label_column: str | None = None


class Computes(Request):
    device: Device = "auto"
    workers: int | None = Field(None, ge=1)
    scheduler: str | None = None

    def check_device(self) -> None:
        """A scheduler's workers are asked for their devices once it is reached."""
        if self.device.startswith("cuda") and not self.scheduler:
            from sedcore.base.devices import pick_device

            pick_device(self.device)


class Tuned(Computes):
    changes: Changes = []
    seed: int | None = Field(None, ge=0)


class Trains(Tuned):
    max_minutes: float | None = Field(None, gt=0)

    @property
    def recipe_changes(self) -> list[str]:
        """`changes`, and the options that stand for a recipe's fields."""
        fields = {"seed": self.seed, "max_minutes": self.max_minutes}
        return [*self.changes, *(f"training.{name}={v}" for name, v in fields.items() if v is not None)]
