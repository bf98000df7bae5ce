"""The convolutional networks behind `auto`: its aligner and detector, and the probe on an encoder."""

import math
from typing import Any, NamedTuple, cast

from torch import Tensor, nn
from torch.nn import functional

from sedcore.models.networks.base import FrameOutput, Network, against_floor
from sedcore.models.networks.settings import FrameNetSettings, ProbeSettings


class Heads(NamedTuple):
    """A frame's logits: a softmax over the classes, then four sigmoids.

    `active` says that any event sounds, and `polyphony` that more than one does.
    """

    class_logits: Tensor
    active: Tensor
    polyphony: Tensor
    onset: Tensor
    offset: Tensor

    @classmethod
    def of(cls, logits: Tensor) -> Heads:
        return cls(logits[..., :-4], *logits[..., -4:].unbind(-1))

    def class_probabilities(self) -> Tensor:
        """Shape (..., classes). They add up to the expected number of events sounding, not to one."""
        sounding = self.active.sigmoid() * (1 + self.polyphony.sigmoid())
        return (self.class_logits.softmax(-1) * sounding.unsqueeze(-1)).clamp(max=1)


class _Layer(nn.Sequential):
    """Convolution, batch norm and ReLU, over planes that are bands by frames: long rows are quicker on a CPU.

    A spectral layer's `kernel` and `stride` are given, and its weights saved, as frames by bands.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int],
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        *,
        is_spectral: bool = False,
    ) -> None:
        padding = (kernel[0] // 2, kernel[1] // 2 * dilation)
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs))
        self._is_spectral = is_spectral
        self._geometry = (stride[::-1], padding[::-1]) if is_spectral else (stride, padding, (1, dilation))

    def forward(self, planes: Tensor) -> Tensor:
        convolution, norm = cast(tuple[Any, Any], self)
        weight = convolution.weight.mT if self._is_spectral else convolution.weight
        if norm.training:
            return norm(functional.conv2d(planes, weight, None, *self._geometry)).relu_()
        # Folded into the convolution, the norm costs no pass over the planes.
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        bias = norm.bias - scale * norm.running_mean
        return functional.conv2d(planes, weight * scale[:, None, None, None], bias, *self._geometry).relu_()


def _by_frame(planes: Tensor) -> Tensor:
    """Shape (clips, frames, channels), by views alone, so that gradients stay channels last."""
    return planes.permute(0, 2, 3, 1).flatten(1, 2)


class TemporalNetwork(Network):
    """The top of a network: a projection of each frame, then residual dilated convolutions along time."""

    def add_top(self, settings: FrameNetSettings | ProbeSettings, inputs: int, outputs: int) -> None:
        self.dropout = settings.dropout
        # Frames are kept as images one row high: 2-D convolutions have the faster kernels, along rows.
        self.project = _Layer(inputs, settings.width, (1, 1))
        self.temporal = nn.ModuleList(
            _Layer(settings.width, settings.width, (1, 3), dilation=dilation)
            for dilation in settings.dilations
        )
        self.output = nn.Linear(settings.width, outputs)
        nn.init.zeros_(self.output.weight[-4:])
        nn.init.zeros_(self.output.bias)

    def top(self, values: Tensor) -> FrameOutput:
        """`values` has shape (clips, frames, inputs)."""
        frames = self.project(self._drop(values.unsqueeze(1).permute(0, 3, 1, 2)))
        for layer in self.temporal:
            frames = frames + layer(self._drop(frames))
        return FrameOutput(self.output(_by_frame(self._drop(frames))), _by_frame(frames))

    def _drop(self, planes: Tensor) -> Tensor:
        return functional.dropout2d(planes, self.dropout, self.training)


class FrameNet(TemporalNetwork):
    """Convolutions that halve the bands, under the temporal ones.

    The first convolutions also halve time, down to `stride`. The rest look at their neighbours in time
    only if the network has dilated layers, so that without them it sees little more than one frame.
    """

    def __init__(self, settings: FrameNetSettings, bands: int, outputs: int) -> None:
        super().__init__(settings)
        self.spectral, channels = nn.Sequential(), 2
        for index, width in enumerate(settings.channels):
            halves_time = 2**index < settings.stride
            kernel = (3 if halves_time or settings.dilations else 1, 3)
            stride = (2 if halves_time else 1, 2)
            self.spectral.append(_Layer(channels, width, kernel, stride, is_spectral=True))
            channels, bands = width, math.ceil(bands / 2)
        self.add_top(settings, channels * bands, outputs)

    def forward(self, features: Tensor) -> FrameOutput:
        planes = against_floor(features, self.normalisation, bands_first=True)
        # From (clips, channels, bands, frames) to (clips, frames, bands * channels).
        return self.top(self.spectral(planes).permute(0, 3, 2, 1).flatten(2))


class Probe(TemporalNetwork):
    """Reads a pretrained encoder's frames against their mean, which is mostly the scene."""

    def __init__(self, settings: ProbeSettings, bands: int, outputs: int) -> None:
        super().__init__(settings)
        self.input_dropout, self.scale = settings.input_dropout, nn.BatchNorm1d(bands, affine=False)
        self.add_top(settings, bands, outputs)

    def forward(self, features: Tensor) -> FrameOutput:
        scaled = self.scale((features - features.mean(1, keepdim=True)).flatten(0, 1)).view(features.shape)
        return self.top(functional.dropout(scaled, self.input_dropout, self.training))
