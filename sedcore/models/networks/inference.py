"""Running a network over clips of any length."""

from contextlib import nullcontext
from itertools import batched

import torch
from torch import Tensor

from sedcore.base.devices import mixed_precision
from sedcore.models.networks.base import FrameOutput, Network

BATCH_WINDOWS = 16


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
    """Each window is read against its own noise floor, which drifts in a long recording."""
    stride, windows = network.stride, network.windows
    frames = -(-len(features) // stride)
    kept: list[list[Tensor]] = []
    for starts in batched(range(0, frames, windows.step), BATCH_WINDOWS):
        firsts = [min(max(start - windows.margin, 0), frames - windows.length) for start in starts]
        rows = torch.tensor(firsts)[:, None] * stride + torch.arange(windows.length * stride)
        output = _run(network, features[rows.clamp(max=len(features) - 1)], precise)
        for index, (start, first) in enumerate(zip(starts, firsts, strict=True)):
            kept.append([part[index, start - first :][: windows.step] for part in output])
    return [torch.cat(parts) for parts in zip(*kept, strict=True)]
