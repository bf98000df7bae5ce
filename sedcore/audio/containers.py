"""What decoders pass over in silence: audio behind a file's declared end, and an Ogg's links and holes."""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

# Tags and padding after the audio, which are in no chunk, take less than this.
TRAILER_BYTES = 512
TAG_MARKS = (b"ID3", b"id3 ", b"APET", b"LIST", b"guan", b"wamd", b"iXML")
MOST_CHUNKS = 1000
OGG_HEADER = struct.Struct("<4sBBqIIIB")
FIRST_PAGE, LAST_PAGE = 2, 4
# Ogg's checksum is zlib's with the order of bits reversed.
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class DamagedError(Exception):
    """Its text completes "the file ..."."""


class TruncatedError(DamagedError):
    def __init__(self) -> None:
        super().__init__("is truncated: it ends before its header says it should")


def wav_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's name and length, with the file at the start of its content."""
    place = 12
    for _ in range(MOST_CHUNKS):
        file.seek(place)
        if len(header := file.read(8)) < 8:
            return
        name, length = struct.unpack("<4sI", header)
        yield name, length
        place += 8 + length + length % 2


def wav_runs_on(file: BinaryIO) -> bool:
    """Whether audio follows the length in a WAV's header, as when the recorder lost power."""
    size = file.seek(0, os.SEEK_END)
    for name, length in wav_chunks(file):
        if name == b"data":
            end = file.tell() + length
            has_more = end < size - (TRAILER_BYTES if length else 0)
            return has_more and not any(_is_chunk(file, at, size) for at in {end, end + length % 2})
    return False


def _is_chunk(file: BinaryIO, place: int, size: int) -> bool:
    file.seek(place)
    name, length = struct.unpack("<4sI", file.read(8).ljust(8))
    if name == b"RIFF":
        raise DamagedError("holds several WAV files end to end; join them with an audio editor")
    is_named = name.isascii() and name.decode().isprintable()
    return name.startswith(TAG_MARKS) or (is_named and place + length <= size)


def ogg_links(file: BinaryIO) -> list[tuple[int, int]]:
    """The byte range of each stream in an Ogg file, which may be a chain of them. No page may be lost."""
    file.seek(place := 0)
    starts, next_pages, has_ended = list[int](), dict[int, int](), False
    while len(header := file.read(OGG_HEADER.size)) == OGG_HEADER.size:
        mark, _, flags, _, stream, page, checksum, count = OGG_HEADER.unpack(header)
        if mark != b"OggS" and has_ended and b"OggS" not in header + file.read(2**17):
            break
        sizes = file.read(count)
        if len(body := file.read(sum(sizes))) < sum(sizes) and mark == b"OggS":
            raise TruncatedError
        if flags & FIRST_PAGE and (
            has_ended or not starts or page < next_pages.get(stream, 0) or max(next_pages.values()) > 1
        ):
            starts, next_pages = [*starts, place], {}
        # A recording of a live stream joins it after its three headers, so its page numbers jump once.
        is_in_order = page == next_pages.get(stream, page) or next_pages[stream] <= 3
        unsigned = header[:22] + bytes(4) + header[26:] + sizes + body
        if mark != b"OggS" or not is_in_order or checksum != _ogg_checksum(unsigned):
            raise DamagedError(f"is damaged at byte {place}, so the times after it are unknown")
        next_pages[stream], has_ended, place = page + 1, bool(flags & LAST_PAGE), file.tell()
    return list(zip(starts, [*starts[1:], place], strict=False))


def _ogg_checksum(page: bytes) -> int:
    mirrored = zlib.crc32(page.translate(REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(REVERSED_BITS))
