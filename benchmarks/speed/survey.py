"""Every command that uses a model or its events, through each interface, beside only reading the audio."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

from benchmarks.speed.deployed import deployed_run, services
from benchmarks.speed.odd_inputs import Case, cases
from benchmarks.speed.timing import COMMAND, Inputs, Row, check, run, seconds_of, served, span
from sedcore.labels.read import read_labels

READING = """import pathlib, sys, soundfile
for path in pathlib.Path(sys.argv[1]).iterdir():
    soundfile.read(path, dtype="float32")"""
HTTP_CLIENTS, HTTP_FILES = 8, 2000


def _command(*arguments: object) -> None:
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)
    # A tiny file may hold digital silence, which is listed.
    check(done.returncode in (0, 3), done.stderr)


def _api(call: str, *paths: Path) -> None:
    run(sys.executable, "-c", f"import seqsed; {call.format(*(repr(str(path)) for path in paths))}")


def _posted(address: str, files: list[Path]) -> None:
    def post(path: Path) -> None:
        client.post("/detect", content=path.read_bytes()).raise_for_status()

    with httpx.Client(base_url=address, timeout=600) as client, ThreadPoolExecutor(HTTP_CLIENTS) as clients:
        list(clients.map(post, files))


def _works(case: Case, out: Path, api: str) -> dict[str, Callable[[], None]]:
    _, model, audio = case
    found, order, first = out / "found.tsv", out / "order.tsv", min(audio.iterdir())
    return {
        "`detect`": partial(_command, "detect", model, audio, "--out", found),
        "`detect`, API": partial(
            _api, "seqsed.write_labels(seqsed.load({}).detect({}), {})", model, audio, out / "api.tsv"
        ),
        "`detect`, deployment": partial(
            deployed_run, api, "detect", model=model, audio=audio, out=out / "deployed.tsv"
        ),
        "`listen`, one file": partial(_command, "listen", model, first),
        "`convert`": partial(_command, "convert", found, "--kind=sequence", "--out", order),
        "`convert`, API": partial(
            _api, "seqsed.write_labels(seqsed.read_labels({}), {})", found, out / "api.csv"
        ),
        "`align`": partial(_command, "align", model, audio, "--labels", order, "--out", out / "aligned.tsv"),
        "`align`, API": partial(_api, "seqsed.load({}).align({}, {})", model, audio, order),
        "`evaluate`": partial(_command, "evaluate", found, out / "aligned.tsv"),
        "`evaluate`, API": partial(_api, "seqsed.evaluate({}, {})", found, out / "aligned.tsv"),
        "`check`": partial(_command, "check", audio, "--labels", found),
        "`summarise`": partial(
            _command, "summarise", found, "--audio", audio, "--by=site", "--out", out / "counts.csv"
        ),
        "`summarise`, API": partial(_api, "seqsed.summarise({}, {}, by=['site'])", found, audio),
        "`clips`": partial(_command, "clips", found, "--audio", audio, "--out", out / "clips"),
    }


def survey(inputs: Inputs) -> Iterator[Row]:
    with services(inputs.out / "history") as (api, _):
        for case in cases(inputs):
            (out := inputs.out / f"{case.audio.name}-results").mkdir()
            reading = seconds_of(partial(run, sys.executable, "-c", READING, case.audio))
            beside = f"reading: {span(reading)}"
            for name, work in _works(case, out, api).items():
                yield Row(f"{name}: {case.name}", span(seconds_of(work)), beside, "")
            found, *others = (read_labels(out / f"{name}.tsv") for name in ("found", "api", "deployed"))
            labels = [{name: own.labels for name, own in table.items()} for table in (found, *others)]
            check(labels[0] == labels[1] == labels[2], f"the interfaces' events on {case.name}")
            with served(COMMAND, "serve", case.model) as (address, _):
                files = sorted(case.audio.iterdir())[:HTTP_FILES]
                seconds = seconds_of(partial(_posted, address, files))
            yield Row(f"`detect`, HTTP, {len(files):,} files: {case.name}", span(seconds), beside, "")
