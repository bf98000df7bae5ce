"""What a batch has done so far, and which recording each of its files is."""

import os
import re
import time
import uuid
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from sedcore.audio.find import name_of
from sedcore.base.files import claim_folder, write_json
from sedcore.base.objects.path import as_path
from sedcore.models.drift import DetectionResult

# A recorder rewrites a file's header as the file grows, and may move its closing tags.
EDGE_BYTES = 4096
NUMBERED = re.compile(r" \(\d+\)(?=\.\w+$)")
SAME_SPECTRUM_DB = 0.02


class Listing(NamedTuple):
    """An entry without its events. `notice` says why the file, or part of it, gave no result."""

    stamp: str
    model: str
    path: str
    checksum: int | None
    has_result: bool
    is_faulty: bool
    notice: str

    def goes_on_in(self, path: Path, stamp: str) -> bool:
        """Whether the file, now of this `stamp`, holds the same recording, perhaps with more at its end."""
        is_untouched = not self.has_result or self.stamp == stamp
        return is_untouched or self.checksum == checksum_of(path, self.stamp)

    def moved_to(self, path: Path, stamp: str) -> bool:
        """Whether the recording's whole folder is gone, and it goes on in `path`."""
        return bool(self.path) and not as_path(self.path).parent.exists() and self.goes_on_in(path, stamp)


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
    def listing(self) -> Listing:
        notice = self.fault or (self.result.warning if self.result else "")
        return Listing(
            self.stamp, self.model, self.path, self.checksum, bool(self.result), bool(self.fault), notice
        )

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


def checksum_of(path: Path, stamp: str) -> int:
    """Of as many bytes as the file had at `stamp`, without their edges. It is -1 if it cannot be read."""
    size = int(stamp.partition(" ")[0] or 0)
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

    def parts(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("*.json"))

    @staticmethod
    def read_part(part: Path) -> dict[str, Entry]:
        return ENTRIES.validate_json(part.read_bytes())

    def add(self, entries: Mapping[str, Entry]) -> None:
        if entries:
            write_json(claim_folder(self.folder) / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json", entries)


def lasting_names(paths: Mapping[str, Path], entries: Mapping[str, Listing]) -> dict[str, tuple[Path, str]]:
    """An inbox's files and their stamps, by the names of their rows. A recording keeps its first name.

    A new one whose name is taken adds its folder or, if that is the same too, a number: `REC001 (2).wav`.
    """
    latest = {entry.path: name for name, entry in entries.items()}
    places = {name: place_of(path) for name, path in paths.items()}
    present = set(places.values())
    # Files that are no longer at their recorded path, as when the whole inbox has moved.
    moved: dict[tuple[str, str], list[str]] = {}
    for name, entry in entries.items():
        if entry.path not in present:
            moved.setdefault((os.path.split(entry.path or name)[1], entry.stamp), []).append(name)
    named, new = dict[str, tuple[Path, str]](), dict[str, tuple[Path, str]]()
    for name, path in paths.items():
        file = path, (stamp := stamp_of(path))
        if (known := latest.get(places[name])) and entries[known].goes_on_in(*file):
            named[known] = file
        elif same := [n for n in moved.get((name_of(path.name), stamp), ()) if n not in named]:
            named[name if name in same else same[0]] = file
        elif name in entries and name not in named and entries[name].moved_to(*file):
            named[name] = file
        else:
            new[name] = file
    for name, (path, stamp) in new.items():
        owner, own = entries.get(name), PurePosixPath(name)
        is_elsewhere = owner and owner.path not in ("", places[name]) and places[name] not in latest
        longer = [name_of("/".join(path.parts[-len(own.parts) - 1 :]))] if is_elsewhere else []
        numbered = (str(own.with_stem(f"{own.stem} ({number})")) for number in count(2))
        for free in chain([name], longer, numbered):
            has_rows = free in entries and entries[free].has_result
            if not (has_rows or free in named or (free != name and free in new)):
                named[free] = path, stamp
                break
    return named
