"""The decoder of `auto`: a semi-Markov search for whole events."""

import torch
from torch import Tensor
from torch.nn import functional

from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.decoding.spans import Decoded
from sedcore.models.networks.base import FrameOutput
from sedcore.models.networks.frame_net import Heads


def state_scores(logits: Tensor, log_priors: Tensor) -> Heads:
    """Log-odds against background, in parts that add up: `active`, `class_logits` and `polyphony`."""
    heads, priors = Heads.of(logits), Heads.of(log_priors)
    return Heads(
        heads.class_logits.log_softmax(-1) - priors.class_logits,
        heads.active - priors.active,
        heads.polyphony - priors.polyphony,
        functional.logsigmoid(heads.onset),
        functional.logsigmoid(heads.offset),
    )


def packed_scores(logits: Tensor, log_priors: Tensor | None = None) -> Tensor:
    """All that the search reads, in one tensor for `FrameScores.of`, which an exported graph can give."""
    classes, *others = state_scores(
        logits, torch.zeros(logits.shape[-1]) if log_priors is None else log_priors
    )
    return torch.cat([classes, torch.stack(others, -1), Heads.of(logits).class_probabilities()], -1)


class SearchDecoder(Decoder[SearchSettings]):
    # Label priors, laid out as the logits, which are divided out.
    log_priors: Tensor
    # Shape (classes, longest): the log-probability of each length, from one frame up.
    durations: Tensor

    def frame_scores(self, logits: Tensor) -> Tensor:
        return Heads.of(logits).class_probabilities()

    def decode(self, output: FrameOutput) -> list[Decoded]:
        return [decode_events(self.evidence(logits)) for logits in output.logits]

    def evidence(self, logits: Tensor) -> Evidence:
        scores = FrameScores.of(packed_scores(logits, self.log_priors.cpu()).numpy())
        return Evidence(scores, self.durations.numpy(force=True), self.settings)
