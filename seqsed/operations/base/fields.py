"""The fields that requests share. `seqsed.operations.options` says what each means."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, InstanceOf, WithJsonSchema

from sedcore.base.settings import Settings
from sedcore.labels.read import Records
from sedcore.labels.table import LabelKind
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
Fraction = Annotated[float, Field(ge=0, le=1)]


class Request(Settings):
    @classmethod
    def of(cls, **options: Any) -> Self:
        """Every front builds its requests so, and so words a bad option alike."""
        return cls.parse(options, "")


class ReadsLabels(Request):
    label_kind: LabelKind | None = None
    label_column: str | None = None


class Computes(Request):
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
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
