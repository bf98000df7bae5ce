"""What a batch has done so far, and which recording each of its files is."""

import re
import time
import uuid
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from sedcore.audio.find import name_of
from sedcore.base.files import claim_folder, write_json
from sedcore.models.drift import DetectionResult

MOST_PARTS = 50
# A recorder rewrites a file's header as the file grows, and may move its closing tags.
EDGE_BYTES = 4096
NUMBERED = re.compile(r" \(\d+\)(?=\.\w+$)")
SAME_SPECTRUM_DB = 0.02


class Entry(BaseModel, validate_by_name=True):
    """What became of one file, in the state that `stamp` describes.

    An inbox also keeps its `path` and `checksum`, which release 0.1 did not.
    """

    stamp: str
    model: str
    result: DetectionResult | None = Field(None, alias="heard")
    fault: str = ""
    path: str = ""
    checksum: int | None = None

    @property
    def size(self) -> int:
        return int(self.stamp.partition(" ")[0] or 0)

    @property
    def notice(self) -> str:
        """Why the file, or part of it, gave no result."""
        return self.fault or (self.result.warning if self.result else "")

    def goes_on_in(self, path: Path) -> bool:
        """Whether the file holds the same recording as it did, perhaps with more at its end."""
        is_untouched = not self.result or self.stamp == stamp_of(path)
        return is_untouched or self.checksum == checksum_of(path, self.size)

    def moved_to(self, path: Path) -> bool:
        """Whether the recording's whole folder is gone, and it goes on in `path`."""
        return bool(self.path) and not Path(self.path).parent.exists() and self.goes_on_in(path)

    def sounds_like(self, other: Entry) -> bool:
        if not (self.result and other.result and abs(self.result.seconds - other.result.seconds) < 1e-3):
            return False
        return np.allclose(self.result.spectrum, other.result.spectrum, rtol=0, atol=SAME_SPECTRUM_DB)


ENTRIES = TypeAdapter(dict[str, Entry])


def stamp_of(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def written_at(stamp: str) -> datetime:
    return datetime.fromtimestamp(int(stamp.split()[1]) / 1e9, UTC)


def place_of(path: Path) -> str:
    return name_of(str(path.absolute()))


def checksum_of(path: Path, size: int) -> int:
    """Of a file's first `size` bytes, without their edges. It is -1 if the file cannot be read."""
    edge = min(EDGE_BYTES, size // 4)
    checksum, left = 0, size - 2 * edge
    try:
        with path.open("rb") as file:
            file.seek(edge)
            while block := file.read(min(left, 2**20)):
                checksum, left = zlib.crc32(block, checksum), left - len(block)
    except OSError:
        return -1
    return checksum


class Journal:
    """A folder of JSON files, to which several processes may add. Later entries replace earlier ones."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def read(self) -> dict[str, Entry]:
        """By the recording's name, oldest first."""
        entries: dict[str, Entry] = {}
        for part in self._parts():
            for name, entry in ENTRIES.validate_json(part.read_bytes()).items():
                # With no checksum, only its sound shows that a file with a new stamp was merely copied.
                first = entries.get(plain := NUMBERED.sub("", name))
                if entry.path and first and not first.path and entry.sounds_like(first):
                    name = plain
                if (earlier := entries.pop(name, None)) and entry.path and not entry.result:
                    entry.result = earlier.result
                entries[name] = entry
        return entries

    def add(self, entries: Mapping[str, Entry]) -> None:
        if entries:
            write_json(claim_folder(self.folder) / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json", entries)

    def compact(self) -> None:
        if len(parts := self._parts()) > MOST_PARTS:
            self.add(self.read())
            for part in parts:
                part.unlink()


def lasting_names(paths: Mapping[str, Path], entries: Mapping[str, Entry]) -> dict[str, Path]:
    """An inbox's files under the names of their rows. A recording keeps the name that it first got.

    A new one whose name is taken adds its folder or, if that is the same too, a number: `REC001 (2).wav`.
    """
    latest = {entry.path: name for name, entry in entries.items()}
    present = set(map(place_of, paths.values()))
    # Files that are no longer at their recorded path, as when the whole inbox has moved.
    moved: dict[tuple[str, str], list[str]] = {}
    for name, entry in entries.items():
        if entry.path not in present:
            moved.setdefault((PurePosixPath(entry.path or name).name, entry.stamp), []).append(name)
    named, new = dict[str, Path](), dict[str, Path]()
    for name, path in paths.items():
        if (known := latest.get(place_of(path))) and entries[known].goes_on_in(path):
            named[known] = path
        elif same := [n for n in moved.get((name_of(path.name), stamp_of(path)), ()) if n not in named]:
            named[name if name in same else same[0]] = path
        elif name in entries and name not in named and entries[name].moved_to(path):
            named[name] = path
        else:
            new[name] = path
    for name, path in new.items():
        owner, own = entries.get(name), PurePosixPath(name)
        is_elsewhere = owner and owner.path not in ("", place_of(path)) and place_of(path) not in latest
        longer = [name_of("/".join(path.parts[-len(own.parts) - 1 :]))] if is_elsewhere else []
        numbered = (str(own.with_stem(f"{own.stem} ({number})")) for number in count(2))
        for free in chain([name], longer, numbered):
            has_rows = free in entries and entries[free].result
            if not (has_rows or free in named or (free != name and free in new)):
                named[free] = path
                break
    return named
