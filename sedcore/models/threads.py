"""Sharing a model's work on many clips between the cores of one process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from sedcore.models.event_model import EventModel

# A batch ends at whichever comes first.
BATCH_FRAMES, BATCH_ITEMS = 1200, 64


def _batches[T](items: Iterable[T], seconds_of: Callable[[T], float], seconds: float) -> Iterator[list[T]]:
    batch, held = list[T](), 0.0
    for item in items:
        batch.append(item)
        held += seconds_of(item)
        if held >= seconds or len(batch) == BATCH_ITEMS:
            yield batch
            batch, held = [], 0.0
    if batch:
        yield batch


def map_batches[T, R](
    model: EventModel,
    work: Callable[[Sequence[T]], list[R]],
    items: Iterable[T],
    seconds_of: Callable[[T], float],
) -> Iterator[R]:
    """The results of `work`, in order. The calling thread draws `items`, only a few batches ahead."""
    batches, context = _batches(items, seconds_of, BATCH_FRAMES * model.clock.frame_seconds), copy_context()

    def in_context(batch: Sequence[T]) -> list[R]:
        return context.copy().run(work, batch)

    with model.side_by_side() as threads, ThreadPoolExecutor(threads) as pool:
        for results in pool.map(in_context, batches, buffersize=threads + 1):
            yield from results
