"""A memory-mapped store of arrays keyed by content, in shards that are only ever added to."""

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.base.files import atomic, cache_key, read_json, remove_partial_files, write_json
from sedcore.base.places import local_file

# Each map holds a file descriptor, and some systems allow a process only 256.
OPEN_SHARDS = 128


@lru_cache(4)
def _index_of(shards: tuple[Path, ...]) -> dict[str, tuple[str, int, int]]:
    """A shard is named by its content, so a worker reads these once for all its tasks."""
    return {
        key: (shard.stem, start, end) for shard in shards for key, (start, end) in read_json(shard).items()
    }


class ArrayStore:
    """Arrays of any length whose rows have one shape and type.

    A shard is a raw `.rows` file and a `.json` index of row ranges. The index is written last, so a
    shard without one does not exist.
    """

    def __init__(self, folder: Path, *, dtype: type, row_shape: tuple[int, ...] = ()) -> None:
        self.folder = folder
        self._row = np.dtype((dtype, row_shape))
        self._shard = lru_cache(OPEN_SHARDS)(self._map_shard)
        self._files: dict[str, Path] = {}

    @cached_property
    def _index(self) -> dict[str, tuple[str, int, int]]:
        return _index_of(tuple(sorted(self.folder.glob("*.json"))))

    def _map_shard(self, name: str) -> np.ndarray:
        # Training maps shards again and again once there are many, and must not ask a store each time.
        if not (name in self._files and self._files[name].exists()):
            self._files[name] = local_file(self.folder / f"{name}.rows")
        return np.asarray(np.memmap(self._files[name], dtype=self._row, mode="r"))

    def __getitem__(self, key: str) -> np.ndarray:
        shard, start, end = self._index[key]
        return self._shard(shard)[start:end] if end > start else np.empty(0, self._row)

    def missing(self, clips: Sequence[Clip]) -> list[Clip]:
        """One clip for each content that the store lacks."""
        return list({clip.digest: clip for clip in clips if clip.digest not in self._index}.values())

    def add_shard(self, keys: Sequence[str], arrays: Iterable[np.ndarray | Iterable[np.ndarray]]) -> None:
        """An array may come in blocks of rows."""
        name, ranges, position = cache_key(keys), {}, 0
        with atomic(self.folder / f"{name}.rows") as partial, partial.open("wb") as file:
            for key, array in zip(keys, arrays, strict=True):
                start = position
                for block in [array] if isinstance(array, np.ndarray) else array:
                    file.write(np.ascontiguousarray(block, self._row.base).data)
                    position += len(block)
                ranges[key] = (start, position)
        write_json(self.folder / f"{name}.json", ranges)
        self.__dict__.pop("_index", None)

    def keep_only(self, keys: Set[str]) -> None:
        """Rewrite the shards that are mostly of other keys. Nothing else may be using the store."""
        for index in sorted(self.folder.glob("*.json")):
            ranges = read_json(index)
            live = {key: span for key, span in ranges.items() if key in keys}
            if 2 * sum(b - a for a, b in live.values()) < sum(b - a for a, b in ranges.values()):
                if live:
                    self.add_shard(list(live), (self._shard(index.stem)[a:b] for a, b in live.values()))
                index.unlink()
        self._shard.cache_clear()
        for rows in self.folder.glob("*.rows"):
            if not rows.with_suffix(".json").exists():
                # Windows keeps a file that some process has mapped. The next call takes it.
                with suppress(PermissionError):
                    rows.unlink()
        remove_partial_files(self.folder)
        self.__dict__.pop("_index", None)
