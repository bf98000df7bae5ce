"""Long recordings made from a corpus's clips."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable
from sedcore.labels.write import write_labels


def join(split: Path, out: Path, *, seconds: float = np.inf, lead_seconds: float = 0) -> Path:
    """Write the clips of `split` end to end into files of about `seconds`, laid out as a split.

    Each file starts with `lead_seconds` of what comes before the first event, looped.
    """
    (out / "audio").mkdir(parents=True, exist_ok=True)
    table: LabelTable = {}
    for index, clips in enumerate(_groups(split, seconds)):
        (first, labels, rate), events = clips[0], list[Event]()
        quiet = first[: max(1, round(rate * min((event.onset for event in labels.events), default=1)))]
        pieces = [np.resize(quiet, round(lead_seconds * rate))]
        start = len(pieces[0]) / rate
        for samples, labels, _ in clips:
            events += [Event(start + e.onset, start + e.offset, e.label) for e in labels.events]
            pieces.append(samples)
            start += len(samples) / rate
        soundfile.write(out / f"audio/{index}.wav", np.concatenate(pieces), rate)
        table[f"{index}.wav"] = ClipLabels.timed(events)
    write_labels(out / "strong.tsv", table)
    write_labels(out / "sequence.tsv", table, LabelKind.SEQUENCE)
    return out


def _groups(split: Path, seconds: float) -> Iterator[Sequence[tuple[np.ndarray, ClipLabels, int]]]:
    group, length = [], 0.0
    for name, labels in read_labels(split / "strong.tsv").items():
        samples, rate = soundfile.read(split / "audio" / name, dtype="float32")
        group.append((samples, labels, rate))
        if (length := length + len(samples) / rate) >= seconds:
            yield group
            group, length = [], 0.0
    if group:
        yield group
