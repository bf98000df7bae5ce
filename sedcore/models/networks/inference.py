"""Running a network over clips of any length."""

from contextlib import nullcontext

import torch
from torch import Tensor

from sedcore.base.devices import mixed_precision
from sedcore.models.networks.base import FrameOutput, Network
from sedcore.models.networks.windows import window_batches


@torch.inference_mode()
def frame_outputs(network: Network, batch: Tensor, *, precise: bool = False) -> FrameOutput:
    """The outputs, on the CPU, for decibels of shape (clips, frames, bands)."""
    if batch.shape[1] <= network.longest_whole * network.stride:
        return _run(network, batch, precise)
    by_clip = [_run_in_windows(network, clip, precise) for clip in batch]
    return FrameOutput(*map(torch.stack, zip(*by_clip, strict=True)))


def _run(network: Network, batch: Tensor, precise: bool) -> FrameOutput:
    device = next(network.parameters()).device
    with nullcontext() if precise else mixed_precision(device):
        output = network(batch.to(device).float())
    return FrameOutput(output.logits.float().cpu(), output.bottleneck.cpu())


def _run_in_windows(network: Network, features: Tensor, precise: bool) -> list[Tensor]:
    kept: list[list[Tensor]] = []
    for rows, cores in window_batches(len(features), network.stride, network.windows):
        output = _run(network, features[rows], precise)
        kept += [[part[index, core] for part in output] for index, core in enumerate(cores)]
    return [torch.cat(parts) for parts in zip(*kept, strict=True)]
