"""Hou et al.'s CRNN with gated linear units."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sedcore.networks.base import FrameOutput, Network, against_floor
from sedcore.recipes.schema import GluBlock, GluCrnnSettings


class GatedConvolution(nn.Module):
    def __init__(self, inputs: int, block: GluBlock) -> None:
        super().__init__()
        stride = (block.time_stride, block.frequency_stride)
        self.convolution = nn.Conv2d(inputs, 2 * block.channels, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(2 * block.channels)
        self.pool = block.frequency_pool

    def forward(self, planes: Tensor) -> Tensor:
        # Gating along the last axis keeps the result channels last, which convolutions run fastest on.
        gated = functional.glu(self.norm(self.convolution(planes)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return functional.max_pool2d(gated, (1, self.pool), ceil_mode=True) if self.pool > 1 else gated


class GluCrnn(Network):
    def __init__(self, settings: GluCrnnSettings, bands: int, outputs: int) -> None:
        super().__init__()
        self.stride = settings.stride
        self.standardise = None if settings.subtract_floor else nn.BatchNorm1d(bands, affine=False)
        channels, self.blocks = 2 if settings.subtract_floor else 1, nn.Sequential()
        for block in settings.blocks:
            self.blocks.append(GatedConvolution(channels, block))
            channels, bands = block.channels, math.ceil(bands / block.frequency_stride / block.frequency_pool)
        self.dropout = nn.Dropout(settings.dropout)
        self.values, self.gates = (
            nn.GRU(channels * bands, settings.gru_units, batch_first=True, bidirectional=True)
            for _ in range(2)
        )
        self.output = nn.Linear(2 * settings.gru_units, outputs)

    def forward(self, features: Tensor) -> FrameOutput:
        if self.standardise is None:
            planes = against_floor(features)
        else:
            planes = self.standardise(features.transpose(1, 2)).transpose(1, 2).unsqueeze(1)
        bottleneck = self.blocks(planes).permute(0, 2, 3, 1).flatten(2).float()
        # Recurrences are no faster in half precision, and drift in it.
        with torch.autocast(features.device.type, enabled=False):
            frames = self.dropout(bottleneck)
            gated = self.values(frames)[0] * self.gates(frames)[0].sigmoid()
            return FrameOutput(self.output(self.dropout(gated)), bottleneck)
