"""A live source read in a thread of its own, so that detection never makes it miss audio."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sedcore.audio.live import LiveSource
from sedcore.base.errors import InputError

# Of live blocks, which last 50 ms or more, and of a file's. With more waiting, the source has to wait too.
MOST_LIVE_BLOCKS, MOST_FILE_BLOCKS = 1000, 2
RETRY_SECONDS = (0.25, 10)
POLL_SECONDS, CLOSING_SECONDS = 0.1, 0.5


class Block(NamedTuple):
    """Samples of shape (samples, channels), and when their last came, by `time.monotonic`."""

    samples: np.ndarray
    rate: float
    arrived: float


class Drop(NamedTuple):
    """The source has gone, and is being connected again."""

    cause: str


def feed(source: LiveSource, is_stopped: Callable[[], bool]) -> Iterator[Block | Drop]:
    """Until the source ends, or up to when it was stopped. A source that never opens is an error."""
    waiting: queue.Queue[Block | Drop | Exception | None] = queue.Queue(
        MOST_LIVE_BLOCKS if source.is_live else MOST_FILE_BLOCKS
    )

    def read() -> None:
        try:
            for item in _reconnecting(source):
                if is_stopped():
                    return
                waiting.put(item)
        except Exception as error:
            waiting.put(error)
        waiting.put(None)

    (reader := threading.Thread(target=read, daemon=True)).start()
    while not (is_stopped() and waiting.empty()):
        try:
            item = waiting.get(timeout=POLL_SECONDS)
        except queue.Empty:
            continue
        if isinstance(item, Exception):
            raise item
        if item is None:
            return
        yield item
    # A microphone must be closed before the process ends, but a pipe may never answer.
    reader.join(CLOSING_SECONDS)


def _reconnecting(source: LiveSource) -> Iterator[Block | Drop]:
    is_endless, pause = False, RETRY_SECONDS[0]
    while True:
        cause, was_heard = f"{source.name}: ended", False
        try:
            with source.connect() as connection:
                for samples in filter(len, connection.blocks):
                    is_endless, was_heard = connection.is_endless, True
                    yield Block(samples, connection.rate, time.monotonic())
        except InputError as error:
            if not is_endless:
                raise
            cause = str(error)
        if not is_endless:
            return
        if was_heard:
            yield Drop(cause)
        time.sleep(pause := RETRY_SECONDS[0] if was_heard else min(2 * pause, RETRY_SECONDS[1]))
