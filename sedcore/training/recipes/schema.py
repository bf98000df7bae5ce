"""What a recipe can say."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sedcore.alignment.aligners import ALIGNERS
from sedcore.base.settings import Settings
from sedcore.features.settings import AnyFeatures, EncoderSettings, FeatureSettings, LogMelSettings
from sedcore.labels.table import LabelKind
from sedcore.models.decoding.settings import DECODERS, AnyDecoder, SearchSettings, ThresholdSettings
from sedcore.models.networks.settings import AnyNetwork, NetworkSettings, ProbeSettings
from sedcore.models.overrides import merged
from sedcore.training.losses.settings import AnyObjective
from sedcore.training.settings import TrainingSettings


def _known_start(name: str) -> str:
    if name != "timed" and name not in ALIGNERS:
        raise ValueError(f"must be one of timed, {', '.join(ALIGNERS)}")
    return name


type StageName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]


class FitStage(Settings):
    """Fit a fresh network. `network` and `training` change the recipe's settings for this stage only."""

    kind: Literal["fit"]
    name: StageName
    objective: AnyObjective
    clips: Literal["all", "unlabelled"] = Field(
        "all", description="`unlabelled` trains on model-labelled clips alone, and validates on the others"
    )
    is_probe: bool = Field(False, description="Fit the recipe's `probe` on its `encoder`, if it has one")
    time_share: float = Field(1.0, gt=0, description="Its part of max_minutes, against the other fits'")
    network: dict[str, Any] = {}
    training: dict[str, Any] = {}


class AlignStage(Settings):
    """Forced alignment of labels with no times. The network of the stage before gives one start."""

    reads: ClassVar = SearchSettings.layouts
    kind: Literal["align"]
    name: StageName
    search: SearchSettings = SearchSettings()
    duration_rounds: int = Field(3, ge=0, description="Times to learn event lengths and align again")
    max_doubted_share: float = Field(0.1, ge=0, le=0.5, description="Most clips left out as label noise")
    starts: tuple[Annotated[str, AfterValidator(_known_start)], ...] = Field(
        (), description="The first alignments that are tried beside the network's"
    )
    rounds: int = Field(0, ge=0, description="Most rounds of cross-fitting; 0 keeps the network's alignment")
    time_share: float = Field(0.6, gt=0, description="Its part of max_minutes, if it has rounds")
    network: dict[str, Any] = Field({}, description="Changes for the networks that are cross-fitted")
    training: dict[str, Any] = Field({}, description="Changes for one network in one round")


class TagStage(Settings):
    """Give the unlabelled clips weak pseudo-labels, from the network of the stage before."""

    reads: ClassVar = ThresholdSettings.layouts
    kind: Literal["tag"]
    name: StageName


class DetectStage(Settings):
    """Give the unlabelled clips strong pseudo-labels: what the network of the stage before detects."""

    reads: ClassVar = SearchSettings.layouts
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
    features: AnyFeatures = LogMelSettings()
    network: AnyNetwork
    training: TrainingSettings = TrainingSettings()
    stages: tuple[Stage, ...] = Field(min_length=1)
    decoder: AnyDecoder
    encoder: EncoderSettings | None = Field(None, description="Set by --encoder")
    probe: ProbeSettings = ProbeSettings()

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("two stages have one name")
        for before, stage in zip((None, *self.stages), self.stages, strict=False):
            if isinstance(stage, FitStage):
                if stage.objective.layout not in self.network_of(stage).layouts:
                    raise ValueError(f"{stage.objective.kind} cannot train a {self.network.kind}")
            elif not isinstance(before, FitStage) or stage is self.stages[-1]:
                raise ValueError(f"the {stage.kind} stage must go between two fit stages")
            elif before.objective.layout not in stage.reads:
                raise ValueError(f"the {stage.kind} stage cannot follow {before.objective.kind}")
            if isinstance(stage, FitStage | AlignStage):
                self.network_of(stage)
                self.training_of(stage)
        if self.fits[-1].is_probe:
            raise ValueError("a probe cannot be the last stage")
        last = self.fits[-1].objective
        if last.layout not in self.decoder.layouts:
            suited = " or ".join(
                name for name, kind in DECODERS.items() if last.layout in kind.settings.layouts
            )
            raise ValueError(f"{last.kind} needs the {suited} decoder")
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

    @property
    def front_ends(self) -> list[FeatureSettings]:
        return [self.features, self.encoder] if self.encoder else [self.features]

    def features_of(self, stage: FitStage) -> FeatureSettings:
        return self.front_ends[-1 if stage.is_probe else 0]

    def network_of(self, stage: FitStage | AlignStage) -> NetworkSettings:
        network = self.probe if isinstance(stage, FitStage) and stage.is_probe else self.network
        return network.changed(stage.network, f"stage {stage.name}: network")

    def training_of(self, stage: FitStage | AlignStage) -> TrainingSettings:
        aligning = [s.time_share for s in self.stages if isinstance(s, AlignStage) and s.rounds]
        share = stage.time_share / sum([*(fit.time_share for fit in self.fits), *aligning])
        if isinstance(stage, AlignStage):
            # Two networks for each start and round, which then infer for about as long as they trained.
            share /= 4 * (len(stage.starts) + stage.rounds + 1)
        budget = {"max_minutes": self.training.max_minutes and self.training.max_minutes * share}
        values = merged(self.training.model_dump() | budget, stage.training)
        return TrainingSettings.parse(values, f"stage {stage.name}: training")
