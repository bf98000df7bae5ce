"""The convolutional recurrent network (CRNN) of every published system."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sedcore.models.networks.base import FrameOutput, Network, against_floor
from sedcore.models.networks.settings import Block, CrnnSettings


class Convolution(nn.Module):
    def __init__(self, inputs: int, block: Block, dropout: float) -> None:
        super().__init__()
        self.block, self.dropout = block, dropout
        outputs = block.channels * (2 if block.activation == "glu" else 1)
        stride = (block.time_stride, block.frequency_stride)
        self.convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, planes: Tensor) -> Tensor:
        planes = self.norm(self.convolution(planes))
        if self.block.activation == "glu":
            # Gating along the last axis keeps the result channels last, which convolutions run fastest on.
            planes = functional.glu(planes.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        else:
            planes = planes.relu()
        if self.block.frequency_pool > 1:
            planes = functional.max_pool2d(planes, (1, self.block.frequency_pool), ceil_mode=True)
        return functional.dropout(planes, self.dropout, self.training)


class Crnn(Network):
    def __init__(self, settings: CrnnSettings, bands: int, outputs: int) -> None:
        super().__init__(settings)
        self.standardise = None if settings.subtract_floor else nn.BatchNorm1d(bands, affine=False)
        channels, self.blocks = 2 if settings.subtract_floor else 1, nn.Sequential()
        for block in settings.blocks:
            self.blocks.append(Convolution(channels, block, settings.block_dropout))
            channels, bands = block.channels, math.ceil(bands / block.frequency_stride / block.frequency_pool)
        self.dropout = nn.Dropout(settings.dropout)

        def recurrence() -> nn.GRU:
            between = settings.dropout if settings.gru_layers > 1 else 0
            sizes = channels * bands, settings.gru_units, settings.gru_layers
            return nn.GRU(*sizes, batch_first=True, dropout=between, bidirectional=True)

        self.values, self.gates = recurrence(), recurrence() if settings.gated_gru else None
        width = 2 * settings.gru_units
        self.dense = nn.Linear(width, settings.dense_units) if settings.dense_units else nn.Identity()
        self.output = nn.Linear(settings.dense_units or width, outputs)

    def forward(self, features: Tensor) -> FrameOutput:
        if self.standardise is None:
            planes = against_floor(features, self.normalisation)
        else:
            planes = self.standardise(features.transpose(1, 2)).transpose(1, 2).unsqueeze(1)
        bottleneck = self.blocks(planes).permute(0, 2, 3, 1).flatten(2).float()
        # Recurrences are no faster in half precision, and drift in it.
        with torch.autocast(features.device.type, enabled=False):
            frames = self.dropout(bottleneck)
            hidden = self.values(frames)[0]
            if self.gates is not None:
                hidden = hidden * self.gates(frames)[0].sigmoid()
            return FrameOutput(self.output(self.dense(self.dropout(hidden))), bottleneck)
