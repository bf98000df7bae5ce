"""The table of front ends, their settings, and where their features are kept."""

import math
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, SerializeAsAny, model_validator

from sedcore.audio.probe import Clip
from sedcore.audio.store import ArrayStore
from sedcore.base.clock import Clock
from sedcore.base.files import cache_key
from sedcore.features.kinds import Kind, by_kind
from sedcore.features.silence import SilenceSettings

# The highest CQT filter has a width, so its centre stays this far under the Nyquist frequency.
CQT_TOP_SHARE = 0.85
# Raise it when the same settings give other features.
STORE_VERSION = 2


class FeatureSettings(SilenceSettings):
    """What every front end is given. Each takes all these fields, so that `kind` can change by itself."""

    exports_to_onnx: ClassVar[bool] = False

    kind: str
    sample_rate: int = Field(16_000, ge=1000, le=500_000)
    hop_ms: float = Field(32.0, gt=0)
    bands: int = Field(64, ge=8, le=512)
    min_hz: float = Field(50.0, ge=0)
    top_share: float = Field(
        1.0, ge=0.5, le=1, description="Log-mel only: how far up to Nyquist the bands go"
    )
    window_ms: float = Field(64.0, gt=0, description="Log-mel only")
    window: Literal["hamming", "hann"] = Field("hamming", description="Log-mel only")
    bins_per_octave: int | None = Field(
        None,
        ge=1,
        description="CQT only; by default, as few as keep the top band under the Nyquist frequency",
    )
    min_power: float = Field(1e-16, gt=0, description="Far below the noise of 24-bit audio")
    context_seconds: float = Field(4, gt=0, description="Read around a block; longer than any filter")
    block_contexts: PositiveInt = Field(16, description="A long file's blocks are this many contexts long")

    @model_validator(mode="after")
    def _fits_the_sample_rate(self) -> Self:
        top = min(CQT_TOP_SHARE * self.sample_rate / 2, self.top_hz)
        if self.hop < 1 or self.window_samples < 4:
            raise ValueError("hop_ms or window_ms is too short for this sample rate")
        if self.min_hz >= top:
            raise ValueError(f"min_hz must be under {top:g} at this sample rate")
        return self

    @property
    def hop(self) -> int:
        return round(self.hop_ms * self.sample_rate / 1000)

    @property
    def window_samples(self) -> int:
        return round(self.window_ms * self.sample_rate / 1000)

    @property
    def fft_size(self) -> int:
        """A power of two that holds the window, with enough bins to give each mel band some."""
        return 2 ** math.ceil(math.log2(max(self.window_samples, 4 * self.bands)))

    @property
    def top_hz(self) -> float:
        return self.top_share * self.sample_rate / 2

    @property
    def clock(self) -> Clock:
        return Clock(self.sample_rate, self.hop)

    def band_hz(self, share: float) -> float:
        """The frequency that lies `share`, from 0 to 1, of the way up the bands."""
        return self.min_hz + share * (self.top_hz - self.min_hz)

    def rows_of(self, clip: Clip, store: ArrayStore) -> np.ndarray:
        """A clip's features. Those of a part are a run of its file's."""
        first = round(clip.start / self.clock.frame_seconds)
        return store[clip.digest][first : first + self.clock.frame_count(clip.seconds)]

    def cost_file(self, work: Path) -> Path:
        """Holds the milliseconds that one core takes for ten seconds of audio."""
        return self.store(work).folder.with_suffix(".cost")

    def store(self, work: Path) -> ArrayStore:
        """Each clip's features in decibels, shape (frames, bands), by the digest of its file."""
        folder = work / "features" / f"{self.kind}-{cache_key(self, STORE_VERSION)}"
        return ArrayStore(folder, dtype=np.float16, row_shape=(self.bands,))


class LogMelSettings(FeatureSettings):
    exports_to_onnx = True
    kind: Literal["log-mel"] = "log-mel"

    def band_hz(self, share: float) -> float:
        # Slaney's scale, as librosa has it. Importing that would take longer than detecting.
        low, high = (
            3 * hertz / 200 if hertz < 1000 else 15 + 27 * math.log(hertz / 1000, 6.4)
            for hertz in (self.min_hz, self.top_hz)
        )
        mel = low + share * (high - low)
        return mel * 200 / 3 if mel < 15 else 1000 * 6.4 ** ((mel - 15) / 27)


class CqtSettings(FeatureSettings):
    kind: Literal["cqt"] = "cqt"

    @model_validator(mode="after")
    def _stays_under_nyquist(self) -> Self:
        if self.band_hz(1) > (top := CQT_TOP_SHARE * self.sample_rate / 2):
            raise ValueError(f"the top CQT band is above {top:g} Hz; lower bands or raise bins_per_octave")
        return self

    @property
    def lowest_cqt_hz(self) -> float:
        """Mel bands may start at 0 Hz. A CQT cannot, and then starts at C1."""
        return self.min_hz if self.min_hz >= 10 else 32.703

    @property
    def octave_bins(self) -> int:
        octaves = math.log2(CQT_TOP_SHARE * self.sample_rate / 2 / self.lowest_cqt_hz)
        return self.bins_per_octave or math.ceil((self.bands - 1) / octaves)

    def band_hz(self, share: float) -> float:
        return self.lowest_cqt_hz * 2 ** (share * (self.bands - 1) / self.octave_bins)


class EncoderSettings(FeatureSettings):
    """The hidden states of a pretrained encoder. `bands` counts their values, which are not decibels."""

    kind: Literal["encoder"] = "encoder"
    bands: PositiveInt = 1
    name: str = Field(description="On the Hugging Face hub, or a folder")
    revision: str = Field(description="The hub's commit, or a digest of the folder's files")
    layers: tuple[PositiveInt, ...] = Field(min_length=1, description="Whose outputs are joined, from 1")
    window_seconds: float = Field(10, ge=2, description="The most that the encoder reads at once")
    margin_seconds: float = Field(1, ge=0, description="Of a window, on each side, is only context")
    level_rms: float = Field(0.05, gt=0, description="Each window is brought to this level")


FRONT_ENDS: dict[str, Kind[FeatureSettings]] = {
    "log-mel": Kind(LogMelSettings, "sedcore.features.front_ends:LogMel"),
    "cqt": Kind(CqtSettings, "sedcore.features.front_ends:Cqt"),
    "encoder": Kind(EncoderSettings, "sedcore.features.encoder:Encoder"),
}
type AnyFeatures = Annotated[SerializeAsAny[FeatureSettings], by_kind(FRONT_ENDS, "log-mel")]
