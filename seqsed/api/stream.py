"""Detection in audio that comes in pieces."""

from typing import Any

import numpy as np

from sedcore.audio.source import MOST_CHANNELS
from sedcore.base.errors import InputError
from seqsed.operations.steps.listener import Listener


class Stream:
    """From `Detector.stream`. An event is a dict of `onset`, `offset`, `event_label` and `confidence`."""

    def __init__(self, listener: Listener) -> None:
        self._listener: Listener | None = listener

    def push(self, samples: Any) -> list[dict[str, Any]]:
        """The events that the next samples finish: floats or int16, (samples,) or (samples, channels)."""
        block = np.asarray(samples)
        block = block[:, None] if block.ndim == 1 else block
        if (
            block.ndim != 2
            or block.shape[1] > MOST_CHANNELS
            or not (block.dtype.kind == "f" or block.dtype == np.int16)
        ):
            raise InputError(
                f"a stream takes floats or int16 as (samples, channels), not {block.dtype} {block.shape}"
            )
        if not self._listener:
            raise InputError("this stream has finished; start another")
        # A copy, since a recorder may fill the same buffer again.
        return self._listener.push(block.astype(np.float32) / (2**15 if block.dtype == np.int16 else 1))

    def finish(self) -> list[dict[str, Any]]:
        """The remaining events, with any that is still open ended here."""
        listener, self._listener = self._listener, None
        return listener.finish() if listener else []
