"""What a recipe can say."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from sedcore.base.settings import Settings
from sedcore.features.settings import FeatureSettings
from sedcore.labels.table import LabelKind

type Dropout = Annotated[float, Field(ge=0, lt=1)]


class Block(Settings):
    channels: PositiveInt = Field(description="Its output; a GLU's convolution has twice as many")
    activation: Literal["glu", "relu"] = "glu"
    frequency_pool: PositiveInt = 1
    frequency_stride: PositiveInt = 1
    time_stride: PositiveInt = 1


class CrnnSettings(Settings):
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


class FrameNetSettings(Settings):
    kind: Literal["frame-net"]
    stride: Literal[1, 2, 4, 8] = Field(description="Feature frames to one output frame")
    channels: tuple[PositiveInt, ...] = Field(min_length=3)
    width: PositiveInt
    dilations: tuple[PositiveInt, ...]
    dropout: Dropout
    longest_whole: int = Field(800, ge=144, description="A clip of more frames is read in windows")


type NetworkSettings = Annotated[CrnnSettings | FrameNetSettings, Field(discriminator="kind")]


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


class ObjectiveSettings(Settings):
    """What an objective needs: a kind of network, labels at least this rich, and a kind of decoder."""

    network: ClassVar[str]
    labels: ClassVar[LabelKind]
    decoder: ClassVar[str]

    def outputs(self, class_count: int) -> int:
        return class_count


class CtcSettings(ObjectiveSettings):
    network, labels, decoder = "crnn", LabelKind.SEQUENCE, "cluster"
    kind: Literal["ctc"]

    def outputs(self, class_count: int) -> int:
        return class_count + 1


class TagLossSettings(ObjectiveSettings):
    network, labels, decoder = "crnn", LabelKind.TAGS, "threshold"
    kind: Literal["tags"]
    pooling: Literal["attention", "mean", "none"] = Field(description="`none` copies the tags to every frame")
    balanced: bool = Field(False, description="Give every class an equal part of the batches")

    def outputs(self, class_count: int) -> int:
        return class_count * (2 if self.pooling == "attention" else 1)


class SigmoidFrameSettings(ObjectiveSettings):
    network, labels, decoder = "crnn", LabelKind.TIMED, "threshold"
    kind: Literal["sigmoid-frames"]
    crop_frames: int = Field(256, ge=8)


class AlignmentLossSettings(ObjectiveSettings):
    network, labels, decoder = "frame-net", LabelKind.TAGS, "search"
    kind: Literal["alignment"]
    prior_weight: float = Field(0.9, ge=0, le=1, description="How much of the label prior is divided out")
    vote_weight: float = Field(1.2, ge=0, description="Of the energy's vote for foreground, in nats a frame")


class FrameLossSettings(ObjectiveSettings):
    network, labels, decoder = "frame-net", LabelKind.TIMED, "search"
    kind: Literal["frames"]
    crop_frames: int = Field(80, ge=8)
    stretch: float = Field(0.1, ge=0, le=1, description="Largest random change of speed")
    background_share: float = Field(0.8, ge=0, le=1, description="Crops that get another clip's background")
    empty_share: float = Field(0.1, ge=0, lt=1, description="Crops that hold only a recoloured background")
    smoothing: float = Field(0.1, ge=0, lt=1, description="Label smoothing over the classes")


class ClusterSettings(Settings):
    kind: Literal["cluster"]
    distance: Literal["pearson", "euclidean"] = "pearson"
    restarts: PositiveInt = Field(1, description="One starts along the main axis; more start at random")


class SearchSettings(Settings):
    kind: Literal["search"] = "search"
    overlap: bool = Field(False, description="Search each class by itself, so that events may overlap")
    align_overlap: bool = Field(False, description="In aligning a sequence, let its events overlap")
    frame_weight: float = Field(0.15, gt=0, description="Under one, since neighbouring frames say the same")
    frame_bonus: float = Field(2.0, description="Added to each frame's log-odds against background")
    edge_weight: float = Field(1.0, ge=0, description="Of the onset and offset scores")
    length_weight: float = Field(1.0, ge=0, description="Of each class's distribution of lengths")
    event_bonus: float = Field(2.0, description="Added for each event")
    min_score: float = Field(-6.0, description="An event that scores less without the frame bonus is dropped")
    min_confidence: float = Field(0.0, ge=0, le=1)


# The values that `auto` tries for each of these on its validation clips, in this order.
FITTED_DECODER_VALUES: dict[str, tuple[Any, ...]] = {
    "min_score": (-100.0, -10.0, -6.0, -3.0),
    "event_bonus": (0.0, 2.0, 4.0, 6.0, 8.0),
    "overlap": (False, True),
    "frame_bonus": (0.0, 1.0, 2.0, 3.0),
    "frame_weight": (0.08, 0.15, 0.3),
    "edge_weight": (0.5, 1.0, 2.0),
}


class ThresholdSettings(Settings):
    kind: Literal["threshold"]
    threshold: float = Field(0.5, gt=0, lt=1)
    median_seconds: float = Field(0, ge=0, le=60)


type DecoderSettings = Annotated[
    ClusterSettings | SearchSettings | ThresholdSettings, Field(discriminator="kind")
]
type StageName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]


class FitStage(Settings):
    """Fit a fresh network. `network` and `training` change the recipe's settings for this stage only."""

    kind: Literal["fit"]
    name: StageName
    objective: (
        CtcSettings | TagLossSettings | SigmoidFrameSettings | AlignmentLossSettings | FrameLossSettings
    ) = Field(discriminator="kind")
    clips: Literal["all", "unlabelled"] = Field(
        "all", description="`unlabelled` trains on model-labelled clips alone, and validates on the others"
    )
    time_share: float = Field(1.0, gt=0, description="Its part of max_minutes, against the other fits'")
    network: dict[str, Any] = {}
    training: dict[str, Any] = {}


class AlignStage(Settings):
    """Give times to labels that have none. The network of the stage before gives one start, by `search`."""

    kind: Literal["align"]
    name: StageName
    search: SearchSettings = SearchSettings()
    duration_rounds: int = Field(3, ge=0, description="Times to learn event lengths and align again")
    max_doubted_share: float = Field(0.1, ge=0, le=0.5, description="Most clips left out as wrongly labelled")
    starts: tuple[Literal["timed", "peaks-hmm", "peaks", "even-hmm", "onsets", "bouts"], ...] = Field(
        (), description="The first alignments that are tried beside the network's"
    )
    rounds: int = Field(0, ge=0, description="Most rounds of cross-fitting; 0 keeps the network's alignment")
    time_share: float = Field(0.6, gt=0, description="Its part of max_minutes, if it has rounds")
    network: dict[str, Any] = Field({}, description="Changes for the networks that are cross-fitted")
    training: dict[str, Any] = Field({}, description="Changes for one network in one round")


class TagStage(Settings):
    """Tag the unlabelled clips with the network of the stage before."""

    kind: Literal["tag"]
    name: StageName


class DetectStage(Settings):
    """Give the unlabelled clips the events that the network of the stage before finds in them."""

    kind: Literal["detect"]
    name: StageName
    min_confidence: float = Field(0.25, ge=0, le=1, description="An event under this is unsure")
    max_unsure_share: float = Field(0.2, ge=0, le=1, description="A clip with more unsure events is left out")


type Stage = Annotated[FitStage | AlignStage | TagStage | DetectStage, Field(discriminator="kind")]


# For callers that judge a model by themselves, however weak it is.
KEEP_ANY_MODEL = "must_learn=false"


class Recipe(Settings):
    name: str
    adapts: bool = Field(False, description="Whether it builds on `auto`, which fits itself to the data")
    must_learn: bool = Field(True, description="Fail if the model does no better than chance on validation")
    labels: LabelKind = Field(description="Richer labels are reduced to this kind before any stage runs")
    features: FeatureSettings = FeatureSettings()
    network: NetworkSettings
    training: TrainingSettings = TrainingSettings()
    stages: tuple[Stage, ...] = Field(min_length=1)
    decoder: DecoderSettings

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("two stages have one name")
        for before, stage in zip((None, *self.stages), self.stages, strict=False):
            if isinstance(stage, FitStage):
                self.training_of(stage)
                if stage.objective.network != self.network_of(stage).kind:
                    raise ValueError(f"{stage.objective.kind} cannot train a {self.network.kind}")
            elif not isinstance(before, FitStage) or stage is self.stages[-1]:
                raise ValueError(f"the {stage.kind} stage must go between two fit stages")
            elif before.objective.decoder != ("threshold" if stage.kind == "tag" else "search"):
                raise ValueError(f"the {stage.kind} stage cannot follow {before.objective.kind}")
            elif isinstance(stage, AlignStage):
                self.network_of(stage)
                self.training_of(stage)
        last = self.fits[-1].objective
        if self.decoder.kind != last.decoder:
            raise ValueError(f"{last.kind} needs the {last.decoder} decoder")
        if not self.labels.gives(self.poorest_labels):
            raise ValueError(f"the first stage needs {self.poorest_labels} labels")
        return self

    @property
    def poorest_labels(self) -> LabelKind:
        """The poorest kind of labels that the first stage can learn from."""
        return self.fits[0].objective.labels

    def cheap_labels(self, *, overlap: bool = False) -> LabelKind:
        """What it learns from when every kind is at hand: order, unless it needs times or takes only tags."""
        order = LabelKind.BOUNDARIES if overlap else LabelKind.SEQUENCE
        return order if self.labels.gives(order) and order.gives(self.poorest_labels) else self.labels

    @property
    def uses_unlabelled(self) -> bool:
        return any(stage.kind in ("tag", "detect") for stage in self.stages)

    @property
    def needs_unlabelled(self) -> bool:
        return any(stage.clips == "unlabelled" for stage in self.fits)

    @property
    def fits(self) -> list[FitStage]:
        return [stage for stage in self.stages if isinstance(stage, FitStage)]

    def up_to(self, index: int) -> Self:
        """With only the stages before this one."""
        return self.model_copy(update={"stages": self.stages[:index]})

    def network_of(self, stage: FitStage | AlignStage) -> CrnnSettings | FrameNetSettings:
        values = merged(self.network.model_dump(), stage.network)
        return type(self.network).parse(values, f"stage {stage.name}: network")

    def training_of(self, stage: FitStage | AlignStage) -> TrainingSettings:
        aligning = [s.time_share for s in self.stages if isinstance(s, AlignStage) and s.rounds]
        share = stage.time_share / sum([*(fit.time_share for fit in self.fits), *aligning])
        if isinstance(stage, AlignStage):
            # Two networks for each start and round, which then listen for about as long as they learned.
            share /= 4 * (len(stage.starts) + stage.rounds + 1)
        budget = {"max_minutes": self.training.max_minutes and self.training.max_minutes * share}
        values = merged(self.training.model_dump() | budget, stage.training)
        return TrainingSettings.parse(values, f"stage {stage.name}: training")


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes` laid over it, mapping by mapping."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
