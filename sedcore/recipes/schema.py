"""What a recipe can say."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from sedcore.features.settings import FeatureSettings
from sedcore.labels.table import LabelKind
from sedcore.settings import Settings

Dropout = Annotated[float, Field(ge=0, lt=1)]


class GluBlock(Settings):
    channels: PositiveInt = Field(description="After the gate: the convolution has twice as many")
    frequency_pool: PositiveInt = 1
    frequency_stride: PositiveInt = 1
    time_stride: PositiveInt = 1


class GluCrnnSettings(Settings):
    kind: Literal["glu-crnn"]
    blocks: tuple[GluBlock, ...] = Field(min_length=1)
    gru_units: PositiveInt = 64
    dropout: Dropout = 0.2
    subtract_floor: bool = Field(False, description="Read each band against the clip's own noise floor")


NetworkSettings = GluCrnnSettings


class Augmentation(Settings):
    equaliser_db: float = Field(0, ge=0, description="Typical depth of a smooth random gain over bands")
    shift: float = Field(0, ge=0, le=0.5, description="Largest shift in frequency, as a share of the bands")
    mask: float = Field(0, ge=0, le=0.5, description="Widest run of bands to blank, as a share of them")


class TrainingSettings(Settings):
    epochs: PositiveInt = 40
    epoch_steps: PositiveInt | None = Field(None, description="By default one pass, but at least 50 steps")
    batch_size: PositiveInt = 32
    learning_rate: float = Field(0.001, gt=0)
    schedule: Literal["constant", "decay"] = "constant"
    weight_decay: float = Field(0, ge=0)
    patience: PositiveInt | None = Field(
        10, description="Stop after this many epochs with no better validation loss; null keeps the last"
    )
    validation_share: float = Field(0.1, gt=0, le=0.5)
    max_minutes: float | None = Field(None, gt=0, description="For all stages together")
    seed: int = Field(0, ge=0, lt=2**32)
    augmentation: Augmentation = Augmentation()


class CtcSettings(Settings):
    kind: Literal["ctc"]


class FitStage(Settings):
    """Fit a fresh network. `network` and `training` change the recipe's settings for this stage only."""

    kind: Literal["fit"]
    name: str = Field(pattern=r"^[a-z][a-z0-9-]*$")
    objective: CtcSettings
    network: dict[str, Any] = {}
    training: dict[str, Any] = {}


Stage = FitStage


class ClusterSettings(Settings):
    kind: Literal["cluster"]
    distance: Literal["pearson", "euclidean"] = "pearson"
    restarts: PositiveInt = 1


DecoderSettings = ClusterSettings


class Recipe(Settings):
    name: str
    labels: LabelKind = Field(description="Richer labels are reduced to this kind before any stage runs")
    features: FeatureSettings = FeatureSettings()
    network: NetworkSettings
    training: TrainingSettings = TrainingSettings()
    stages: tuple[Stage, ...] = Field(min_length=1)
    decoder: DecoderSettings

    @model_validator(mode="after")
    def _stages_are_valid(self) -> Self:
        for stage in self.fits:
            self.network_of(stage)
            self.training_of(stage)
        return self

    @property
    def fits(self) -> list[FitStage]:
        return [stage for stage in self.stages if isinstance(stage, FitStage)]

    def network_of(self, stage: FitStage) -> NetworkSettings:
        values = merged(self.network.model_dump(), stage.network)
        return type(self.network).parse(values, f"stage {stage.name}: network")

    def training_of(self, stage: FitStage) -> TrainingSettings:
        values = merged(self.training.model_dump(), stage.training)
        return TrainingSettings.parse(values, f"stage {stage.name}: training")


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes` laid over it, mapping by mapping."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
