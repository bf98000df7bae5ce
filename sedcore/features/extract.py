"""Waveforms to features, in torch."""

import math
import timeit
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sedcore.audio.read import stream_audio
from sedcore.audio.survey import Clip
from sedcore.base.devices import cpu_threads
from sedcore.base.files import write_json
from sedcore.features.excerpts import overlapping
from sedcore.features.settings import FeatureSettings
from sedcore.features.silence import silence_filled

# Far below the noise of 24-bit audio, so that a quiet recording keeps its detail.
MIN_POWER = 1e-16
HALVING_BLOCK, MEL_BLOCK = 64, 16
# Longer than the longest CQT filter.
CONTEXT_SECONDS = 4


class Extractor(nn.Module):
    """Maps samples, shape (..., samples), to decibels, shape (..., frames, bands)."""

    def __init__(self, settings: FeatureSettings, filters: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.settings = settings
        if filters is None:
            from sedcore.features.filters import design_filters

            filters = {name: torch.from_numpy(values) for name, values in design_filters(settings).items()}
        for name, values in filters.items():
            self.register_buffer(name, values)
        self._mel_blocks = _nonzero_blocks(filters["mel"]) if "mel" in filters else []

    def forward(self, samples: Tensor) -> Tensor:
        power = self._mel_power(samples) if self.settings.kind == "log-mel" else self._cqt_power(samples)
        return power.clamp_(min=MIN_POWER).log10_().mul_(10)

    def rows(self, samples: np.ndarray) -> np.ndarray:
        """What a network reads of mono samples: float16 decibels, with digital silence filled in."""
        decibels = self(torch.from_numpy(samples).to(next(self.buffers()).device))
        rows = decibels.half().numpy(force=True)
        return silence_filled(rows, samples, self.settings.hop, self.settings.window_samples)

    def _mel_power(self, samples: Tensor) -> Tensor:
        window = self.get_buffer("window")
        spectrum = torch.fft.rfft(_frames(samples, len(window), self.settings.hop) * window)
        power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
        mel = self.get_buffer("mel")
        return torch.cat([power[..., bins] @ mel[bins, bands] for bins, bands in self._mel_blocks], dim=-1)

    def _cqt_power(self, samples: Tensor) -> Tensor:
        hop, octaves = self.settings.hop, []
        count = samples.shape[-1] // hop + 1
        for index in range(-(-self.settings.bands // self.settings.octave_bins)):
            if index and hop % 2 == 0:
                samples, hop = _halve(samples, self.get_buffer("halving")), hop // 2
            kernels = self.get_buffer(f"octave{index}")
            real, imaginary = (_frames(samples, len(kernels), hop)[..., :count, :] @ kernels).chunk(2, -1)
            octaves.append(real.square().addcmul_(imaginary, imaginary))
        return torch.cat(octaves[::-1], dim=-1)


def _nonzero_blocks(mel: Tensor) -> list[tuple[slice, slice]]:
    """Runs of bands, each with the bins that it reads. The rest of a mel filter bank is zeros."""
    blocks = []
    for first in range(0, mel.shape[1], MEL_BLOCK):
        used = mel[:, first : first + MEL_BLOCK].any(dim=1).nonzero().flatten().tolist() or [0]
        blocks.append((slice(used[0], used[-1] + 1), slice(first, first + MEL_BLOCK)))
    return blocks


def _frames(samples: Tensor, size: int, hop: int) -> Tensor:
    return functional.pad(samples, (size // 2, size // 2)).unfold(-1, size, hop)


def _halve(samples: Tensor, taps: Tensor) -> Tensor:
    """Low-pass and keep every second sample, as one matrix product: far faster than conv1d on a CPU."""
    span, length = len(taps) + 2 * (HALVING_BLOCK - 1), -(-samples.shape[-1] // 2)
    shifted = functional.pad(taps, (2 * (HALVING_BLOCK - 1),) * 2).unfold(0, span, 2).flip(0)
    padded = functional.pad(samples, (len(taps) // 2, span))
    return (padded.unfold(-1, span, 2 * HALVING_BLOCK) @ shifted.T).flatten(-2)[..., :length]


def feature_blocks(extractor: Extractor, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The features of a stream of samples as float16 rows, the same as if it came whole."""
    settings = extractor.settings
    # A multiple of 128 frames keeps the CQT's halved sample rates in step.
    margin = 128 * math.ceil(
        max(CONTEXT_SECONDS * settings.sample_rate, settings.fft_size) / settings.hop / 128
    )
    for samples, place in overlapping(blocks, 16 * margin * settings.hop, margin * settings.hop):
        yield extractor.rows(samples)[place.core(settings.hop)]


def store_features(clips: Sequence[Clip], settings: FeatureSettings, work: Path) -> None:
    """Add one shard with these clips' features to the store under `work`."""
    extractor = Extractor(settings)
    streams = (stream_audio(clip.path, sample_rate=settings.sample_rate) for clip in clips)
    settings.store(work).add_shard(
        [clip.digest for clip in clips], (feature_blocks(extractor, stream) for stream in streams)
    )


def measure_cost(settings: FeatureSettings, work: Path) -> None:
    extractor, samples = Extractor(settings), torch.randn(10 * settings.sample_rate)
    with cpu_threads(1):
        write_json(
            settings.cost_file(work),
            1000 * min(timeit.repeat(lambda: extractor(samples), number=1, repeat=30)),
        )
