"""Live detection: how late and how good its events are, a day of audio, and a server under load."""

import asyncio
import json
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import click
import httpx
import numpy as np
import pandas as pd
import psutil

import seqsed
from benchmarks.corpora import COLLARS
from benchmarks.speed.timing import COMMAND, Row, run, seconds_of, served, span
from sedcore.audio.find import find_audio
from sedcore.audio.read import read_audio
from sedcore.models.streaming import LIVE_LATENCY
from seqsed.storage.registry import Registry

PIECE_SECONDS = 0.05
CLIENTS, LOAD_SECONDS = 50, 120


@click.group()
def main() -> None:
    """Each part prints rows of docs/speed.md."""


@main.command()
@click.argument("model", type=Path)
@click.argument("corpus", type=Path)
@click.option("--clips", default=60)
def delay(model: Path, corpus: Path, clips: int) -> None:
    """The first test clips of CORPUS, joined into one stream."""
    detector, truth = (
        seqsed.load(model),
        seqsed.read_labels(corpus / "test/strong.tsv").dropna(subset="event_label"),
    )
    rate, parts, reference = detector.sample_rate, list[np.ndarray](), []
    for name, path in list(find_audio(corpus / "test/audio").items())[:clips]:
        own, start = truth[truth.filename == name], sum(map(len, parts)) / rate
        reference.append(own.assign(filename="all.wav", onset=own.onset + start, offset=own.offset + start))
        parts.append(read_audio(path, sample_rate=rate))
    samples, stream, step = np.concatenate(parts), detector.stream(rate), round(PIECE_SECONDS * rate)
    started, events = time.perf_counter(), []
    for end in range(step, len(samples) + step, step):
        events += [
            own | {"delay": end / rate - own["offset"]} for own in stream.push(samples[end - step : end])
        ]
    speed, live = (
        len(samples) / rate / (time.perf_counter() - started),
        pd.DataFrame(events + stream.finish()),
    )
    late = float(live.pop("delay").quantile(0.95))
    own_f, file_f = (
        seqsed.evaluate(pd.concat(reference), found.assign(filename="all.wav"), collar=COLLARS[corpus.name])[
            "event"
        ]["micro"]["f"]
        for found in (live, detector.detect(samples, rate))
    )
    work = f"{corpus.name}: 95% of events come within"
    click.echo(
        Row(
            work,
            span(late),
            f"event F {own_f:.1%}; as a file {file_f:.1%}",
            f"{speed:.0f}× real time",
            "< 2 s",
            late < 2,
        )
    )


@main.command()
@click.argument("model", type=Path)
@click.argument("audio", type=Path)
@click.option("--command", default=COMMAND, help="Such as the small runtime's.")
@click.option("--hours", default=24)
@click.option("--latency", default=LIVE_LATENCY)
def day(model: Path, audio: Path, command: str, hours: int, latency: float) -> None:
    """The same hour of AUDIO again and again through standard input, at 16 kHz."""
    clips = (read_audio(path, sample_rate=16_000) for path in cycle(find_audio(audio).values()))
    parts = [next(clips)]
    while sum(map(len, parts)) < 3600 * 16_000:
        parts.append(next(clips))
    hour, megabytes = (32_767 * np.concatenate(parts)[: 3600 * 16_000]).astype("<i2").tobytes(), []
    with psutil.Popen(
        [command, "listen", model, "-", "--rate=16000", f"--latency={latency}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:

        def feed() -> None:
            for _ in range(hours):
                process.stdin.write(hour)
                megabytes.append(process.memory_info().rss / 1e6)
            process.stdin.close()

        threading.Thread(target=feed).start()
        onsets = np.array([json.loads(line)["onset"] for line in process.stdout])
    first, last = (np.sort(onsets[onsets // 3600 == index] % 3600) for index in (0, hours - 1))
    moved = np.median([min(first - onset, key=abs) for onset in last])
    memory = f"{megabytes[0]:.0f} MB after the first hour, {megabytes[-1]:.0f} after the last"
    is_met = abs(moved) < 0.05 and megabytes[-1] < 1.1 * megabytes[0]
    click.echo(
        Row(
            f"{hours} hours through `listen`",
            memory,
            "",
            f"onsets move by {1000 * moved:.0f} ms",
            "flat",
            is_met,
        )
    )


@main.command()
@click.argument("registry", type=Path)
@click.argument("audio", type=Path)
def load(registry: Path, audio: Path) -> None:
    """Many clients send the clips of AUDIO. Halfway, another version of REGISTRY is promoted for good."""
    paths, index = list(find_audio(audio).values()), Registry(registry).read()
    other = next(entry.version for entry in index.versions if entry.version != index.champion)
    batch = len(paths) / seconds_of(lambda: run(COMMAND, "detect", registry, audio, "--out=-"))
    with served(COMMAND, "serve", registry) as (address, _):
        threading.Timer(LOAD_SECONDS / 2, Registry(registry).promote, [other]).start()
        answers = asyncio.run(_clients(address, cycle(path.read_bytes() for path in paths)))
    own = sum(count for (status, _), count in answers.items() if status == 200) / LOAD_SECONDS
    failed = answers.total() - sum(count for (status, _), count in answers.items() if status in (200, 503))
    versions = len({version for _, version in answers})
    work = f"`serve`, {CLIENTS} clients: {failed} of {answers.total():,} failed, over {versions} versions"
    click.echo(
        Row(
            work,
            f"{own:.0f} clips a second",
            f"`detect`: {batch:.0f}",
            f"{own / batch:.2f}×",
            "≥ 0.7×",
            own >= 0.7 * batch and not failed,
        )
    )


async def _clients(address: str, bodies: Iterator[bytes]) -> Counter[tuple[int, str]]:
    """On bare sockets, since an HTTP library would take much of the server's cores."""
    answers, deadline, url = Counter[tuple[int, str]](), time.monotonic() + LOAD_SECONDS, httpx.URL(address)

    async def client() -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        while time.monotonic() < deadline:
            body = next(bodies)
            writer.write(
                b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
                % (len(body), body)
            )
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            await reader.readexactly(int(headers["content-length"]))
            answers[int(status.split()[1]), headers.get("x-model-version", "")] += 1
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return answers


if __name__ == "__main__":
    main()
