"""`detect` and an inbox over very many clips, and over many runs.

The model and the audio are those that release 0.1 left as samples of its formats.
"""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
import soundfile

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
        for clip in (inputs.data.parent / "formats/1/audio").glob("*.flac"):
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
        inputs.data.parent / "formats/1/model",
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


def many_runs(inputs: Inputs) -> Iterator[Row]:
    environment = os.environ | {"PREFECT_HOME": str(inputs.out / "history")}
    with psutil.Popen([COMMAND, "up", "--port=0"], stdout=subprocess.PIPE, text=True, env=environment) as up:
        try:
            (api,) = re.findall(r"PREFECT_API_URL=(\S+)", "".join(up.stdout.readline() for _ in range(4)))
            measures = []
            for number in range(RUNS):
                _add_clips(inputs, inputs.out / "in", range(number * CLIPS_A_RUN, (number + 1) * CLIPS_A_RUN))
                seconds = seconds_of(partial(_deployed_inbox, inputs, api))
                services = [up, *up.children()]
                measures.append((seconds, sum(service.memory_info().rss for service in services) / 1e6))
        finally:
            up.terminate()
    # The first runs make the services load what they need.
    early, late = (
        list(map(statistics.median, zip(*part, strict=True)))
        for part in (measures[COMPARED_RUNS : 2 * COMPARED_RUNS], measures[-COMPARED_RUNS:])
    )
    rows = (inputs.out / "events.tsv").read_text().splitlines()[1:]
    check(len({row.split("\t")[0] for row in rows}) == RUNS * CLIPS_A_RUN, "the inbox's files")
    yield slower("a run of an inbox, among the last 20 of 200", late[0], early[0], "runs 21 to 40", 1.1)
    memory = f"{late[1]:.0f} MB", f"{early[1]:.0f} MB", f"{late[1] / early[1]:.2f}×", "≤ 1.1"
    yield Row("the services' memory then", *memory, late[1] <= 1.1 * early[1])


def _deployed_inbox(inputs: Inputs, api: str) -> None:
    from prefect.client.base import PrefectHttpxSyncClient

    places = {
        "model": inputs.data.parent / "formats/1/model",
        "audio": inputs.out / "in",
        "out": inputs.out / "events.tsv",
    }
    parameters = {name: str(path) for name, path in places.items()} | {"inbox": True, "workers": 1}
    with PrefectHttpxSyncClient(base_url=api, timeout=60) as client:
        deployment = client.get("/deployments/name/detect/default").json()["id"]
        flow_run = client.post(
            f"/deployments/{deployment}/create_flow_run", json={"parameters": parameters}
        ).json()
        while (state := flow_run["state_type"]) in ("SCHEDULED", "PENDING", "RUNNING"):
            time.sleep(0.3)
            flow_run = client.get(f"/flow_runs/{flow_run['id']}").json()
    check(state == "COMPLETED", f"a run ended as {state}")
