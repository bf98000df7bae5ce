"""What a front end is, and the two that are built in: the log-mel and the constant-Q spectrogram."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sedcore.features.settings import CqtSettings, FeatureSettings
from sedcore.features.silence import silence_filled

HALVING_BLOCK, MEL_BLOCK = 64, 16


class FrontEnd(nn.Module):
    """Maps samples, shape (..., samples), to decibels, shape (..., samples // hop + 1, bands).

    A subclass gives `power`. Its filters become buffers, which a model saves with its weights.
    """

    def __init__(self, settings: FeatureSettings, filters: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.settings = settings
        if filters is None:
            designed = self.design_filters().items()
            filters = {name: torch.from_numpy(np.ascontiguousarray(f, np.float32)) for name, f in designed}
        for name, values in filters.items():
            self.register_buffer(name, values)

    def design_filters(self) -> dict[str, np.ndarray]:
        return {}

    def power(self, samples: Tensor) -> Tensor:
        """The power in each frame and band. Frame `i` is centred on sample `i * hop`."""
        raise NotImplementedError

    def forward(self, samples: Tensor) -> Tensor:
        return self.power(samples).clamp_(min=self.settings.min_power).log10_().mul_(10)

    def rows(self, samples: np.ndarray) -> np.ndarray:
        """What a network reads of mono samples: float16 decibels, with digital silence filled in."""
        settings, waveform = self.settings, torch.from_numpy(samples)
        device = next(self.buffers(), waveform).device
        rows = self(waveform.to(device)).half().numpy(force=True)
        return silence_filled(rows, samples, settings.hop, settings.window_samples, settings)


class LogMel(FrontEnd):
    def __init__(self, settings: FeatureSettings, filters: Mapping[str, Tensor] | None = None) -> None:
        super().__init__(settings, filters)
        self._mel_blocks = _nonzero_blocks(self.get_buffer("mel"))

    def design_filters(self) -> dict[str, np.ndarray]:
        from sedcore.features.filters import mel_filters

        return mel_filters(self.settings)

    def power(self, samples: Tensor) -> Tensor:
        window, mel = self.get_buffer("window"), self.get_buffer("mel")
        spectrum = torch.fft.rfft(_frames(samples, len(window), self.settings.hop) * window)
        power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
        return torch.cat([power[..., bins] @ mel[bins, bands] for bins, bands in self._mel_blocks], dim=-1)


class Cqt(FrontEnd):
    """Octave by octave from the top, halving the sample rate between them while the hop stays whole."""

    def design_filters(self) -> dict[str, np.ndarray]:
        from sedcore.features.filters import cqt_filters

        return cqt_filters(cast(CqtSettings, self.settings))

    def power(self, samples: Tensor) -> Tensor:
        hop, octaves = self.settings.hop, []
        count = samples.shape[-1] // hop + 1
        for index in range(sum(name.startswith("octave") for name, _ in self.named_buffers())):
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
