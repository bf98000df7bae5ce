"""`detect` and an inbox over very many clips, and over many runs.

The model and the audio are those that release 0.1 left as samples of its formats.
"""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
import soundfile

from benchmarks.speed.deployed import deployed_run, services
from benchmarks.speed.timing import (
    COMMAND,
    Inputs,
    Row,
    check,
    peak_megabytes,
    run,
    seconds_of,
    slower,
    timed,
)

CLIPS, ADDED, CLIP_SECONDS = 100_000, 100, 2
RUNS, CLIPS_A_RUN, COMPARED_RUNS = 200, 10, 20


def _add_clips(inputs: Inputs, folder: Path, numbers: range) -> None:
    """Links to a few short files, so old that an inbox does not wait for them."""
    if not (sources := inputs.out / "short").exists():
        sources.mkdir()
        for clip in (inputs.samples / "audio").glob("*.flac"):
            for number, samples in enumerate(
                soundfile.blocks(clip, CLIP_SECONDS * soundfile.info(clip).samplerate)
            ):
                soundfile.write(
                    short := sources / f"{clip.stem}-{number}.wav", samples, soundfile.info(clip).samplerate
                )
                os.utime(short, (time.time() - 60,) * 2)
    files = sorted(sources.iterdir())
    folder.mkdir(exist_ok=True)
    for number in numbers:
        (folder / f"{number:06}.wav").hardlink_to(files[number % len(files)])


def _detect(inputs: Inputs, folder: Path, out: str, *options: str) -> list[object]:
    return [
        COMMAND,
        "detect",
        inputs.samples / "model",
        folder,
        "--out",
        inputs.out / out,
        *options,
    ]


def many_clips(inputs: Inputs) -> Iterator[Row]:
    few, tenth, whole = folders = [inputs.out / name for name in ("few", "tenth", "whole")]
    for folder, count in zip(folders, (ADDED, CLIPS // 10, CLIPS), strict=True):
        _add_clips(inputs, folder, range(count))
    for work, kind, options in (("`detect`", "plain", []), ("an inbox", "inbox", ["--inbox"])):
        commands = (
            _detect(inputs, folder, f"{folder.name}-{kind}.tsv", *options) for folder in (tenth, whole)
        )
        (small, short), (large, long) = (timed(partial(peak_megabytes, command)) for command in commands)
        yield slower(f"{work} over 100,000 clips", long, 10 * short, "ten times 10,000", 1.25)
        memory = f"{large['']:.0f} MB", f"10,000 clips: {small['']:.0f} MB", "", "< 1 GB"
        yield Row("its largest process", *memory, large[""] < 1000)
    plain, inbox = ((inputs.out / f"whole-{kind}.tsv").read_bytes() for kind in ("plain", "inbox"))
    check(plain == inbox, "an inbox's rows")
    _add_clips(inputs, whole, range(CLIPS, CLIPS + ADDED))
    added, alone = (
        seconds_of(partial(run, *_detect(inputs, f, f"{f.name}-inbox.tsv", "--inbox"))) for f in (whole, few)
    )
    check((inputs.out / "whole-inbox.tsv").read_bytes().startswith(inbox), "the rows of earlier runs")
    yield slower("100 more clips in that inbox", added, alone, "in a new one", 1.5)


class _DeployedInbox(NamedTuple):
    inputs: Inputs
    folder: Path
    api: str
    up: psutil.Process

    def run(self, number: int) -> tuple[float, float]:
        """Add clips and detect in them. Gives the run's seconds, and then the services' megabytes."""
        audio = self.folder / "in"
        _add_clips(self.inputs, audio, range(number * CLIPS_A_RUN, (number + 1) * CLIPS_A_RUN))
        model, out = self.inputs.samples / "model", self.folder / "events.tsv"
        seconds = seconds_of(
            partial(
                deployed_run, self.api, "detect", model=model, audio=audio, out=out, inbox=True, workers=1
            )
        )
        megabytes = sum(service.memory_info().rss for service in [self.up, *self.up.children()]) / 1e6
        print(f"{self.folder.name} run {number + 1}: {seconds:.1f} s, {megabytes:.0f} MB", file=sys.stderr)
        return seconds, megabytes


@contextmanager
def _deployed_inbox(inputs: Inputs, name: str) -> Iterator[_DeployedInbox]:
    with services(inputs.out / name / "history") as (api, up):
        yield _DeployedInbox(inputs, inputs.out / name, api, up)


def many_runs(inputs: Inputs) -> Iterator[Row]:
    """The last runs take turns with a new installation's, since a machine's speed drifts in an hour."""
    with _deployed_inbox(inputs, "old") as old:
        earlier = [old.run(number) for number in range(RUNS - COMPARED_RUNS)]
        with _deployed_inbox(inputs, "new") as new:
            pairs = [(old.run(len(earlier) + number), new.run(number)) for number in range(COMPARED_RUNS)]
    # The first runs make the services load what they need.
    (_, early_memory), (late, late_memory), (fresh, _) = (
        map(statistics.median, zip(*part, strict=True))
        for part in (earlier[COMPARED_RUNS : 2 * COMPARED_RUNS], *zip(*pairs, strict=True))
    )
    rows = (old.folder / "events.tsv").read_text().splitlines()[1:]
    check(len({row.split("\t")[0] for row in rows}) == RUNS * CLIPS_A_RUN, "the inbox's files")
    yield slower("a run of an inbox, among the last 20 of 200", late, fresh, "a new installation's", 1.1)
    memory = f"{late_memory:.0f} MB", f"runs 21 to 40: {early_memory:.0f} MB"
    growth = late_memory / early_memory
    yield Row("the services' memory then", *memory, f"{growth:.2f}×", "≤ 1.1", growth <= 1.1)
