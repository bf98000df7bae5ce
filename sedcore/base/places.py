"""What must be done one way on a disk, and another on an object store."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from sedcore.base.files import atomic, cache_key, write_bytes
from sedcore.base.objects.lease import leased
from sedcore.base.objects.path import ObjectPath

UNUSED_COPY_SECONDS = 24 * 3600


def locked(path: Path, *, blocking: bool = True) -> AbstractContextManager[object]:
    """Between processes. Unless it is `blocking`, entering a held lock raises filelock's `Timeout`."""
    if isinstance(path, ObjectPath):
        return leased(path, blocking=blocking)
    return FileLock(path, blocking=blocking)


def replacer(path: Path) -> Callable[[bytes], object]:
    """Writes a file that is edited under `locked`. A lease can lapse, so an object must be as it is now."""
    return (
        partial(path.write_if, path.version()) if isinstance(path, ObjectPath) else partial(write_bytes, path)
    )


def append_bytes(path: Path, content: bytes) -> None:
    """Whole, even if several processes append at once."""
    if isinstance(path, ObjectPath):
        path.append(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        file.write(content)


def remove_tree(path: Path) -> None:
    """A folder or a file, if there is one."""
    if isinstance(path, ObjectPath):
        for file in list(path.files()):
            file.unlink()
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    if path.is_file():
        path.unlink(missing_ok=True)


def cached_file(name: str) -> Path:
    """A place on this machine for something that a store holds. It goes after a day without use."""
    (folder := Path.home() / ".seqsed" / "objects").mkdir(0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        os.utime(folder / name)
        return folder / name
    for file in folder.iterdir():
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > UNUSED_COPY_SECONDS:
                file.unlink()
    return folder / name


def local_file(path: Path) -> Path:
    """The file itself, or a copy of an object, for what has to map it or open it by name."""
    if not isinstance(path, ObjectPath):
        return path
    copy = cached_file(cache_key(path, path.stat().st_mtime_ns) + path.suffix)
    if not copy.exists():
        with atomic(copy) as partial_copy, partial_copy.open("wb") as target, path.open("rb") as source:
            shutil.copyfileobj(source, target)
    return copy
