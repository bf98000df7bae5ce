"""What the training loop needs of an objective."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from sedcore.networks.base import Network
from sedcore.recipes.schema import TrainingSettings
from sedcore.training.examples import Example, whole_clip_groups


class Batch(NamedTuple):
    """Padded `features` of shape (clips, frames, bands), and whatever else the objective needs."""

    features: Tensor
    targets: dict[str, Tensor]


class Objective(nn.Module):
    """Makes batches and scores a network on them. Its buffers are saved with each checkpoint."""

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        """Take the training examples, and adjust a fresh network before its first step."""
        raise NotImplementedError

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Random batches without end."""
        raise NotImplementedError

    def validation_batches(self, examples: Sequence[Example]) -> Iterator[Batch]:
        raise NotImplementedError

    def loss(self, network: Network, batch: Batch) -> Tensor:
        raise NotImplementedError


class WholeClipObjective(Objective):
    """For labels without times, which hold only for a whole clip."""

    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__()
        self.training_settings = settings

    def batch(self, group: Sequence[Example]) -> Batch:
        raise NotImplementedError

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        self._examples = examples

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        return map(self.batch, whole_clip_groups(self._examples, self.training_settings.batch_size, rng))

    def validation_batches(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return map(self.batch, whole_clip_groups(examples, self.training_settings.batch_size, None))
