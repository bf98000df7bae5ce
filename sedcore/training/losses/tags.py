"""Learning sigmoid frame scores from tags (weak labels)."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sedcore.models.networks.base import Network
from sedcore.training.batches import padded_features
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch, WholeClipObjective, frames_inside, start_at_base_rate
from sedcore.training.losses.settings import TagLossSettings

CERTAINTY = 1e-6


def clip_probabilities(logits: Tensor, inside: Tensor, class_count: int) -> Tensor:
    """Each class's probability in each clip, from the frames that are `inside` it.

    Logits past the classes' own are attention, a softmax over classes that weights each frame.
    """
    weights = inside.unsqueeze(-1).float()
    if logits.shape[-1] > class_count:
        weights = weights * logits[..., class_count:].softmax(-1).clamp(min=CERTAINTY)
    return (weights * logits[..., :class_count].sigmoid()).sum(1) / weights.sum(1)


class TagLoss(WholeClipObjective[TagLossSettings]):
    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        tags = sum(len(example.labels.labels) for example in examples)
        start_at_base_rate(network, len(self.classes), tags / len(examples) / len(self.classes))

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        if not self.settings.balanced:
            yield from super().training_batches(rng)
        # Classes take turns to supply a clip, and clips with no events are one more class.
        holders: dict[str, list[Example]] = {}
        for example in self._examples:
            for label in example.labels.labels or [""]:
                holders.setdefault(label, []).append(example)
        groups = list(holders.values())
        turns = cycle([groups[index] for index in rng.permutation(len(groups))])
        while True:
            chosen = islice(turns, self.training_settings.batch_size)
            yield self.batch([group[rng.integers(len(group))] for group in chosen])

    def batch(self, group: Sequence[Example]) -> Batch:
        tags = [[label in example.labels.labels for label in self.classes] for example in group]
        frames = torch.tensor([example.frames for example in group])
        return Batch(padded_features(group), {"tags": torch.tensor(tags).float(), "frames": frames})

    def loss(self, network: Network, batch: Batch) -> Tensor:
        logits, tags = network(self.augmented(batch.features)).logits.float(), batch.targets["tags"]
        frames = network.output_frames(batch.targets["frames"])
        inside = frames_inside(logits, frames)
        if self.settings.pooling == "none":
            copied = tags.unsqueeze(1).expand_as(logits)
            return functional.binary_cross_entropy_with_logits(logits[inside], copied[inside])
        pooled = clip_probabilities(logits, inside, len(self.classes)).logit(CERTAINTY)
        return functional.binary_cross_entropy_with_logits(pooled, tags)
