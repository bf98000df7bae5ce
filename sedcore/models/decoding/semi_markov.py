"""The decoder of `auto`: a semi-Markov search for whole events."""

from torch import Tensor

from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.decoding.spans import Decoded
from sedcore.models.networks.base import FrameOutput
from sedcore.models.networks.frame_net import Heads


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
        scores = FrameScores.of(logits, self.log_priors.cpu())
        return Evidence(scores, self.durations.numpy(force=True), self.settings)
