"""Learning from timed (strong) labels, given or from forced alignment, on random crops."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sedcore.models.decoding.durations import fit_durations
from sedcore.models.networks.base import Network
from sedcore.models.networks.frame_net import Heads
from sedcore.training.augment import BACKGROUND_COLOUR, add_background, augment
from sedcore.training.crops import Crop, Crops
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch, Objective, start_at_base_rate
from sedcore.training.losses.settings import FrameLossSettings, SigmoidFrameSettings
from sedcore.training.targets import frame_targets

EDGE_WEIGHT = 4.0
MOST_PROBABLE = 1 - 1e-5


def presence_loss(heads: Heads, shares: Tensor, polyphony: Tensor, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy for each frame. `shares` divides the chance that anything sounds among the classes."""
    active, log_classes = shares.sum(-1).clamp(max=1), heads.class_logits.log_softmax(-1)
    identity = (1 - smoothing) * (shares * log_classes).sum(-1) + smoothing * active * log_classes.mean(-1)
    return (
        functional.binary_cross_entropy_with_logits(heads.active, active, reduction="none")
        - polyphony * functional.logsigmoid(heads.polyphony)
        - (active - polyphony) * functional.logsigmoid(-heads.polyphony)
        - identity
    )


def shares_of(activity: Tensor) -> tuple[Tensor, Tensor]:
    """The `shares` and `polyphony` of `presence_loss`, from how much of each frame each class covers."""
    sounding = activity.sum(-1)
    return activity / sounding.clamp(min=1).unsqueeze(-1), (sounding - 1).clamp(0, 1)


def frame_loss(logits: Tensor, targets: Tensor, known: Tensor | None, smoothing: float) -> Tensor:
    """The mean loss of `Heads` on `frame_targets`. `known`, shape (..., classes), is None if all is."""
    heads, activity = Heads.of(logits), targets[..., :-2]
    presence = presence_loss(heads, *shares_of(activity), smoothing)
    edges = functional.binary_cross_entropy_with_logits(logits[..., -2:], targets[..., -2:], reduction="none")
    if known is not None:
        # Where only some classes are known, each of them is a question of its own.
        logs = heads.class_logits.log_softmax(-1) + functional.logsigmoid(heads.active).unsqueeze(-1)
        by_class = activity * logs + (1 - activity) * torch.log1p(-MOST_PROBABLE * logs.exp())
        presence = torch.where(known.all(-1), presence, -(known * by_class).sum(-1))
        edges = edges * known.any(-1, keepdim=True)
    return presence.mean() + EDGE_WEIGHT * edges.mean()


class CropObjective[S: (SigmoidFrameSettings, FrameLossSettings)](Objective[S]):
    def _crops(self, examples: Sequence[Example]) -> Crops:
        return Crops(examples, self.classes, self.clock, self.stride, self.settings.crop_frames)

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        self.crops = self._crops(examples)

    def validation_batches(self, examples: Sequence[Example]) -> Iterator[Batch]:
        return map(self._batch, self._crops(examples).tiles(self.training_settings.batch_size))

    def _batch(self, crops: Sequence[Crop]) -> Batch:
        targets = [frame_targets(crop.events, self.settings.crop_frames, len(self.classes)) for crop in crops]
        features = torch.from_numpy(np.stack([crop.features for crop in crops]))
        known = torch.from_numpy(np.stack([crop.known for crop in crops]))
        return Batch(features, {"frames": torch.from_numpy(np.stack(targets)), "known": known})


class SigmoidFrameLoss(CropObjective[SigmoidFrameSettings]):
    """Binary cross-entropy for each class in each frame."""

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        starts, ends, _ = np.concatenate(self.crops.events).T
        frames = sum(example.frames for example in examples) / self.stride
        rate = float((ends - starts).sum()) / frames / len(self.classes)
        start_at_base_rate(network, len(self.classes), rate)

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            yield self._batch([self.crops.random(rng, 1.0) for _ in range(self.training_settings.batch_size)])

    def loss(self, network: Network, batch: Batch) -> Tensor:
        logits = network(self.augmented(batch.features)).logits.float()
        return functional.binary_cross_entropy_with_logits(
            logits, batch.targets["frames"][..., :-2], batch.targets["known"].float()
        )


class FrameLoss(CropObjective[FrameLossSettings]):
    """The objective of `auto`'s detector."""

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        starts, ends, labels = np.concatenate(self.crops.events).T
        self.durations = torch.from_numpy(fit_durations(labels, ends - starts, len(self.classes)))

    def learned_for_decoder(self) -> dict[str, Tensor]:
        log_priors = torch.zeros(self.settings.layout.width(len(self.classes)))
        return {"log_priors": log_priors, "durations": self.durations}

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        crops, size = self.crops, self.training_settings.batch_size
        while True:
            rates = np.exp(rng.uniform(-1, 1, size) * math.log1p(self.settings.stretch))
            batch = self._batch([crops.random(rng, rate) for rate in rates])
            if self.settings.background_share or self.settings.empty_share:
                drawn = zip(*(crops.background(rng) for _ in rates), strict=True)
                batch.targets["backgrounds"], batch.targets["absent"] = map(
                    torch.from_numpy, map(np.stack, drawn)
                )
            yield batch

    def mixed(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Features, targets and what is known, with other clips' backgrounds mixed in or put in."""
        features, targets, known = batch.features, batch.targets["frames"], batch.targets["known"]
        if "backgrounds" not in batch.targets:
            return features, targets, known
        backgrounds = augment(batch.targets["backgrounds"].float(), BACKGROUND_COLOUR)
        is_empty = torch.rand(len(features), 1, 1, device=features.device) < self.settings.empty_share
        features = torch.where(is_empty, backgrounds.roll(1, 0), features)
        known = torch.where(is_empty, batch.targets["absent"].roll(1, 0)[:, None], known)
        return (
            add_background(features, backgrounds, self.settings.background_share),
            targets * ~is_empty,
            known,
        )

    def loss(self, network: Network, batch: Batch) -> Tensor:
        features, targets, known = self.mixed(batch)
        logits = network(self.augmented(features)).logits.float()
        is_all_known = self.training and not self.crops.has_unknown_time
        return frame_loss(logits, targets, None if is_all_known else known, self.settings.smoothing)
