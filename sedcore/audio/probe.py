"""Checking and fingerprinting audio files before any work on them."""

import io
import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from sedcore.audio.codecs import opened
from sedcore.audio.read import MonoStream
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, digest_of, file_digest, read_json, write_json
from sedcore.base.settings import Location

# A file could change again within one tick of the file system's clock, and keep its stamp.
SETTLED_SECONDS = 0.05
FILES_A_THREAD = 64

# By path: a file's stamp, length, sample rate and digest.
type Probes = dict[str, tuple[str, float, int, str]]
# So that a file is read once however often it is asked for.
_probed: Probes = {}


@dataclass(frozen=True)
class Clip:
    """A readable audio file, under the name that label tables use for it, or a part of one from `start`.

    In a corpus, `source` names the recording that it was cut from. No split divides a source.
    """

    name: str
    path: Location
    seconds: float
    sample_rate: int
    digest: str
    start: float = 0
    source: str = ""

    @property
    def content(self) -> str:
        """A hash of the samples that the clip covers, which copies under other names share."""
        return cache_key(self.digest, self.start) if self.start else self.digest


def probe(path: Path, *, thorough: bool = False) -> tuple[float, int]:
    """A file's length in seconds and its sample rate. `thorough` also looks for NaN where it can occur."""
    with opened(path) as decoder:
        if not (seconds := decoder.seconds()):
            raise InputError(f"{path}: holds no audio samples")
    if thorough and decoder.may_hold_nan:
        for _ in MonoStream(path, decoder.rate).blocks():
            pass
    return seconds, decoder.rate


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def probe_written(path: Path, content: bytes, samples: int, sample_rate: int) -> Probes:
    """The probe of a file just written with `content`. `remember` it, and it need not be read back."""
    digest = digest_of(io.BytesIO(content))
    return {str(path): (_stamp(path.stat()), samples / sample_rate, sample_rate, digest)}


def remember(probes: Probes) -> None:
    _probed.update(probes)


def _clip(name: str, path: Path) -> Clip | InputError:
    try:
        status = path.stat()
        stamp, known = _stamp(status), _probed.get(str(path))
        if not known or known[0] != stamp:
            is_settled = time.time() - status.st_ctime > SETTLED_SECONDS
            known = (stamp, *probe(path, thorough=True), file_digest(path))
            if is_settled:
                _probed[str(path)] = known
        return Clip(name, path, *known[1:])
    except OSError as error:
        return InputError(f"{path}: cannot be read as audio: {error.strerror}")
    except InputError as error:
        return error


def probe_clips(paths: Mapping[str, Path], skipped: list[str] | None = None) -> list[Clip]:
    """The files as clips. One that is not sound audio is an error, or is added to `skipped` if given."""
    # Threads share out the reading and hashing. Over known files they would only fight for the interpreter.
    is_new = any(str(path) not in _probed for path in paths.values())
    with ThreadPoolExecutor(os.cpu_count() if is_new else 1) as threads:
        parts = batched(paths.items(), FILES_A_THREAD)
        found = [one for part in threads.map(lambda part: [_clip(*p) for p in part], parts) for one in part]
    clips, faults = [c for c in found if isinstance(c, Clip)], [c for c in found if isinstance(c, InputError)]
    if skipped is not None:
        skipped += map(str, faults)
    if faults and (skipped is None or not clips):
        raise faults[0]
    return clips


def recall_probes(path: Path) -> None:
    """Take up what `save_probes` kept from an earlier run, so that only changed files are read."""
    if path.exists():
        _probed.update({name: tuple(entry) for name, entry in read_json(path).items()} | _probed)


def save_probes(path: Path, clips: Iterable[Clip]) -> None:
    """Only if its folder exists. It keeps those of `clips`, and of other local files that are still there."""
    if path.parent.is_dir():
        own = {str(clip.path) for clip in clips}
        write_json(
            path, {name: entry for name, entry in _probed.items() if name in own or Path(name).exists()}
        )
