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

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                # In memory the kernel is channels last, so this view costs no copy.
                ahead = kernel.grad.lerp(momentum, MOMENTUM).permute(0, 2, 3, 1)
                update = orthogonalised(ahead.flatten(1))
                size = group["lr"] * UPDATE_RMS * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(ahead.shape).permute(0, 3, 1, 2), alpha=size)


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
    adam = torch.optim.AdamW(rest, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    return [adam, Muon(kernels, settings.learning_rate, settings.weight_decay)] if kernels else [adam]
