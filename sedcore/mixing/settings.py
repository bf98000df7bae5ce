"""What a mixed corpus looks like."""

from typing import Self

from pydantic import Field, model_validator

from sedcore.settings import Settings


class MixSettings(Settings):
    clips: int = Field(3000, ge=2, le=10_000_000, description="Clips in both splits together")
    test_share: float = Field(0.2, gt=0, lt=1, description="Share of the clips in the test split")
    test_fold: str | None = Field(
        None, coerce_numbers_to_str=True, description="The banks' test fold; the last one if not given"
    )
    seed: int = Field(0, ge=0)
    sample_rate: int = Field(16_000, ge=4000, le=384_000)
    clip_seconds: float = Field(10.0, gt=0, le=3600)
    min_events: int = Field(2, ge=0)
    max_events: int = Field(4, ge=0)
    max_event_seconds: float = Field(2.0, ge=0.02)
    min_gap_seconds: float = Field(0.1, ge=0, description="Between events that may not overlap")
    snr_db: float = Field(0.0, ge=-60, le=60, description="Each event's RMS over the scene excerpt's")
    silence_db: float = Field(25.0, gt=0, description="An event's ends this far below its peak are trimmed")
    fade_seconds: float = Field(0.005, ge=0)
    overlap: bool = Field(False, description="Let events of different classes overlap")

    @model_validator(mode="after")
    def _events_fit(self) -> Self:
        if self.min_events > self.max_events:
            raise ValueError("min_events is above max_events")
        in_a_row = min(1, self.max_events) if self.overlap else self.max_events
        needed = in_a_row * self.max_event_seconds + max(0, in_a_row - 1) * self.min_gap_seconds
        if needed > self.clip_seconds:
            raise ValueError(
                f"{in_a_row} events of {self.max_event_seconds:g} s do not fit a clip of "
                f"{self.clip_seconds:g} s; lower max_events or max_event_seconds"
            )
        return self

    def samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 1e-6)

    @property
    def split_sizes(self) -> dict[str, int]:
        test = min(self.clips - 1, max(1, round(self.clips * self.test_share)))
        return {"train": self.clips - test, "test": test}
