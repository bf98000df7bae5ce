"""The table of networks, and their settings."""

import math
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, SerializeAsAny, model_validator

from sedcore.base.settings import Settings
from sedcore.features.activity import DYNAMIC_RANGE_DB, FLOOR_FRAMES, FLOOR_QUANTILE
from sedcore.features.kinds import Kind, by_kind
from sedcore.models.overrides import merged

type Dropout = Annotated[float, Field(ge=0, lt=1)]


class OutputLayout(StrEnum):
    """What a frame's logits mean. An objective trains one layout, and a decoder reads it."""

    CTC = "ctc"  # A softmax over the blank, then the classes.
    SIGMOID = "sigmoid"  # A sigmoid for each class.
    ATTENTION = "attention"  # The same, then attention weights for each class.
    HEADS = "heads"  # See `frame_net.Heads`.

    def width(self, classes: int) -> int:
        return {"ctc": classes + 1, "sigmoid": classes, "attention": 2 * classes, "heads": classes + 4}[self]


class Normalisation(Settings):
    """How a network reads a clip against its own noise floor."""

    dynamic_range_db: float = Field(DYNAMIC_RANGE_DB, gt=0, description="Kept under the clip's peak")
    floor_quantile: float = Field(FLOOR_QUANTILE, gt=0, lt=1, description="Of each band's levels")
    floor_frames: PositiveInt = Field(FLOOR_FRAMES, description="Sampled for that quantile")
    rise_unit_db: float = Field(4, gt=0, description="Of the plane that holds the rise over the floor")
    spectrum_unit_db: float = Field(8, gt=0, description="Of the plane that holds the spectrum")


class Windows(Settings):
    """Sliding-window inference over a long clip, in output frames."""

    step: PositiveInt = 96
    margin: int = Field(24, ge=0, description="Context on each side of a step")
    excerpt_steps: PositiveInt = Field(20, description="A recording is decoded so many steps at a time")

    @property
    def length(self) -> int:
        return self.step + 2 * self.margin


class NetworkSettings(Settings):
    """What every network is given. A subclass adds `stride`: feature frames to one output frame."""

    layouts: ClassVar[set[OutputLayout]] = set(OutputLayout)
    exports_to_onnx: ClassVar[bool] = False

    kind: str
    normalisation: Normalisation = Normalisation()
    windows: Windows = Windows()
    longest_whole: PositiveInt = Field(800, description="A clip of more output frames is read in windows")

    if TYPE_CHECKING:

        @property
        def stride(self) -> int: ...

    @model_validator(mode="after")
    def _a_window_fits(self) -> Self:
        if self.longest_whole < self.windows.length:
            raise ValueError(f"longest_whole must be at least a window, which is {self.windows.length}")
        return self

    def changed(self, changes: dict[str, Any], source: str) -> Self:
        return self.parse(merged(self.model_dump(), changes), source)


class Block(Settings):
    channels: PositiveInt = Field(description="Its output; a GLU's convolution has twice as many")
    activation: Literal["glu", "relu"] = "glu"
    frequency_pool: PositiveInt = 1
    frequency_stride: PositiveInt = 1
    time_stride: PositiveInt = 1


class CrnnSettings(NetworkSettings):
    layouts = set(OutputLayout) - {OutputLayout.HEADS}
    kind: Literal["crnn"]
    blocks: tuple[Block, ...] = Field(min_length=1)
    gru_units: PositiveInt = 64
    gru_layers: PositiveInt = 1
    gated_gru: bool = Field(True, description="Multiply the GRU by the sigmoid of a second one")
    dense_units: PositiveInt | None = None
    block_dropout: Dropout = 0
    dropout: Dropout = 0.2
    subtract_floor: bool = Field(False, description="Read each band against the clip's own noise floor")

    @property
    def stride(self) -> int:
        return math.prod(block.time_stride for block in self.blocks)


class FrameNetSettings(NetworkSettings):
    layouts, exports_to_onnx = {OutputLayout.HEADS}, True
    kind: Literal["frame-net"]
    stride: Literal[1, 2, 4, 8] = Field(description="Feature frames to one output frame")
    channels: tuple[PositiveInt, ...] = Field(min_length=3)
    width: PositiveInt
    dilations: tuple[PositiveInt, ...]
    dropout: Dropout


class ProbeSettings(NetworkSettings):
    """The network on a pretrained encoder's frames. Its logits are averaged with the main network's."""

    layouts = {OutputLayout.HEADS}
    kind: Literal["probe"] = "probe"
    stride: Literal[1] = 1
    longest_whole: PositiveInt = 200
    width: PositiveInt = 256
    dilations: tuple[PositiveInt, ...] = (1, 2, 4)
    input_dropout: Dropout = 0.3
    dropout: Dropout = 0.2
    class_weight: float = Field(0.5, ge=0, le=1, description="Its part in saying which class sounds")
    timing_weight: float = Field(0.3, ge=0, le=1, description="Its part in saying when")


NETWORKS: dict[str, Kind[NetworkSettings]] = {
    "crnn": Kind(CrnnSettings, "sedcore.models.networks.crnn:Crnn"),
    "frame-net": Kind(FrameNetSettings, "sedcore.models.networks.frame_net:FrameNet"),
    "probe": Kind(ProbeSettings, "sedcore.models.networks.frame_net:Probe"),
}
type AnyNetwork = Annotated[SerializeAsAny[NetworkSettings], by_kind(NETWORKS)]
