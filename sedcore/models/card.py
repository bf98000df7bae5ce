"""The model card: all of a model but its weights, with every number that shapes its detections."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from sedcore.base.errors import InputError, refuse
from sedcore.base.settings import Settings, read_stored
from sedcore.features.settings import AnyFeatures, EncoderSettings, FeatureSettings
from sedcore.labels.table import LabelKind
from sedcore.models.assessment import ClassAssessment
from sedcore.models.calibration import Calibration
from sedcore.models.decoding.settings import AnyDecoder
from sedcore.models.drift import Profile
from sedcore.models.history import Choice, Progress
from sedcore.models.migration import migrated_card
from sedcore.models.networks.settings import AnyNetwork, NetworkSettings, OutputLayout, ProbeSettings
from sedcore.models.overrides import apply_changes

CARD_FILE = "card.json"
FORMAT_VERSION = 2


class TrainingData(Settings):
    fingerprint: str
    clips: int
    validation_clips: int
    unlabelled_clips: int
    seconds: float
    label_kinds: dict[LabelKind, int]
    suspected_label_noise: list[str] = Field(description="Clips left out, as their labels fit them badly")
    base_model: str | None = Field(None, description="The weights that training started from")


class RecordedRecipe(Settings, extra="allow"):
    """The recipe that trained a model. What only training reads is kept as plain JSON."""

    name: str
    adapts: bool
    features: AnyFeatures
    network: AnyNetwork
    stages: list[dict[str, Any]] = Field(min_length=1)
    decoder: AnyDecoder
    encoder: EncoderSettings | None = None
    probe: ProbeSettings | None = None

    @property
    def front_ends(self) -> list[FeatureSettings]:
        return [self.features, self.encoder] if self.encoder else [self.features]


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    weights: str = Field("", pattern=r"^[\w.-]*$")
    classes: list[str]
    recipe: RecordedRecipe
    layout: OutputLayout
    choices: list[Choice]
    data: TrainingData
    validation: dict[str, Any] = {}
    assessment: dict[str, ClassAssessment] = {}
    calibration: Calibration | None = None
    profile: Profile | None = Field(None, description="Of a sample of the training clips, to measure drift")
    history: dict[str, Progress]

    @property
    def network(self) -> NetworkSettings:
        """The recipe's, with the changes of its last stage."""
        return self.recipe.network.changed(self.recipe.stages[-1].get("network", {}), f"{CARD_FILE}: network")

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: Any) -> Any:
        is_first_format = isinstance(values, dict) and values.get("format_version") == 1
        return migrated_card(values) if is_first_format else values

    @model_validator(mode="after")
    def _decoder_suits_network(self) -> Self:
        if self.layout not in self.recipe.decoder.layouts:
            raise ValueError(f"the {self.recipe.decoder.kind} decoder cannot read {self.layout} outputs")
        return self


def read_card(folder: Path, changes: Sequence[str] = ()) -> ModelCard:
    """The card of the model in `folder`, in the present format, with `changes` to its decoder."""
    path = folder / CARD_FILE
    if not path.is_file():
        cause = f"not a model folder: it has no {CARD_FILE}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}")
    return with_changes(read_stored(ModelCard, path, FORMAT_VERSION), changes)


def with_changes(card: ModelCard, changes: Sequence[str]) -> ModelCard:
    refuse([f"--set {c}: only decoder settings can change" for c in changes if not c.startswith("decoder.")])
    recipe = RecordedRecipe.parse(apply_changes(card.recipe.model_dump(), changes), "--set")
    return ModelCard.parse(dict(card, recipe=recipe), "--set") if changes else card
