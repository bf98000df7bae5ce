"""Dividing work into shards: few enough to be cheap, about equal, and enough for every worker."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from sedcore.audio.probe import Clip

# A Prefect task costs about 0.2 s of CPU, and a clip a millisecond or two.
MOST_ITEMS = 3000
MOST_SECONDS = 30_000
MOST_BYTES = 2**29


def even_shards[T](items: Sequence[T], workers: int, fills: Sequence[float] = ()) -> list[list[T]]:
    """`fills` says what share of a shard each item takes."""
    fills = [max(fill, 1 / MOST_ITEMS) for fill in fills or [0] * len(items)]
    total, start = sum(fills), 0.0
    count = math.ceil(round(total, 6) / workers) * workers
    shards: list[list[T]] = [[] for _ in range(count)]
    for item, fill in zip(items, fills, strict=True):
        shards[min(count - 1, int(count * (start + fill / 2) / total))].append(item)
        start += fill
    return [shard for shard in shards if shard]


def first_within[T](items: Sequence[T], limit: float, size: Callable[[T], float]) -> list[T]:
    """The first items, up to the one with which their sizes reach `limit`."""
    return list(items[: 1 + sum(end < limit for end in accumulate(map(size, items)))])


def clip_shards(clips: Sequence[Clip], workers: int) -> list[list[Clip]]:
    return even_shards(clips, workers, [clip.seconds / MOST_SECONDS for clip in clips])


def file_shards(paths: Mapping[str, Path], workers: int) -> list[dict[str, Path]]:
    fills = [path.stat().st_size / MOST_BYTES if path.exists() else 0 for path in paths.values()]
    return list(map(dict, even_shards(list(paths.items()), workers, fills)))
