"""What held-out clips showed of each class of a model."""

from enum import StrEnum

from pydantic import Field

from sedcore.base.settings import Settings


class Standing(StrEnum):
    USABLE = "usable"
    WEAK = "weak"
    UNPROVEN = "unproven"
    # The model was adapted from another, and the new labels do not name the class.
    INHERITED = "inherited"


class ClassAssessment(Settings):
    standing: Standing
    training_events: int
    held_out_events: int
    found: int = Field(description="Of the held-out events")
    detections: int
    right: int = Field(description="Of the detections")
    confused_with: dict[str, int] = Field(description="Events taken for another class, or another's for this")
