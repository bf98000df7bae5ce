"""What every network shares."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedcore.features.activity import DYNAMIC_RANGE_DB, FLOOR_FRAMES, FLOOR_QUANTILE

DECIBELS_PER_UNIT = 4.0


class FrameOutput(NamedTuple):
    """`logits` has shape (clips, frames, outputs), and `bottleneck` (clips, frames, width)."""

    logits: Tensor
    bottleneck: Tensor


class Network(nn.Module):
    """Maps decibels, shape (clips, frames, bands), to a `FrameOutput` with one frame in `stride`."""

    stride: int
    # In output frames. A longer clip is read in windows.
    longest_whole = 800

    def output_frames(self, frames: Tensor) -> Tensor:
        return (frames + self.stride - 1) // self.stride


def noise_floor(features: Tensor) -> tuple[Tensor, Tensor]:
    """Features raised to a fixed range under each clip's peak, and each band's floor in each clip."""
    # Digital silence would otherwise put the floor arbitrarily far down.
    features = torch.maximum(features, features.amax((1, 2), keepdim=True) - DYNAMIC_RANGE_DB)
    # Sizes stay symbolic, so that an exported graph takes any length.
    frames = features.shape[1]
    sample = features[
        :, torch.arange(0, frames, torch.sym_max(1, frames // FLOOR_FRAMES), device=features.device)
    ]
    rank = torch.sym_max(1, sample.shape[1] * round(100 * FLOOR_QUANTILE) // 100)
    if torch.compiler.is_exporting():
        return features, sample.topk(rank, 1, largest=False).values.amax(1, keepdim=True)
    return features, sample.kthvalue(rank, 1, keepdim=True).values


def against_floor(features: Tensor) -> Tensor:
    """Two planes that ignore a clip's level: the rise over each band's floor, and the spectrum itself.

    The result has shape (clips, 2, frames, bands), stored channels last.
    """
    features, floor = noise_floor(features)
    planes = [features - floor, (features - floor.mean(2, keepdim=True)) / 2]
    return (torch.stack(planes, dim=-1) / DECIBELS_PER_UNIT).permute(0, 3, 1, 2)
