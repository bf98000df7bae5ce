"""The one guard on results: seqsed replaces only what it wrote itself and nobody has changed since."""

import io
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from sedcore.base.errors import InputError, refuse
from sedcore.base.files import OWNER_MARK, RECORD_FILE, atomic, digest_of, file_digest, write_bytes
from sedcore.base.objects.path import ObjectPath
from sedcore.base.places import append_bytes

# A result that may be too large to hold comes as a temporary file.
type Content = bytes | IO[bytes]
STANDARD_OUTPUT = Path("-")
# A write is recorded before it happens, so after a crash the file has one of its last two digests.
KEPT_DIGESTS = 2
SPARE_LINES = 200
# A model, a registry or a mixed corpus is lost with these, so no other result may take their place.
INDEX_FILES = {"card.json", "registry.json", "sides.json", "plan.json"}


def is_standard_output(path: Path) -> bool:
    """Whether `path` is `-`, or another name for what standard output leads to."""
    if isinstance(path, ObjectPath):
        return False
    with suppress(OSError, ValueError):
        return path == STANDARD_OUTPUT or os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False


def is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device: it is written through, and holds nothing to lose."""
    is_special = not isinstance(path, ObjectPath) and path.exists() and not (path.is_file() or path.is_dir())
    return is_special or is_standard_output(path)


def real_path(path: Path) -> Path:
    """Where a path leads once its links are followed, whether or not anything is there."""
    return path if isinstance(path, ObjectPath) else Path(os.path.realpath(path))


class Record:
    """The digests of the files that seqsed wrote under a folder, in a file of JSON lines there.

    Lines are appended, so processes need no lock. A lost line can only make the guard refuse.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / RECORD_FILE
        self._digests: dict[str, list[str]] = {}
        self._size_read = 0

    def _name(self, file: Path) -> str:
        return Path(os.path.relpath(str(file), str(self.folder))).as_posix()

    def _read(self) -> None:
        if not self.path.is_file() or self.path.stat().st_size == self._size_read:
            return
        content, self._digests = self.path.read_bytes(), {}
        for line in (lines := content.splitlines()):
            with suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                self._digests[name] = [*self._digests.get(name, ()), digest][-KEPT_DIGESTS:]
        if len(lines) > 2 * KEPT_DIGESTS * len(self._digests) + SPARE_LINES:
            content = self._lines((name, one) for name, own in self._digests.items() for one in own)
            write_bytes(self.path, content)
        self._size_read = len(content)

    @staticmethod
    def _lines(entries: Iterable[tuple[str, str]]) -> bytes:
        return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()

    def lists(self, file: Path, digest: str | None = None) -> bool:
        """Whether seqsed has written `file`, with this `digest` if one is given."""
        if digest not in self._digests.get(name := self._name(file), ()):
            self._read()
        return name in self._digests and (digest is None or digest in self._digests[name])

    def add(self, digests: Mapping[Path, str]) -> None:
        append_bytes(self.path, self._lines((self._name(path), digest) for path, digest in digests.items()))


@dataclass(frozen=True)
class Guard:
    """Checks and writes a command's results. `overwrite` lifts the guard, but never for one of `inputs`.

    Files are recorded in `root`, or else each in its own folder.
    """

    inputs: Collection[Path] = ()
    overwrite: bool = False
    root: Path | None = None
    _records: dict[Path, Record] = field(default_factory=dict, compare=False, repr=False)

    def within(self, root: Path) -> Guard:
        return replace(self, root=root.absolute())

    def reading(self, *inputs: Path) -> Guard:
        return replace(self, inputs=[*self.inputs, *inputs])

    @cached_property
    def _input_nodes(self) -> set[tuple[int, int]]:
        nodes = set()
        for path in self.inputs:
            with suppress(OSError):
                nodes.add(_node(path))
        return nodes

    def _located(self, path: Path) -> tuple[Record, Path]:
        file = path.absolute() if self.root else real_path(path)
        folder = self.root or file.parent
        return self._records.setdefault(folder, Record(folder)), file

    def is_recorded(self, path: Path) -> bool:
        record, file = self._located(path)
        return record.lists(file)

    def check_place(self, path: Path) -> None:
        """Refuse a path that no option makes fit for a file of results."""
        if path.is_dir():
            raise InputError(f"{path}: is a folder, but the output is a file")
        if path.is_file() and _node(path) in self._input_nodes:
            raise InputError(f"{path}: is one of the inputs; choose another name for the output")
        is_index = (file := real_path(path)).name in INDEX_FILES and file.with_name(OWNER_MARK).exists()
        if is_index and not self.root:
            raise InputError(f"{path}: describes the folder that it is in; choose another name")
        above = next(parent for parent in path.absolute().parents if parent.exists())
        if not above.is_dir():
            raise InputError(f"{path}: cannot be made, since {above} is a file")

    def objection(self, path: Path, content: Content | None = None) -> str | None:
        """Why `path` must not be replaced, by `content` if that is known yet."""
        if self.overwrite or not path.is_file() or is_stream(path):
            return None
        (record, file), digest = self._located(path), file_digest(path)
        if record.lists(file, digest):
            return None
        if record.lists(file):
            return f"{path}: has changed since seqsed wrote it, so it is kept; --overwrite replaces it"
        # Scripts make an empty file to reserve a name. In a folder of tracks, one says "no events".
        is_placeholder = not path.stat().st_size and not self.root
        if is_placeholder or (content is not None and digest == _digest(content)):
            return None
        return f"{path}: seqsed has no record of writing it, so it is kept; --overwrite replaces it"

    def check(self, *paths: Path, content: Content | None = None) -> None:
        """Refuse now, before the work, what `write` would refuse after it."""
        for path in paths:
            if path != STANDARD_OUTPUT:
                self.check_place(path)
                check_outside_versions(path)
        refuse([objection for path in paths if (objection := self.objection(path, content))])

    def write(self, path: Path, content: Content, *, durable: bool = True) -> None:
        if is_standard_output(path):
            _print(content)
        elif is_stream(path):
            _copy(content, path)
        else:
            check_outside_versions(path)
            refuse(self.write_unchanged({path: content}, durable=durable))

    def write_unchanged(self, files: Mapping[Path, Content], *, durable: bool = False) -> list[str]:
        """Write each file that may be replaced. Returns why each of the others is kept."""
        for path in files:
            self.check_place(path)
        objections = {path: self.objection(path, content) for path, content in files.items()}
        allowed = {path: content for path, content in files.items() if not objections[path]}
        self.record(digests := {path: _digest(content) for path, content in allowed.items()})
        for path, content in allowed.items():
            if is_stream(path):
                _copy(content, path)
            elif not (path.is_file() and file_digest(path) == digests[path]):
                with atomic(real_path(path), durable=durable) as partial:
                    _copy(content, partial)
        return list(filter(None, objections.values()))

    def remove_unchanged(self, paths: Iterable[Path]) -> None:
        """Delete those that are an earlier run's results, as seqsed wrote them. No option widens that."""
        for path in filter(Path.is_file, paths):
            record, file = self._located(path)
            if record.lists(file, file_digest(path)) and _node(path) not in self._input_nodes:
                path.unlink()

    def record(self, digests: Mapping[Path, str]) -> None:
        new: dict[Record, dict[Path, str]] = {}
        for path, digest in digests.items():
            record, file = self._located(path)
            if not (path.is_file() and record.lists(file, digest)):
                new.setdefault(record, {})[file] = digest
        for record, own in new.items():
            record.add(own)

    def adopt(self, *paths: Path) -> None:
        """Record files that are known to be seqsed's own, as they are now."""
        self.record({path: file_digest(path) for path in paths if path.is_file()})


def check_outside_versions(path: Path) -> None:
    """A registry's versions are what its decisions were made on, so no output may go among them."""
    for folder in ((place := real_path(path)), *place.parents):
        registry = folder.parent
        if folder.name == "versions" and all((registry / n).exists() for n in ("registry.json", OWNER_MARK)):
            raise InputError(f"{path}: is inside the registry {registry}; only seqsed retrain writes there")


def _node(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _as_file(content: Content) -> Any:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    return file


def _digest(content: Content) -> str:
    return digest_of(_as_file(content))


def _copy(content: Content, path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(_as_file(content), file)


def _print(content: Content) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        shutil.copyfileobj(_as_file(content), sys.stdout.buffer)
    else:
        # A notebook's output takes only text.
        sys.stdout.write(_as_file(content).read().decode(errors="replace"))
    sys.stdout.flush()
