"""What the training loop needs of an objective."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sedcore.base.clock import Clock
from sedcore.models.networks.base import Network
from sedcore.training.augment import augment
from sedcore.training.batches import whole_clip_groups
from sedcore.training.examples import Example
from sedcore.training.losses.settings import ObjectiveSettings
from sedcore.training.settings import TrainingSettings


class Batch(NamedTuple):
    """Padded `features` of shape (clips, frames, bands), and whatever else the objective needs."""

    features: Tensor
    targets: dict[str, Tensor]


class Objective[S: ObjectiveSettings](nn.Module):
    """Makes batches and scores a network on them. Its buffers are saved with each checkpoint.

    `clock` is that of the network's output frames, each of which is `stride` feature frames.
    """

    def __init__(
        self, settings: S, training: TrainingSettings, classes: Sequence[str], clock: Clock, stride: int
    ) -> None:
        super().__init__()
        self.settings, self.training_settings = settings, training
        self.classes, self.clock, self.stride = classes, clock, stride
        self.numbers = {label: index for index, label in enumerate(classes)}

    def learned_for_decoder(self) -> dict[str, Tensor]:
        """What it has fitted beside the network, for the decoder to keep."""
        return {}

    def augmented(self, features: Tensor) -> Tensor:
        return augment(features, self.training_settings.augmentation) if self.training else features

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


class WholeClipObjective[S: ObjectiveSettings](Objective[S]):
    """For labels without times, which hold only for a whole clip."""

    def batch(self, group: Sequence[Example]) -> Batch:
        raise NotImplementedError

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        self._examples = examples

    def short_examples(self, examples: Sequence[Example]) -> Sequence[Example]:
        """An objective may put pieces in the place of long clips, anew for each epoch."""
        return examples

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        return self._batches(self._examples, rng)

    def validation_batches(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return self._batches(examples, None)

    def _batches(self, examples: Sequence[Example], rng: np.random.Generator | None) -> Iterator[Batch]:
        groups = whole_clip_groups(self.short_examples(examples), self.training_settings.batch_size, rng)
        return map(self.batch, groups)


def frames_inside(logits: Tensor, frames: Tensor) -> Tensor:
    """Shape (clips, frames): whether a frame is its clip's own, and not padding."""
    return torch.arange(logits.shape[1], device=logits.device) < frames[:, None]


def start_at_base_rate(network: Network, class_count: int, rate: float) -> None:
    """Start sigmoid outputs at their mean. Learning it through the recurrent layers saturates them."""
    network.get_parameter("output.bias").data[:class_count] = torch.tensor(rate).logit(1e-3)
