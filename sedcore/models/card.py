"""The model card: all of a model but its weights."""

from pathlib import Path
from typing import Any

from pydantic import Field

from sedcore.base.errors import InputError
from sedcore.base.settings import Settings, read_stored
from sedcore.labels.table import LabelKind
from sedcore.models.drift import Profile
from sedcore.training.progress import Progress
from sedcore.training.recipes.choose import Choice
from sedcore.training.recipes.schema import Recipe

CARD_FILE = "card.json"
# Format 2 adds settings whose defaults are what format 1 did, so both are read alike.
FORMAT_VERSION = 2


class TrainingData(Settings):
    fingerprint: str
    clips: int
    validation_clips: int
    unlabelled_clips: int
    seconds: float
    label_kinds: dict[LabelKind, int]
    doubted: list[str] = Field(description="Clips left out because their labels fit the audio badly")


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    weights: str = Field("", pattern=r"^[\w.-]*$")
    classes: list[str]
    recipe: Recipe
    choices: list[Choice]
    data: TrainingData
    validation: dict[str, Any] = {}
    profile: Profile | None = Field(None, description="Of a sample of the training clips, to measure drift")
    history: dict[str, Progress]


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    if not path.is_file():
        cause = f"not a model folder: it has no {CARD_FILE}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}")
    return read_stored(ModelCard, path, FORMAT_VERSION)
