"""Audio files in folders, under the names that label tables use."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from sedcore.base.errors import InputError
from sedcore.base.files import WORK_FOLDER
from sedcore.base.objects.path import ObjectPath
from sedcore.base.suffixes import AUDIO_SUFFIXES, UNREAD_SUFFIXES

FOUND_SUFFIXES = tuple(AUDIO_SUFFIXES | UNREAD_SUFFIXES)


def find_audio(root: Path, *, may_be_empty: bool = False) -> dict[str, Path]:
    """The audio at `root`, a file or a folder, by its name relative to that folder."""
    if root.is_file():
        return {name_of(root.name): root.absolute()}
    # A store has no empty folders.
    if not (root.is_dir() or (may_be_empty and isinstance(root, ObjectPath))):
        raise InputError(f"{root}: no such file or folder")
    files = _objects(root) if isinstance(root, ObjectPath) else _files(root.absolute())
    found = {name_of(name): path for name, path in files if name.lower().endswith(FOUND_SUFFIXES)}
    if not (found or may_be_empty):
        raise InputError(f"{root}: holds no audio files")
    return dict(sorted(found.items()))


def _is_left_out(name: str) -> bool:
    return name.startswith(".") or name == WORK_FOLDER


def _files(root: Path) -> Iterator[tuple[str, Path]]:
    for folder, subfolders, files in root.walk(follow_symlinks=True):
        subfolders[:] = [
            name for name in subfolders if not (_is_left_out(name) or _leads_back(folder / name))
        ]
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        yield from ((prefix + name, folder / name) for name in files if not _is_left_out(name))


def _objects(root: ObjectPath) -> Iterator[tuple[str, Path]]:
    for file in root.files():
        if not any(map(_is_left_out, parts := file.parts[len(root.parts) :])):
            yield "/".join(parts), file


def name_of(relative: str) -> str:
    """In one Unicode form, and fit to write even where the file system's bytes are not UTF-8."""
    if relative.isascii():
        return relative
    return unicodedata.normalize("NFC", os.fsencode(relative).decode(errors="backslashreplace"))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.parents))


def find_all_audio(roots: Sequence[Path], *, may_be_empty: bool = False) -> dict[str, Path]:
    """As `find_audio` for several roots. If names collide, all are taken from the common folder."""
    if len(roots) == 1:
        return find_audio(roots[0], may_be_empty=may_be_empty)
    found = [item for root in roots for item in find_audio(root, may_be_empty=may_be_empty).items()]
    paths = dict.fromkeys(
        path if isinstance(path, ObjectPath) else Path(os.path.normpath(path)) for _, path in found
    )
    if len(dict(found)) == len(found) == len(paths):
        return dict(found)
    if len({isinstance(path, ObjectPath) for path in paths}) > 1:
        raise InputError("local files and objects have the same names; give them to separate runs")
    common = len(Path(os.path.commonpath([str(path.parent) for path in paths])).parts)
    return {name_of("/".join(path.parts[common:])): path for path in paths}
