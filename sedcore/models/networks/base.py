"""What every network shares."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedcore.models.networks.settings import NETWORKS, NetworkSettings, Normalisation


class FrameOutput(NamedTuple):
    """`logits` has shape (clips, frames, outputs), and `bottleneck` (clips, frames, width)."""

    logits: Tensor
    bottleneck: Tensor


class Network(nn.Module):
    """Maps decibels, shape (clips, frames, bands), to a `FrameOutput` with one frame in `stride`.

    A subclass is built from its settings and the numbers of bands and of outputs. Its last layer is `output`.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.stride, self.normalisation = settings.stride, settings.normalisation
        self.longest_whole, self.windows = settings.longest_whole, settings.windows

    def output_frames(self, frames: Tensor) -> Tensor:
        return (frames + self.stride - 1) // self.stride


def build_network(settings: NetworkSettings, bands: int, outputs: int) -> Network:
    """A fresh network of the kind that `settings` name, with `outputs` logits for each frame."""
    return NETWORKS[settings.kind].build(settings, bands, outputs).to(memory_format=torch.channels_last)


def _noise_floor(features: Tensor, settings: Normalisation) -> Tensor:
    """Each band's floor in each clip, shape (clips, 1, bands)."""
    # Sizes stay symbolic, so that an exported graph takes any length.
    frames = features.shape[1]
    spacing = torch.sym_max(1, frames // settings.floor_frames)
    sample = features[:, torch.arange(0, frames, spacing, device=features.device)]
    rank = torch.sym_max(1, sample.shape[1] * round(100 * settings.floor_quantile) // 100)
    if torch.compiler.is_exporting():
        return sample.topk(rank, 1, largest=False).values.amax(1, keepdim=True)
    return sample.kthvalue(rank, 1, keepdim=True).values


def against_floor(features: Tensor, settings: Normalisation, *, bands_first: bool = False) -> Tensor:
    """Two planes that ignore a clip's level: the rise over each band's floor, and the spectrum itself.

    The result has shape (clips, 2, frames, bands), or (clips, 2, bands, frames), stored channels last.
    """
    # Digital silence would otherwise put the floor arbitrarily far down.
    features = torch.maximum(features, features.amax((1, 2), keepdim=True) - settings.dynamic_range_db)
    floor = _noise_floor(features, settings)
    rise = (features - floor) / settings.rise_unit_db
    spectrum = (features - floor.mean(2, keepdim=True)) / settings.spectrum_unit_db
    return torch.stack([rise.mT, spectrum.mT] if bands_first else [rise, spectrum], dim=-1).permute(
        0, 3, 1, 2
    )
