"""Whole-or-absent writes, content keys and ownership of output folders.

These write seqsed's own files. Results, which people may edit, go through `sedcore.base.outputs`.
"""

import errno
import hashlib
import io
import json
import math
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from sedcore.base.errors import InputError
from sedcore.base.objects.path import ObjectPath

WORK_FOLDER = "seqsed-work"
OWNER_MARK = ".seqsed"
RECORD_FILE = ".seqsed-written"
# Part of every key, also of those that name users' schedules and label projects, so it must stay.
CACHE_VERSION = 1
# The first that fits is taken. A short table is too little evidence to tell code pages apart.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` only if the block finishes."""
    if isinstance(path, ObjectPath):
        with tempfile.TemporaryDirectory() as folder:
            yield (partial := Path(folder, "upload"))
            path.upload(partial)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process left. Call it only when nothing else writes to `folder`."""
    for partial in folder.glob(".*.partial"):
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview, *, durable: bool = True) -> None:
    with nullcontext(path) if isinstance(path, ObjectPath) else atomic(path, durable=durable) as target:
        target.write_bytes(content)


def json_bytes(value: Any, *, indent: int | None = None) -> bytes:
    return to_json(value, indent=indent, inf_nan_mode="null") + b"\n"


def write_json(path: Path, value: Any, *, indent: int | None = None) -> None:
    write_bytes(path, json_bytes(value, indent=indent))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_document(path: Path) -> tuple[str, str]:
    """The text of a file that a person saved, with plain line ends, and its encoding."""
    from charset_normalizer import from_bytes

    try:
        fitting = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    found = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if found is None:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(found).replace("\r\n", "\n").replace("\r", "\n"), found.encoding


def parse_json(text: str, source: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError, ValueError:
        raise InputError(f"{source}: not valid JSON: it nests too deeply, or has too long a number") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return digest_of(file)


def digest_of(file: io.BufferedReader | io.BytesIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def cache_key(*parts: Any) -> str:
    text = json.dumps(to_jsonable_python([CACHE_VERSION, *parts]), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def check_output_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, but the output is a folder")
    is_unmarked = folder.exists() and not (folder / OWNER_MARK).exists()
    if is_unmarked and any(child.name != RECORD_FILE for child in folder.iterdir()):
        raise InputError(f"{folder}: holds files that seqsed did not write; choose a new or empty folder")


def claim_folder(folder: Path) -> Path:
    """Mark a new or empty folder as one whose outputs seqsed may replace."""
    check_output_folder(folder)
    folder.resolve().mkdir(parents=True, exist_ok=True)
    (folder / OWNER_MARK).touch()
    return folder
