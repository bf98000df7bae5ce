"""libsndfile and FFmpeg behind one interface. Both come inside their wheels."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soundfile

from sedcore.audio.find import FFMPEG_SUFFIXES
from sedcore.errors import InputError

BLOCK_VALUES = 2**20
# A program that writes to a pipe cannot go back, and leaves a size of at least this in the header.
UNKNOWN_SIZE = 0x7FFF0000
SHORT_CHUNK = re.compile(r"(?:data|SSND|Riff size|riff) *: (\d+) \(should be (\d+)\)")
UNENDED_OGG = re.compile(r"end-of-stream", re.IGNORECASE)
PADDING_SECONDS = 0.25


class TruncatedError(Exception):
    pass


class Decoder(Protocol):
    rate: int
    may_hold_nan: bool

    def seconds(self) -> float:
        """The length, checked against the file's end without decoding all of it."""

    def seek(self, seconds: float) -> None: ...

    def blocks(self) -> Iterator[np.ndarray]:
        """float32 samples, shape (samples, channels)."""


class _Sndfile:
    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file, self.rate = file, file.samplerate
        self.may_hold_nan = file.subtype in ("FLOAT", "DOUBLE")
        # libsndfile opens a cut file without complaint, and says so only in its log.
        log = file.extra_info
        sizes = [(int(declared), int(present)) for declared, present in SHORT_CHUNK.findall(log)]
        is_cut = any(
            present + 1 < declared and (declared < UNKNOWN_SIZE or file.format == "RF64")
            for declared, present in sizes
        )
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
        self._file.seek(min(round(seconds * self.rate), self._file.frames))

    def blocks(self) -> Iterator[np.ndarray]:
        left = self._file.frames - self._file.tell()
        # numpy turns 16-bit samples into floats several times faster than libsndfile does.
        dtype = "int16" if self._file.subtype == "PCM_16" else "float32"
        while left:
            block = self._file.read(BLOCK_VALUES // self._file.channels, dtype, always_2d=True)
            if not len(block):
                raise TruncatedError
            left -= len(block)
            yield block * np.float32(2**-15) if dtype == "int16" else block


class _Ffmpeg:
    may_hold_nan = False

    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, container.streams.audio[0]
        self.rate, self._wanted = self._stream.rate, 0.0
        self._start = float((self._stream.start_time or 0) * self._stream.time_base)
        # An MP3 without a header has no start time, and its length is a guess from the bit rate.
        is_declared = self._start or "m4a" in container.format.name
        self._declared = float((self._stream.duration or 0) * self._stream.time_base) if is_declared else 0

    def _check_end(self, seconds: float) -> None:
        if seconds < self._declared - PADDING_SECONDS:
            raise TruncatedError

    def seconds(self) -> float:
        ticks = sum(packet.duration or 0 for packet in self._container.demux(self._stream) if packet.size)
        self._check_end(seconds := float(ticks * self._stream.time_base))
        return min(seconds, self._declared or seconds)

    def seek(self, seconds: float) -> None:
        self._wanted = seconds
        if seconds > PADDING_SECONDS:
            # A frame needs the ones before it to decode well.
            self._container.seek(round(1e6 * (self._start + seconds - PADDING_SECONDS)))

    def blocks(self) -> Iterator[np.ndarray]:
        import av

        to_float, reached = av.AudioResampler("fltp", rate=self.rate), None
        held: list[np.ndarray] = []
        for packet in self._container.demux(self._stream):
            for frame in self._decoded(packet):
                if reached is None:
                    reached = frame.time - self._start if self._wanted > PADDING_SECONDS else 0.0
                for converted in to_float.resample(frame):
                    early = max(0, round((self._wanted - reached) * self.rate))
                    held.append(converted.to_ndarray()[:, early:])
                    reached += converted.samples / self.rate
            if len(held) >= 256:
                yield np.concatenate(held, axis=1).T
                held = []
        self._check_end(reached or 0)
        if held:
            yield np.concatenate(held, axis=1).T

    @staticmethod
    def _decoded(packet: Any) -> list[Any]:
        import av

        try:
            return list(packet.decode())
        except av.InvalidDataError:
            # Tags after an MP3's last frame, and frames just after a seek, do not decode.
            return []


@contextmanager
def _opened_by_ffmpeg(path: Path) -> Iterator[Decoder]:
    import av

    try:
        # Only these containers, so that a playlist under an audio name cannot make FFmpeg open other files.
        options = {"format_whitelist": "mp3,mov,aac,wav,ogg,flac", "protocol_whitelist": "file"}
        with av.open(f"file:{path}", container_options=options) as container:
            if not container.streams.audio or not container.streams.audio[0].rate:
                raise InputError(f"{path}: holds no audio samples")
            yield _Ffmpeg(container)
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio: {error.strerror}") from None


@contextmanager
def opened(path: Path) -> Iterator[Decoder]:
    try:
        if path.suffix.lower() in FFMPEG_SUFFIXES:
            with _opened_by_ffmpeg(path) as decoder:
                yield decoder
        else:
            with path.open("rb") as raw, soundfile.SoundFile(os.dup(raw.fileno())) as file:
                yield _Sndfile(file)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: cannot be read as audio: {error.error_string.rstrip('.')}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: cannot be read as audio: {error.strerror}") from None
    except TruncatedError:
        raise InputError(f"{path}: is truncated: it ends before its header says it should") from None
