"""Audio files in folders, under the names that label tables use."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from sedcore.base.errors import InputError
from sedcore.base.files import WORK_FOLDER
from sedcore.base.suffixes import AUDIO_SUFFIXES, UNREAD_SUFFIXES

FOUND_SUFFIXES = AUDIO_SUFFIXES | UNREAD_SUFFIXES


def find_audio(root: Path, *, may_be_empty: bool = False) -> dict[str, Path]:
    """The audio at `root`, a file or a folder, by its name relative to that folder."""
    if root.is_file():
        return {name_of(root.name): root.absolute()}
    if not root.is_dir():
        raise InputError(f"{root}: no such file or folder")
    found, top = {}, str(root.absolute())
    for folder, subfolders, files in os.walk(top, followlinks=True):
        here = Path(folder)
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and name != WORK_FOLDER and not _leads_back(here / name)
        ]
        prefix = "".join(f"{part}/" for part in here.relative_to(top).parts)
        for file in files:
            if not file.startswith(".") and (path := here / file).suffix.lower() in FOUND_SUFFIXES:
                found[name_of(prefix + file)] = path
    if not (found or may_be_empty):
        raise InputError(f"{root}: holds no audio files")
    return dict(sorted(found.items()))


def name_of(relative: str) -> str:
    """In one Unicode form, and fit to write even where the file system's bytes are not UTF-8."""
    return unicodedata.normalize("NFC", os.fsencode(relative).decode(errors="backslashreplace"))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.parents))


def find_all_audio(roots: Sequence[Path], *, may_be_empty: bool = False) -> dict[str, Path]:
    """As `find_audio` for several roots. If names collide, all are taken from the common folder."""
    if len(roots) == 1:
        return find_audio(roots[0], may_be_empty=may_be_empty)
    found = [item for root in roots for item in find_audio(root, may_be_empty=may_be_empty).items()]
    paths = dict.fromkeys(Path(os.path.normpath(path)) for _, path in found)
    if len(dict(found)) == len(found) == len(paths):
        return dict(found)
    common = os.path.commonpath([path.parent for path in paths])
    return {name_of(path.relative_to(common).as_posix()): path for path in paths}
