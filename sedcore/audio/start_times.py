"""When a recording began, by its recorder's clock, from its name or else its metadata."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sedcore.audio.containers import wav_chunks

DATE = r"(?P<year>(?:19|20)\d\d)-?(?P<month>\d\d)-?(?P<day>\d\d)"
TIME = r"(?P<hour>\d\d)[-:.]?(?P<minute>\d\d)[-:.]?(?P<second>\d\d)"
# AudioMoth's 20240512_053000, Song Meter's POND_20240512_053000 and POND_0+1_20240512$053000, and ISO 8601.
IN_NAME = re.compile(rf"(?<!\d){DATE}[-_$T ]?{TIME}(?!\d)")
# Early AudioMoth firmware names a file by its Unix time, in hexadecimal.
HEXADECIMAL_NAME = re.compile(r"[56][0-9A-F]{7}\.WAV")
# By WAV chunk: AudioMoth's comment, GUANO, and field 5 of Wildlife Acoustics' own format.
IN_CHUNK = {
    b"LIST": re.compile(rf"Recorded at {TIME} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})"),
    b"guan": re.compile(rf"^Timestamp: *{DATE}[T ]{TIME}", re.MULTILINE),
    b"wamd": re.compile(rf"\x05\x00.\x00{{3}}{DATE} {TIME}", re.DOTALL),
}
MOST_CHUNK_BYTES = 2**20


def start_time(path: Path) -> datetime | None:
    """The name comes first, since a tool that cuts a file may leave each part the metadata of the whole."""
    if named := _parsed(IN_NAME.search(path.name)):
        return named
    with path.open("rb") as file:
        for name, length in wav_chunks(file) if file.read(4) == b"RIFF" else ():
            text = file.read(min(length, MOST_CHUNK_BYTES)).decode("latin-1") if name in IN_CHUNK else ""
            if text and (stated := _parsed(IN_CHUNK[name].search(text))):
                return stated
    if HEXADECIMAL_NAME.fullmatch(path.name) and not path.stem.isdigit():
        return datetime.fromtimestamp(int(path.stem, 16), UTC).replace(tzinfo=None)
    return None


def _parsed(found: re.Match[str] | None) -> datetime | None:
    with suppress(ValueError):
        return found and datetime.fromisoformat(
            "{year}-{month}-{day} {hour}:{minute}:{second}".format_map(found.groupdict())
        )
    return None
