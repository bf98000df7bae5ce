"""The one conversion between frames and seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    """Frame `i` is centred on sample `i * hop`, and lasts from half a hop before to half a hop after."""

    sample_rate: int
    hop: int

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.sample_rate

    def strided(self, stride: int) -> Clock:
        return Clock(self.sample_rate, self.hop * stride)

    def frame_count(self, seconds: float) -> int:
        return round(seconds * self.sample_rate) // self.hop + 1

    def centre(self, frame: float) -> float:
        return frame * self.frame_seconds

    def position(self, seconds: float) -> float:
        """The fractional frame edge at a time: edge `i` is where frame `i` starts."""
        return seconds / self.frame_seconds + 0.5

    def span(self, start: float, end: float, clip_seconds: float) -> tuple[float, float]:
        """Onset and offset of frames `start` up to `end`, kept inside the clip."""
        onset = max(0.0, self.centre(start - 0.5))
        is_last = end >= self.frame_count(clip_seconds)
        return onset, clip_seconds if is_last else min(clip_seconds, self.centre(end - 0.5))
