"""Sources that are heard as they come: a microphone, standard input, a stream's URL, or a file."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sedcore.audio.codecs import UNKNOWN_SIZE, FfmpegDecoder, check_rate, opened
from sedcore.audio.containers import DamagedError
from sedcore.base.errors import InputError

BLOCK_SECONDS, RAW_BLOCK_SECONDS = 0.05, 0.2
TIMEOUT_SECONDS = 5.0
URL = re.compile(r"(https?|rtsps?|tcp|udp)://", re.IGNORECASE)
# Neither lets a stream or its playlist name a local file.
PROTOCOLS = "http,https,tcp,tls,udp,rtp,crypto"
CONTAINERS = "wav,w64,au,aiff,caf,ogg,flac,mp3,aac,mov,matroska,mpegts,hls,rtsp"
# A header that was written to a pipe cannot know the length, and probing must not hold events back.
STREAMING = {
    "format_whitelist": CONTAINERS,
    "ignore_length": "1",
    "probesize": "32768",
    "analyzeduration": "200000",
}


class Connection(NamedTuple):
    """`blocks` have shape (samples, channels). If it `is_endless`, their end is a drop."""

    rate: float
    blocks: Iterator[np.ndarray]
    is_endless: bool


class LiveSource(NamedTuple):
    """`connect` may be called again after a drop. Whatever goes wrong is an `InputError`."""

    name: str
    connect: Callable[[], AbstractContextManager[Connection]]
    is_live: bool = True


def live_source(source: str | None, rate: int | None) -> LiveSource:
    """None is the default microphone, `mic:NAME` another, and `-` standard input, raw if it has a `rate`."""
    if rate is not None:
        check_rate(rate, "--rate")
    if source is None or source.partition(":")[0] == "mic":
        return LiveSource("the microphone", lambda: _microphone((source or "").partition(":")[2], rate))
    if source == "-":
        return LiveSource(
            "standard input", lambda: _raw_input(rate) if rate else _decoded("pipe:0", "standard input")
        )
    if rate:
        raise InputError(
            f"{_shown(source)}: states its own sample rate; --rate is for a microphone or raw input"
        )
    if URL.match(source):
        return LiveSource(_shown(source), lambda: _decoded(source, _shown(source)))
    if not Path(source).is_file():
        raise InputError(
            f"{_shown(source)}: is no file, and no URL of http, https, rtsp, tcp or udp; - reads a pipe"
        )
    return LiveSource(source, lambda: _file(Path(source)), is_live=False)


def _shown(source: str) -> str:
    """Without the password or the query, which may hold a secret."""
    return re.sub(r"(?<=://).*@", "", source).partition("?")[0] if "://" in source else source


def from_pcm(content: bytes) -> tuple[np.ndarray, bytes]:
    """Raw mono 16-bit samples as a block, and the byte of any sample that is cut in two."""
    count = len(content) // 2
    return np.frombuffer(content, "<i2", count)[:, None] * np.float32(2**-15), content[2 * count :]


@contextmanager
def _file(path: Path) -> Iterator[Connection]:
    with opened(path) as decoder:
        yield Connection(decoder.rate, decoder.blocks(), is_endless=False)


@contextmanager
def _raw_input(rate: int) -> Iterator[Connection]:
    def blocks() -> Iterator[np.ndarray]:
        odd = b""
        while read := os.read(0, round(2 * rate * RAW_BLOCK_SECONDS)):
            samples, odd = from_pcm(odd + read)
            yield samples

    yield Connection(rate, blocks(), is_endless=False)


@contextmanager
def _decoded(address: str, name: str) -> Iterator[Connection]:
    import av

    is_pipe = address == "pipe:0"
    options = STREAMING | {"protocol_whitelist": "pipe" if is_pipe else PROTOCOLS, "tls_verify": "1"}
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            av.open(
                address, container_options=options, timeout=None if is_pipe else TIMEOUT_SECONDS
            ) as container,
        ):
            if not container.streams.audio:
                raise InputError(f"{name}: holds no audio")
            decoder = FfmpegDecoder(container)
            # A server states the size of a file, and not that of a stream.
            is_file = address.lower().startswith("http") and 0 < (container.size or 0) < UNKNOWN_SIZE
            is_endless = not (is_pipe or is_file)
            yield Connection(decoder.rate, decoder.blocks(round(BLOCK_SECONDS * decoder.rate)), is_endless)
    except (av.FFmpegError, DamagedError) as error:
        advice = "; raw samples need --rate" if is_pipe else ""
        cause = "no answer" if isinstance(error, av.ExitError) else getattr(error, "strerror", error)
        raise InputError(f"{name}: cannot be read as audio: {cause}{advice}") from None


@contextmanager
def _microphone(device: str, rate: int | None) -> Iterator[Connection]:
    try:
        import sounddevice
    except OSError:
        raise InputError("a microphone needs PortAudio; on Debian, run apt install libportaudio2") from None

    def blocks() -> Iterator[np.ndarray]:
        while True:
            samples, has_overflowed = stream.read(round(BLOCK_SECONDS * stream.samplerate))
            if has_overflowed:
                raise InputError("the microphone's buffer overflowed")
            yield samples

    chosen = int(device) if device.isdigit() else device or None
    try:
        channels = min(2, sounddevice.query_devices(chosen, "input")["max_input_channels"])
        with sounddevice.InputStream(
            rate, device=chosen, channels=channels, dtype="float32", latency=0.5
        ) as stream:
            yield Connection(stream.samplerate, blocks(), is_endless=True)
    except (sounddevice.PortAudioError, ValueError) as error:
        names = [own["name"] for own in sounddevice.query_devices() if own["max_input_channels"]]
        raise InputError(
            f"the microphone cannot be read: {error}; inputs here: {', '.join(names) or 'none'}"
        ) from None
