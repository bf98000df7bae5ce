"""Fine-tuning a model on new labels, while it keeps its answers for the classes that they do not name.

This is Li and Hoiem's "Learning without Forgetting", with rehearsal of excerpts that the model kept.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedcore.models.decoding.durations import BORROWED_EVENTS
from sedcore.models.model import Model
from sedcore.models.networks.base import Network
from sedcore.models.networks.frame_net import Heads
from sedcore.training.augment import add_background
from sedcore.training.batches import pad_with_floor
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch
from sedcore.training.losses.frames import FrameLoss, frame_loss
from sedcore.training.memory import Memory

# In the new audio, an unnamed class counts as sounding only where the base model is this sure of it.
LEAST_PROBABILITY = 0.5
HEADS = len(Heads._fields) - 1


class RehearsalLoss(FrameLoss):
    def start_from(
        self, folder: Path, named: Collection[str], network: Network, device: torch.device
    ) -> None:
        """Give `network` the weights of the model in `folder`. The new labels cover the `named` classes."""
        base = Model.load(folder, device=str(device))
        # In a tuple, so that the base model is neither trained nor checkpointed with this module.
        self._base, self._memory = (base,), Memory.read(folder, base.card)
        self._columns = [self.numbers[label] for label in base.card.classes]
        self._unnamed = torch.tensor([label not in named for label in self.classes], device=device)
        weights, rows = base.network.state_dict(), [*self._columns, *range(-HEADS, 0)]
        for name, fresh in network.get_submodule("output").state_dict(prefix="output.").items():
            fresh[rows] = weights[name].cpu()
            weights[name] = fresh
        network.load_state_dict(weights)

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        labels = np.concatenate(self.crops.events)[:, 2].astype(int)
        counts = torch.from_numpy(np.bincount(labels, minlength=len(self.classes)))[self._columns, None]
        earlier, own = (
            self._base[0].decoder.get_buffer("durations").cpu().exp(),
            self.durations[self._columns].exp(),
        )
        self.durations[self._columns] = earlier.lerp(own, counts / (counts + BORROWED_EVENTS)).log()

    def training_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        rows = self.settings.crop_frames * self.stride
        for batch in super().training_batches(rng):
            if self._memory.labels:
                drawn = rng.integers(len(self._memory.labels), size=(len(batch.features) + 1) // 2)
                excerpts = [pad_with_floor(self._memory.decibels(index)[:rows], rows) for index in drawn]
                batch.targets["rehearsed"] = torch.from_numpy(np.stack(excerpts))
            yield batch

    def loss(self, network: Network, batch: Batch) -> Tensor:
        features, targets, known = self.mixed(batch)
        count = len(features)
        if (rehearsed := batch.targets.get("rehearsed")) is not None:
            if (backgrounds := batch.targets.get("backgrounds")) is not None:
                share = self.settings.background_share
                rehearsed = add_background(rehearsed, backgrounds[: len(rehearsed)].float(), share)
            features = torch.cat([features, rehearsed])
        features = self.augmented(features)
        logits, earlier = network(features).logits.float(), self._base_targets(features)
        loss = frame_loss(
            logits[:count], self._with_unnamed(targets, earlier[:count]), known, self.settings.smoothing
        )
        return loss if rehearsed is None else loss + frame_loss(logits[count:], earlier[count:], None, 0)

    @torch.no_grad()
    def _base_targets(self, features: Tensor) -> Tensor:
        """The base model's answers, laid out as `frame_targets`."""
        logits = self._base[0].network(features).logits.float()
        targets = logits.new_zeros(*logits.shape[:2], len(self.classes) + 2)
        targets[..., self._columns] = Heads.of(logits).class_probabilities()
        targets[..., -2:] = logits[..., -2:].sigmoid()
        return targets

    def _with_unnamed(self, targets: Tensor, earlier: Tensor) -> Tensor:
        """Under a labelled event, the base model may only be mistaking a new class for an old one."""
        is_free = targets[..., :-2].sum(-1, keepdim=True) == 0
        is_kept = is_free & self._unnamed & (earlier[..., :-2] > LEAST_PROBABILITY)
        has_edges = is_kept.any(-1, keepdim=True).expand(-1, -1, 2)
        return torch.maximum(targets, earlier * torch.cat([is_kept, has_edges], -1))
