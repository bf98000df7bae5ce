"""libsndfile and FFmpeg behind one interface. Both come inside their wheels."""

import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
import soundfile

from sedcore.audio.containers import DamagedError, TruncatedError, ogg_links, wav_runs_on
from sedcore.base.errors import InputError, library_errors
from sedcore.base.objects.path import ObjectPath
from sedcore.base.suffixes import FFMPEG_SUFFIXES, UNREAD_SUFFIXES

BLOCK_VALUES = 2**20
# A program that writes to a pipe cannot go back, and leaves a size of at least this in the header.
UNKNOWN_SIZE = 0x7FFF0000
SHORT_CHUNK = re.compile(r"(?:data|SSND|Riff size|riff) *: (\d+) \(should be (\d+)\)")
UNENDED_OGG = re.compile(r"end-of-stream", re.IGNORECASE)
# libsndfile's count of frames where a FLAC's header has none is the largest integer.
UNKNOWN_FRAMES = 2**62
PADDING_SECONDS = 0.25
SAMPLE_RATES = (100, 10_000_000)


def check_rate(rate: float, source: object) -> None:
    if not SAMPLE_RATES[0] <= rate <= SAMPLE_RATES[1]:
        raise InputError(f"{source}: has a sample rate of {rate:g} Hz, which no audio has")


class Decoder(Protocol):
    rate: int
    may_hold_nan: bool

    def seconds(self) -> float:
        """The length, checked against the file's end without decoding all of it."""

    def seek(self, seconds: float) -> None: ...

    def blocks(self, size: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
        """float32 samples, shape (samples, channels), about `size` values at a time."""


class _Sndfile:
    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file, self.rate, self._position = file, file.samplerate, 0
        self.may_hold_nan = file.subtype in ("FLOAT", "DOUBLE")
        # libsndfile opens a cut file without complaint, and says so only in its log.
        log = file.extra_info
        sizes = [(int(declared), int(present)) for declared, present in SHORT_CHUNK.findall(log)]
        known = [pair for pair in sizes if pair[0] < UNKNOWN_SIZE or file.format == "RF64"]
        is_cut = any(present + 1 < declared for declared, present in known)
        if is_cut or UNENDED_OGG.search(log):
            raise TruncatedError

    def seconds(self) -> float:
        if self._file.format == "FLAC" and self._file.frames:
            try:
                self._file.seek(-1, os.SEEK_END)
            except soundfile.LibsndfileError:
                raise TruncatedError from None
            self._file.seek(0)
        return float(self._file.frames / self.rate)

    def seek(self, seconds: float) -> None:
        self._position = min(round(seconds * self.rate), self._file.frames)
        if self._file.seekable():
            self._file.seek(self._position)
        else:
            for done in range(0, self._position, BLOCK_VALUES):
                self._file.read(min(BLOCK_VALUES, self._position - done), "int16")

    def blocks(self, size: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
        left = self._file.frames - self._position
        # numpy turns 16-bit samples into floats several times faster than libsndfile does.
        dtype = "int16" if self._file.subtype == "PCM_16" else "float32"
        while left:
            block = self._file.read(max(1, size // self._file.channels), dtype, always_2d=True)
            if not len(block):
                raise TruncatedError
            left -= len(block)
            yield block * np.float32(2**-15) if dtype == "int16" else block


class _Chain:
    """The links of a chained Ogg, one after another."""

    may_hold_nan = False

    def __init__(self, file: BinaryIO, links: Sequence[tuple[int, int]]) -> None:
        self._file, self._links, self._wanted = file, links, 0.0
        rates, self._lengths = zip(*((link.rate, link.seconds()) for link in self._decoders()), strict=True)
        if len(set(rates)) > 1:
            raise DamagedError("changes its sample rate part way; convert it to one rate")
        self.rate = rates[0]

    def _decoders(self) -> Iterator[_Sndfile]:
        for start, end in self._links:
            self._file.seek(start)
            with soundfile.SoundFile(io.BytesIO(self._file.read(end - start))) as link:
                yield _Sndfile(link)

    def seconds(self) -> float:
        return float(sum(self._lengths))

    def seek(self, seconds: float) -> None:
        self._wanted = seconds

    def blocks(self, size: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
        early = self._wanted
        for link, length in zip(self._decoders(), self._lengths, strict=True):
            if early < length:
                link.seek(max(0.0, early))
                yield from link.blocks(size)
            early -= length


class FfmpegDecoder:
    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, container.streams.audio[0]
        self.rate, self._wanted = self._stream.codec_context.sample_rate, 0.0
        self.may_hold_nan = self._stream.codec_context.name.startswith("pcm_f")
        self._start = float((self._stream.start_time or 0) * self._stream.time_base)
        # An MP3 without a header has no start time. Its length, like that of joined ones, is a guess.
        is_guess = "bitrate" in str(container.duration_estimation_method).lower()
        is_declared = (self._start or "m4a" in container.format.name) and not is_guess
        self._declared = float((self._stream.duration or 0) * self._stream.time_base) if is_declared else 0

    def _check_end(self, seconds: float) -> None:
        if seconds < self._declared - PADDING_SECONDS:
            raise TruncatedError

    def seconds(self) -> float:
        ticks = sum(packet.duration or 0 for packet in self._container.demux(self._stream) if packet.size)
        self._check_end(seconds := float(ticks * self._stream.time_base))
        self._container.seek(0)
        # The header of two MP3s that were joined gives only the first one's length.
        return self._declared if 0 < self._declared < seconds < self._declared + PADDING_SECONDS else seconds

    def seek(self, seconds: float) -> None:
        has_moved, self._wanted = self._wanted > 0, seconds
        if seconds > PADDING_SECONDS:
            # A frame needs the ones before it to decode well.
            self._container.seek(round(1e6 * (self._start + seconds - PADDING_SECONDS)))
        elif has_moved:
            self._container.seek(0)

    def blocks(self, size: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
        import av

        converters, reached = dict[tuple[str, str, int], Any](), None
        held: list[np.ndarray] = []
        for frame in self._frames():
            if reached is None:
                reached = frame.time - self._start if self._wanted > PADDING_SECONDS else 0.0
            # Files that were joined may differ in their channels and rates.
            if (form := (frame.format.name, frame.layout.name, frame.rate)) not in converters:
                converters[form] = av.AudioResampler("fltp", rate=self.rate)
            for converted in converters[form].resample(frame):
                samples = converted.to_ndarray()[:, max(0, round((self._wanted - reached) * self.rate)) :]
                reached += converted.samples / self.rate
                if held and len(held[-1]) != len(samples):
                    yield np.concatenate(held, axis=1).T
                    held = []
                held.append(samples)
                if len(held) * samples.size >= size:
                    yield np.concatenate(held, axis=1).T
                    held = []
        self._check_end(reached or 0)
        if held:
            yield np.concatenate(held, axis=1).T

    def _frames(self) -> Iterator[Any]:
        """With silence for each frame that is lost between two others, so that later times stay true."""
        import av

        lost: list[int] = []
        good_size = 0
        for packet in self._container.demux(self._stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                # Tags do not decode, and nor do frames just after a seek.
                is_tag = b"ID3" in (content := bytes(packet)) or b"TAG" in content
                lost += [packet.size] if good_size and not is_tag else []
                continue
            if frames and lost:
                if max(lost) > 2 * max(good_size, packet.size):
                    raise DamagedError("is damaged part way, so the times after that are unknown")
                like = frames[0]
                silence = av.AudioFrame(like.format.name, like.layout.name, like.samples * len(lost))
                for plane in silence.planes:
                    plane.update(bytes(plane.buffer_size))
                silence.rate, lost = frames[0].rate, []
                yield silence
            good_size = max(good_size, packet.size) if frames else good_size
            yield from frames


def _ffmpeg(path: Path, stack: ExitStack, **options: str) -> Decoder:
    import av

    # Only these containers, so that a playlist under an audio name cannot make FFmpeg open other files.
    options |= {"format_whitelist": "mp3,mov,aac,wav,ogg,flac", "protocol_whitelist": "file"}
    source = stack.enter_context(path.open("rb")) if isinstance(path, ObjectPath) else f"file:{path}"
    container = stack.enter_context(av.open(source, container_options=options))
    if not container.streams.audio or not container.streams.audio[0].codec_context.sample_rate:
        raise InputError(f"{path}: holds no audio samples")
    return FfmpegDecoder(container)


# Pages and labelling open one long file many times.
@lru_cache(64)
def _links(path: Path, _size: int, _changed: int) -> list[tuple[int, int]]:
    with path.open("rb") as file:
        return ogg_links(file)


def _decoder(path: Path, stack: ExitStack) -> Decoder:
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise InputError(f"{path}: seqsed does not read {path.suffix} files; convert it to WAV or FLAC")
    if not stat.S_ISREG((status := path.stat()).st_mode):
        raise InputError(f"{path}: cannot be read as audio: it is not a regular file")
    if path.suffix.lower() in FFMPEG_SUFFIXES:
        return _ffmpeg(path, stack)
    raw = stack.enter_context(path.open("rb", buffering=0))
    mark = raw.read(4)
    if mark == b"RIFF" and wav_runs_on(raw):
        return _ffmpeg(path, stack, ignore_length="1")
    if mark == b"OggS" and len(links := _links(path, status.st_size, status.st_ctime_ns)) > 1:
        return _Chain(raw, links)
    raw.seek(0)
    file = stack.enter_context(
        soundfile.SoundFile(raw if isinstance(path, ObjectPath) else os.dup(raw.fileno()))
    )
    # libsndfile stops early in an MP3, under whatever name, and cannot read a FLAC of unknown length.
    if file.format == "MP3" or (file.format == "FLAC" and not 0 < file.frames < UNKNOWN_FRAMES):
        return _ffmpeg(path, stack)
    return _Sndfile(file)


@contextmanager
def opened(path: Path) -> Iterator[Decoder]:
    """Whatever goes wrong in decoding is an `InputError` that names the file."""
    with library_errors(path, "audio"), ExitStack() as stack:
        try:
            decoder = _decoder(path, stack)
            check_rate(decoder.rate, path)
            yield decoder
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: cannot be read as audio: {error.error_string.rstrip('.')}") from None
        except DamagedError as error:
            raise InputError(f"{path}: {error}") from None
