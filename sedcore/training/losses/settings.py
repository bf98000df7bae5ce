"""The table of objectives, and their settings."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, SerializeAsAny

from sedcore.base.settings import Settings
from sedcore.features.kinds import Kind, by_kind
from sedcore.labels.table import LabelKind
from sedcore.models.networks.settings import OutputLayout


class ObjectiveSettings(Settings):
    """An objective needs `labels` at least this rich, and trains one `layout` of logits."""

    labels: ClassVar[LabelKind]
    trains: ClassVar[OutputLayout]
    kind: str

    @property
    def layout(self) -> OutputLayout:
        return self.trains


class CtcSettings(ObjectiveSettings):
    labels, trains = LabelKind.SEQUENCE, OutputLayout.CTC
    kind: Literal["ctc"]


class TagLossSettings(ObjectiveSettings):
    labels = LabelKind.TAGS
    kind: Literal["tags"]
    pooling: Literal["attention", "mean", "none"] = Field(description="`none` copies the tags to every frame")
    balanced: bool = Field(False, description="Give every class an equal part of the batches")

    @property
    def layout(self) -> OutputLayout:
        return OutputLayout.ATTENTION if self.pooling == "attention" else OutputLayout.SIGMOID


class SigmoidFrameSettings(ObjectiveSettings):
    labels, trains = LabelKind.TIMED, OutputLayout.SIGMOID
    kind: Literal["sigmoid-frames"]
    crop_frames: int = Field(256, ge=8)


class AlignmentLossSettings(ObjectiveSettings):
    labels, trains = LabelKind.TAGS, OutputLayout.HEADS
    kind: Literal["alignment"]
    prior_weight: float = Field(0.9, ge=0, le=1, description="How much of the label prior is divided out")
    vote_weight: float = Field(1.2, ge=0, description="Of the energy's vote for foreground, in nats a frame")


class FrameLossSettings(ObjectiveSettings):
    labels, trains = LabelKind.TIMED, OutputLayout.HEADS
    kind: Literal["frames"]
    crop_frames: int = Field(80, ge=8)
    stretch: float = Field(0.1, ge=0, le=1, description="Largest random change of speed")
    background_share: float = Field(0.8, ge=0, le=1, description="Crops that get another clip's background")
    empty_share: float = Field(0.1, ge=0, lt=1, description="Crops that hold only a recoloured background")
    smoothing: float = Field(0.1, ge=0, lt=1, description="Label smoothing over the classes")


OBJECTIVES: dict[str, Kind[ObjectiveSettings]] = {
    "ctc": Kind(CtcSettings, "sedcore.training.losses.ctc:Ctc"),
    "tags": Kind(TagLossSettings, "sedcore.training.losses.tags:TagLoss"),
    "sigmoid-frames": Kind(SigmoidFrameSettings, "sedcore.training.losses.frames:SigmoidFrameLoss"),
    "alignment": Kind(AlignmentLossSettings, "sedcore.training.losses.alignment:AlignmentLoss"),
    "frames": Kind(FrameLossSettings, "sedcore.training.losses.frames:FrameLoss"),
}
type AnyObjective = Annotated[SerializeAsAny[ObjectiveSettings], by_kind(OBJECTIVES)]
