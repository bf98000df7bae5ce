"""The options that requests share. A deployment's form shows their types and descriptions."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, InstanceOf, WithJsonSchema

from sedcore.base.settings import Settings
from sedcore.labels.read import Records
from sedcore.labels.table import Format, LabelKind
from seqsed.storage.saved_model import SavedModel


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=Path | list[Path] | None)
# Objects in memory, which the Python API may pass in place of a path, have no place in a form.
SHOWN_AS_PATH = WithJsonSchema({"type": "string", "format": "path"})

Audio = Annotated[Path, Field(description="An audio file, or a folder of them")]
LabelSource = Path | InstanceOf[Records]
Labels = Annotated[
    list[LabelSource], ONE_OR_MORE, Field(description="A label file or folder, or a list of them")
]
Unlabelled = Annotated[list[Path], ONE_OR_MORE, Field(description="More audio to learn from, with no labels")]
Model = Annotated[
    Path | InstanceOf[SavedModel],
    SHOWN_AS_PATH,
    Field(description="A model's folder, or a registry's for its champion"),
]
Changes = Annotated[
    list[str],
    BeforeValidator(_as_list, json_schema_input_type=list[str] | None),
    Field(description="As --set: for example, training.epochs=5"),
]
RecipeName = Annotated[str, Field(description="A recipe's name, or a YAML file")]
Sources = Annotated[Path | None, Field(description="A table of filename and source, to split by")]
SkipMissing = Annotated[bool, Field(description="Leave out label rows whose audio is missing")]
OutFormat = Annotated[Format | None, Field(description="By the ending of out if not given, else tsv")]
MinConfidence = Annotated[float, Field(ge=0, le=1, description="Leave out less confident events")]
Channel = Annotated[int | None, Field(ge=1, description="One channel, from 1; else all are mixed")]
Overwrite = Annotated[bool, Field(description="Replace results that somebody else wrote or has changed")]


class Request(Settings):
    @classmethod
    def of(cls, **options: Any) -> Self:
        """Every front builds its requests so, and so words a bad option alike."""
        return cls.parse(options, "")


class ReadsLabels(Request):
    label_kind: LabelKind | None = Field(None, description="What a label file without a header holds")
    label_column: str | None = Field(None, description="The column or tier that holds the labels")


class Computes(Request):
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="cpu, cuda, cuda:N, or auto for CUDA if present",
    )
    workers: int | None = Field(None, ge=1, description="Local Dask workers; one a core if not given")
    scheduler: str | None = Field(None, description="A Dask scheduler's address, in place of local workers")

    def check_device(self) -> None:
        """A scheduler's workers are asked for their devices once it is reached."""
        if self.device.startswith("cuda") and not self.scheduler:
            from sedcore.base.devices import pick_device

            pick_device(self.device)


class Tuned(Computes):
    changes: Changes = []
    seed: int | None = Field(None, ge=0, description="Seed of every random choice; 0 if not given")


class Trains(Tuned):
    max_minutes: float | None = Field(None, gt=0, description="A time budget for each training")

    @property
    def recipe_changes(self) -> list[str]:
        """`changes`, and the options that stand for a recipe's fields."""
        fields = {"seed": self.seed, "max_minutes": self.max_minutes}
        return [*self.changes, *(f"training.{name}={v}" for name, v in fields.items() if v is not None)]
