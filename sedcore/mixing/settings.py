"""What a mixed corpus looks like."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sedcore.base.settings import Settings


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
    folds: int = Field(1, ge=1, description="Training clips take turns among folds that share no recording")
    unverified: bool = Field(False, description="Also use FSDKaggle2018's clips that nobody verified")
    engine: Literal["numpy", "scaper"] = "numpy"
    pitch_shift: float = Field(0, ge=0, le=12, description="Largest shift of an event, in semitones")
    time_stretch: float = Field(1, ge=1, le=2, description="Largest factor on an event's length")
    reverb: float = Field(0, ge=0, le=1, description="Most reverberance of a clip")

    @model_validator(mode="after")
    def _events_fit(self) -> Self:
        if self.min_events > self.max_events:
            raise ValueError("min_events is above max_events")
        if self.engine != "scaper" and (self.pitch_shift or self.time_stretch > 1 or self.reverb):
            raise ValueError("pitch_shift, time_stretch and reverb need --engine scaper")
        longest = self.max_event_seconds * self.time_stretch
        in_a_row = min(1, self.max_events) if self.overlap else self.max_events
        needed = in_a_row * longest + max(0, in_a_row - 1) * self.min_gap_seconds
        if needed > self.clip_seconds:
            raise ValueError(
                f"{in_a_row} events of {longest:g} s do not fit a clip of "
                f"{self.clip_seconds:g} s; lower max_events or max_event_seconds"
            )
        return self

    def samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 1e-6)

    @staticmethod
    def clip_name(split: str, index: int) -> str:
        return f"{split}_{index:05d}.wav"

    @property
    def split_sizes(self) -> dict[str, int]:
        test = min(self.clips - 1, max(1, round(self.clips * self.test_share)))
        return {"train": self.clips - test, "test": test}
