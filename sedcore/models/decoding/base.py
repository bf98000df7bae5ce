"""What a decoder is."""

from collections.abc import Mapping

from torch import Tensor, nn

from sedcore.base.clock import Clock
from sedcore.base.errors import InputError
from sedcore.models.decoding.events import Evidence
from sedcore.models.decoding.settings import DecoderSettings
from sedcore.models.decoding.spans import Decoded
from sedcore.models.networks.base import FrameOutput


class Decoder[S: DecoderSettings](nn.Module):
    """Turns a network's outputs into events. A subclass gives `frame_scores` and `decode`.

    `clock` is that of the output frames. `learned` holds what the objective fitted for it, such as
    lengths and priors. These become buffers, which a model saves with its weights.
    """

    def __init__(self, settings: S, class_count: int, clock: Clock, learned: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.settings, self.class_count, self.clock = settings, class_count, clock
        for name, values in learned.items():
            self.register_buffer(name, values)

    def frame_scores(self, logits: Tensor) -> Tensor:
        """Each class's probability, shape (clips, frames, classes), from (clips, frames, outputs)."""
        raise NotImplementedError

    def decode(self, output: FrameOutput) -> list[Decoded]:
        """Each clip's events, in output frames."""
        raise NotImplementedError

    def evidence(self, logits: Tensor) -> Evidence:
        """What forced alignment reads of one clip's logits, shape (frames, outputs)."""
        raise InputError(f"the {self.settings.kind} decoder cannot align; train a model with --recipe auto")
