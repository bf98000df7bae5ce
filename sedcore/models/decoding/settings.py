"""The table of decoders, and their settings."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt, SerializeAsAny

from sedcore.base.settings import Settings
from sedcore.features.kinds import Kind, by_kind
from sedcore.models.networks.settings import OutputLayout


class DecoderSettings(Settings):
    """A subclass names the `layouts` of logits that its decoder reads."""

    layouts: ClassVar[set[OutputLayout]]
    kind: str


class ClusterSettings(DecoderSettings):
    layouts = {OutputLayout.CTC}
    kind: Literal["cluster"]
    distance: Literal["pearson", "euclidean"] = "pearson"
    restarts: PositiveInt = Field(1, description="One starts along the main axis; more start at random")
    axis_steps: int = Field(4, ge=0, description="Of the power iteration that finds the main axis")


class SearchLimits(Settings):
    """How forced alignment approximates where an exact search would cost too much."""

    exact_cells: PositiveInt = Field(500_000, description="Past so many steps times frames, a chain is cut")
    stretch_steps: PositiveInt = Field(10, description="Into stretches of about so many steps")
    reach: PositiveInt = Field(25, description="In steps, of the pass that finds the cuts")
    coarse_cells: PositiveInt = Field(8_000_000, description="Of the pooled pass before it")
    coarse_reach: PositiveInt = 800
    order_rounds: int = Field(2, ge=0, description="Of belief propagation, where events may overlap")
    disorder_cost: float = Field(1e3, gt=0, description="For each frame that an onset lies out of order")


DEFAULT_LIMITS = SearchLimits()


class SearchSettings(DecoderSettings):
    layouts = {OutputLayout.HEADS}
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
    overlap_cost: float = Field(0.4, description="Taken from each frame of a class that has no rivals")
    min_probability: float = Field(1e-4, gt=0, lt=0.5, description="Bounds the log-odds of such a class")
    half_confidence_ratio: float = Field(10.0, gt=0, description="In nats; see `Alignment`")
    limits: SearchLimits = DEFAULT_LIMITS


# The values that `auto` tries for each of these on its validation clips, in this order.
FITTED_DECODER_VALUES: dict[str, tuple[Any, ...]] = {
    "min_score": (-100.0, -10.0, -6.0, -3.0),
    "event_bonus": (0.0, 2.0, 4.0, 6.0, 8.0),
    "overlap": (False, True),
    "frame_bonus": (0.0, 1.0, 2.0, 3.0),
    "frame_weight": (0.08, 0.15, 0.3),
    "edge_weight": (0.5, 1.0, 2.0),
}


class ThresholdSettings(DecoderSettings):
    layouts = {OutputLayout.SIGMOID, OutputLayout.ATTENTION}
    kind: Literal["threshold"]
    threshold: float = Field(0.5, gt=0, lt=1)
    median_seconds: float = Field(0, ge=0, le=60)


DECODERS: dict[str, Kind[DecoderSettings]] = {
    "search": Kind(SearchSettings, "sedcore.models.decoding.semi_markov:SearchDecoder"),
    "cluster": Kind(ClusterSettings, "sedcore.models.decoding.clustering:ClusterDecoder"),
    "threshold": Kind(ThresholdSettings, "sedcore.models.decoding.threshold:ThresholdDecoder"),
}
type AnyDecoder = Annotated[SerializeAsAny[DecoderSettings], by_kind(DECODERS)]
