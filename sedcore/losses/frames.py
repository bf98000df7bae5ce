"""Learning from timed labels, true or aligned, on random crops."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sedcore.clock import Clock
from sedcore.decoding.durations import fit_durations
from sedcore.losses.base import Batch, Objective
from sedcore.networks.base import Network
from sedcore.networks.frame_net import FrameNet, Heads
from sedcore.recipes.schema import FrameLossSettings, TrainingSettings
from sedcore.training.augment import BACKGROUND_COLOUR, add_background, augment
from sedcore.training.crops import Crop, Crops, frame_targets
from sedcore.training.examples import Example

EDGE_WEIGHT = 4.0


def presence_loss(heads: Heads, shares: Tensor, several: Tensor, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy for each frame. `shares` divides the chance that anything sounds among the classes."""
    active, log_classes = shares.sum(-1).clamp(max=1), heads.which.log_softmax(-1)
    which = (1 - smoothing) * (shares * log_classes).sum(-1) + smoothing * active * log_classes.mean(-1)
    return (
        functional.binary_cross_entropy_with_logits(heads.active, active, reduction="none")
        - several * functional.logsigmoid(heads.several)
        - (active - several) * functional.logsigmoid(-heads.several)
        - which
    )


def shares_of(activity: Tensor) -> tuple[Tensor, Tensor]:
    """The `shares` and `several` of `presence_loss`, from how much of each frame each class covers."""
    sounding = activity.sum(-1)
    return activity / sounding.clamp(min=1).unsqueeze(-1), (sounding - 1).clamp(0, 1)


class FrameLoss(Objective):
    def __init__(
        self,
        settings: FrameLossSettings,
        training: TrainingSettings,
        classes: Sequence[str],
        clock: Clock,
        stride: int,
    ) -> None:
        super().__init__()
        self.settings, self.training_settings = settings, training
        self.classes, self.clock, self.stride = classes, clock, stride

    def _crops(self, examples: Sequence[Example]) -> Crops:
        return Crops(examples, self.classes, self.clock, self.stride, self.settings.crop_frames)

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        self._training_crops = self._crops(examples)
        starts, ends, labels = np.concatenate(self._training_crops.events).T
        durations = fit_durations(labels, ends - starts, len(self.classes))
        cast(FrameNet, network).durations.copy_(torch.from_numpy(durations))

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        crops, size = self._training_crops, self.training_settings.batch_size
        while True:
            rates = np.exp(rng.uniform(-1, 1, size) * math.log1p(self.settings.stretch))
            batch = self._batch([crops.random(rng, rate) for rate in rates])
            batch.targets["backgrounds"] = torch.from_numpy(np.stack([crops.background(rng) for _ in rates]))
            yield batch

    def validation_batches(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return map(self._batch, self._crops(examples).tiles(self.training_settings.batch_size))

    def _batch(self, crops: Sequence[Crop]) -> Batch:
        targets = [frame_targets(crop.events, self.settings.crop_frames, len(self.classes)) for crop in crops]
        features = torch.from_numpy(np.stack([crop.features for crop in crops]))
        return Batch(features, {"frames": torch.from_numpy(np.stack(targets))})

    def loss(self, network: Network, batch: Batch) -> Tensor:
        features, targets = batch.features, batch.targets["frames"]
        if self.training:
            backgrounds = augment(batch.targets["backgrounds"].float(), BACKGROUND_COLOUR)
            is_empty = torch.rand(len(features), 1, 1, device=features.device) < self.settings.empty_share
            features, targets = torch.where(is_empty, backgrounds.roll(1, 0), features), targets * ~is_empty
            features = add_background(features, backgrounds, self.settings.background_share)
            features = augment(features, self.training_settings.augmentation)
        logits = network(features).logits.float()
        presence = presence_loss(Heads.of(logits), *shares_of(targets[..., :-2]), self.settings.smoothing)
        edges = functional.binary_cross_entropy_with_logits(logits[..., -2:], targets[..., -2:])
        return presence.mean() + EDGE_WEIGHT * edges
