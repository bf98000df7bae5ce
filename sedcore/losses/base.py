"""What the training loop needs of an objective."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from sedcore.networks.base import Network
from sedcore.training.examples import Example


class Batch(NamedTuple):
    """Padded `features` of shape (clips, frames, bands), and whatever else the objective needs."""

    features: Tensor
    targets: dict[str, Tensor]


class Objective(nn.Module):
    """Makes batches and scores a network on them. Its buffers are saved with each checkpoint."""

    def prepare(self, network: Network) -> None:
        """Adjust a fresh network before its first step."""

    def batches(self, examples: Sequence[Example], rng: np.random.Generator | None) -> Iterator[Batch]:
        """Random batches without end or, with no `rng`, each example once."""
        raise NotImplementedError

    def loss(self, network: Network, batch: Batch) -> Tensor:
        raise NotImplementedError
