"""Connectionist temporal classification (CTC). Output 0 is the blank, and output `c + 1` is class `c`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sedcore.models.networks.base import Network
from sedcore.training.batches import padded_features
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch, WholeClipObjective
from sedcore.training.losses.settings import CtcSettings

INITIAL_BLANK_SHARE = 0.95


def token_targets(sequences: Sequence[Sequence[int]]) -> dict[str, Tensor]:
    """Padded `tokens`, shape (clips, longest), and `token_counts`, as torch's CTC loss takes them."""
    tokens = pad_sequence([torch.tensor(own, dtype=torch.long) for own in sequences], batch_first=True)
    return {"tokens": tokens, "token_counts": torch.tensor([len(own) for own in sequences])}


class Ctc(WholeClipObjective[CtcSettings]):
    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        # Most frames are blank. Learning that through the recurrent layers saturates them.
        odds = INITIAL_BLANK_SHARE / (1 - INITIAL_BLANK_SHARE) * len(self.classes)
        network.get_parameter("output.bias").data[0] += math.log(odds)

    def batch(self, group: Sequence[Example]) -> Batch:
        tokens = [[self.numbers[label] + 1 for label in example.labels.labels] for example in group]
        frames = torch.tensor([example.frames for example in group])
        return Batch(padded_features(group), token_targets(tokens) | {"frames": frames})

    def loss(self, network: Network, batch: Batch) -> Tensor:
        features, targets = self.augmented(batch.features), batch.targets
        log_probabilities = network(features).logits.float().log_softmax(-1).transpose(0, 1)
        frames = network.output_frames(targets["frames"])
        return functional.ctc_loss(log_probabilities, targets["tokens"], frames, targets["token_counts"])
