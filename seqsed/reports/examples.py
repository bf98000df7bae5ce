"""Events as small pictures that open in the viewer, for pages that hold their own audio."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from sedcore.audio.read import read_audio
from sedcore.base.errors import collected
from sedcore.labels.table import Event
from seqsed.reports.html import data_uri, playable
from seqsed.reports.spectrogram import spectrogram_jpeg

LONGEST_SECONDS = 4.0
# On each side of an event: so many times its length, within these limits in seconds.
CONTEXT_SHARE, CONTEXT_SECONDS = 2, (0.1, 0.4)
WIDTH, HEIGHT = 400, 128
# Audio of a higher rate than this is slowed down so many times, as in viewer.js.
ULTRASONIC_RATE, TIME_EXPANSION = 96_000, 10


def clock_time(seconds: float) -> str:
    return f"{timedelta(seconds=int(seconds))}.{int(seconds % 1 * 10)}"


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of them, evenly from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[index] for index in places.round().astype(int)]


def examples_of(events: Sequence[tuple[str, Path, Event]], sample_rate: int) -> list[dict[str, Any]]:
    """For `examples.html`, from each event with its recording's name and file. A file may be gone."""
    examples, slowdown = [], TIME_EXPANSION if sample_rate > ULTRASONIC_RATE else 1
    for name, path, event in events:
        context = float(np.clip(CONTEXT_SHARE * (event.offset - event.onset), *CONTEXT_SECONDS))
        start = max(0.0, event.onset - context)
        length = min(LONGEST_SECONDS / slowdown**0.5, event.offset + context - start)
        with collected([]):
            samples = read_audio(path, sample_rate=sample_rate, start=start, max_seconds=length)
            end = start + len(samples) / sample_rate
            examples.append(
                {
                    "name": name,
                    "event": event,
                    "time": clock_time(event.onset),
                    "span": [min(1, (time - start) / (end - start)) for time in event[:2]],
                    "facts": {
                        "start": start,
                        "end": end,
                        "topHz": sample_rate / 2,
                        "slowdown": slowdown,
                        "event": event[:3],
                    },
                    "picture": data_uri("image/jpeg", spectrogram_jpeg(samples, WIDTH, HEIGHT)),
                    "sound": playable(samples, sample_rate / slowdown),
                }
            )
    return examples
