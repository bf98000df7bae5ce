"""Adam, and Muon for the hidden convolutions."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sedcore.base.devices import half_precision
from sedcore.training.settings import TrainingSettings

MOMENTUM = 0.9
# Jordan et al.'s quintic iteration, which takes every singular value towards one.
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4
# Gives an update the size of Adam's, so that both take one learning rate.
UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own Muon takes no convolution kernels."""

    def __init__(self, kernels: Iterable[Tensor], lr: Tensor, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            kept = 1 - group["lr"] * group["weight_decay"]
            for kernel in group["params"]:
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
                momentum = self.state[kernel]["momentum"]
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                # In memory the kernel is channels last, so this view costs no copy.
                ahead = kernel.grad.lerp(momentum, MOMENTUM).permute(0, 2, 3, 1)
                update = orthogonalised(ahead.flatten(1))
                size = UPDATE_RMS * max(update.shape) ** 0.5
                kernel.mul_(kept)
                kernel.addcmul_(update.reshape(ahead.shape).permute(0, 3, 1, 2), group["lr"], value=-size)


def orthogonalised(matrix: Tensor) -> Tensor:
    matrix = matrix / (matrix.norm() + 1e-7)
    if half_precision(matrix.device) is torch.bfloat16:
        matrix = matrix.bfloat16()
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def build_optimisers(network: nn.Module, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    # The first convolution reads the input, and does better under Adam.
    hidden = [weights for weights in network.parameters() if weights.dim() == 4][1:]
    kernels = hidden if settings.optimiser == "muon" else []
    rest = [weights for weights in network.parameters() if not any(weights is kernel for kernel in kernels)]
    # A tensor, so that a CUDA graph follows the schedule.
    rate, decay = rest[0].new_tensor(settings.learning_rate), settings.weight_decay
    adam = torch.optim.AdamW(rest, rate, weight_decay=decay, fused=True, capturable=rate.is_cuda)
    return [adam, Muon(kernels, rate, decay)] if kernels else [adam]


def set_learning_rate(optimisers: Iterable[torch.optim.Optimizer], rate: float) -> None:
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"].fill_(rate)
