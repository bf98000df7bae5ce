"""The flows' shared parameters. Prefect's UI builds its forms from these types and descriptions."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sedcore.labels.table import LabelKind

BANK = "a folder with one sub-folder a class, or a CSV with path and label"

Events = Annotated[Path, Field(description=f"The bank of events: {BANK}")]
Scenes = Annotated[Path, Field(description="The bank of background recordings: a folder or a CSV")]
OutFolder = Annotated[Path, Field(description="A new folder for the results, or an earlier run's")]
Clips = Annotated[int, Field(ge=2, description="Clips to mix; a fifth are for testing")]
Snr = Annotated[float, Field(description="Each event's level over the scene, in dB")]
Overlap = Annotated[bool, Field(description="Let events of different classes overlap")]
Engine = Annotated[Literal["numpy", "scaper"], Field(description="The mixer; scaper adds effects and JAMS")]
Audio = Annotated[Path, Field(description="An audio file, or a folder of them")]
Labels = Annotated[Path | list[Path], Field(description="A label file or folder, or a list of them")]
Kind = Annotated[LabelKind | None, Field(description="What a label file without a header holds")]
Column = Annotated[str | None, Field(description="The column or tier that holds the labels")]
Sources = Annotated[Path | None, Field(description="A table of filename and source, to split by")]
RecipeName = Annotated[str, Field(description="A recipe's name, or a YAML file")]
Changes = Annotated[list[str] | None, Field(description="As --set: for example, training.epochs=5")]
Seed = Annotated[int | None, Field(description="Seed of every random choice; 0 if not given")]
MaxMinutes = Annotated[float | None, Field(description="A time budget for each training")]
Device = Annotated[
    str,
    Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="cpu, cuda, cuda:N, or auto for CUDA if present"),
]
Overwrite = Annotated[bool, Field(description="Replace results that somebody else wrote or has changed")]
Workers = Annotated[int | None, Field(description="Local Dask workers; one a core if not given")]
Scheduler = Annotated[str | None, Field(description="A Dask scheduler's address, in place of local workers")]


def as_list(paths: Path | list[Path] | None) -> list[Path]:
    return [paths] if isinstance(paths, Path) else paths or []
