"""The model card: all of a model but its weights."""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from sedcore.errors import InputError
from sedcore.files import read_text
from sedcore.labels.table import LabelKind
from sedcore.recipes.choose import Choice
from sedcore.recipes.schema import Recipe
from sedcore.settings import Settings
from sedcore.training.progress import Progress

CARD_FILE = "card.json"
FORMAT_VERSION = 1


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
    history: dict[str, Progress]


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    if not path.is_file():
        cause = f"not a model folder: it has no {CARD_FILE}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}")
    try:
        values = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    version = values.get("format_version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path}: format {version} is from a later seqsed; upgrade to open it")
    return ModelCard.parse(values, str(path))
