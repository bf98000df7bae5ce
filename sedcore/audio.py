"""Finding, checking and decoding audio files."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sedcore.errors import InputError
from sedcore.files import WORK_FOLDER, file_digest

AUDIO_SUFFIXES = {".wav", ".wave", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"}


@dataclass(frozen=True)
class Clip:
    """A readable audio file, under the name that label tables use for it."""

    name: str
    path: Path
    seconds: float
    sample_rate: int
    digest: str


def find_audio(root: Path) -> dict[str, Path]:
    """The audio at `root`, a file or a folder, by its name relative to that folder."""
    if root.is_file():
        return {unicodedata.normalize("NFC", root.name): root.absolute()}
    if not root.is_dir():
        raise InputError(f"{root}: no such file or folder")
    found = {}
    for folder, subfolders, files in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != WORK_FOLDER]
        for file in files:
            path = Path(folder, file)
            if not file.startswith(".") and path.suffix.lower() in AUDIO_SUFFIXES:
                found[unicodedata.normalize("NFC", path.relative_to(root).as_posix())] = path.absolute()
    if not found:
        raise InputError(f"{root}: holds no audio files")
    return dict(sorted(found.items()))


def find_all_audio(roots: Sequence[Path]) -> dict[str, Path]:
    """As `find_audio` for several roots. If names collide, all are taken from the common folder."""
    found = [item for root in roots for item in find_audio(root).items()]
    paths = dict.fromkeys(Path(os.path.normpath(path)) for _, path in found)
    if len(dict(found)) == len(found) == len(paths):
        return dict(found)
    common = os.path.commonpath([path.parent for path in paths])
    return {path.relative_to(common).as_posix(): path for path in paths}


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") if path.exists() else "no such file"
        raise InputError(f"{path}: cannot be read as audio: {cause}") from None


def probe(path: Path) -> tuple[float, int]:
    """A file's length in seconds and its sample rate, from its header."""
    with _opened(path) as file:
        if file.frames == 0:
            raise InputError(f"{path}: holds no audio samples")
        return file.frames / file.samplerate, file.samplerate


def survey(paths: Mapping[str, Path]) -> list[Clip]:
    """Check and fingerprint files. Raises on the first that is not audio."""
    headers = [probe(path) for path in paths.values()]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        digests = list(threads.map(file_digest, paths.values()))
    return [
        Clip(name, path, *header, digest)
        for (name, path), header, digest in zip(paths.items(), headers, digests, strict=True)
    ]


def read_audio(path: Path, *, sample_rate: int, max_seconds: float | None = None) -> np.ndarray:
    """Mono float32 samples, shape (samples,), at `sample_rate` Hz."""
    with _opened(path) as file:
        count = -1 if max_seconds is None else round(max_seconds * file.samplerate)
        samples, native_rate = file.read(count, dtype="float32", always_2d=True), file.samplerate
    mono = samples[:, 0] if samples.shape[1] == 1 else samples.mean(axis=1)
    if not len(mono):
        raise InputError(f"{path}: holds no audio samples")
    if not np.isfinite(mono).all():
        raise InputError(f"{path}: holds samples that are NaN or infinite")
    return mono if native_rate == sample_rate else soxr.resample(mono, native_rate, sample_rate)
