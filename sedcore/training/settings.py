"""The settings of the training loop."""

from typing import Literal

from pydantic import Field, PositiveInt

from sedcore.base.settings import Settings


class Augmentation(Settings):
    equaliser_db: float = Field(0, ge=0, description="Typical depth of a smooth random gain over bands")
    shift: float = Field(0, ge=0, le=0.5, description="Largest shift in frequency, as a share of the bands")
    mask: float = Field(0, ge=0, le=0.5, description="Widest run of bands to blank, as a share of them")


class TrainingSettings(Settings):
    epochs: PositiveInt = 40
    epoch_steps: PositiveInt | None = Field(None, description="By default one pass, but at least 50 steps")
    batch_size: PositiveInt = 32
    optimiser: Literal["adam", "muon"] = "adam"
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
