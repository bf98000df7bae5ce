"""A row of the table, and the ways of timing that rows share."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = str(Path(sys.executable).with_name("seqsed"))


@dataclass(frozen=True)
class Inputs:
    """`models` holds what `benchmarks.quality` trained on mix41, and keeps what these parts train."""

    corpora: Path
    data: Path
    models: Path
    out: Path

    @property
    def mix41(self) -> Path:
        return self.corpora / "mix41"

    def corpus(self, name: str) -> Path:
        return next(folder / name for folder in (self.data, self.corpora) if (folder / name).is_dir())

    @property
    def model(self) -> Path:
        return self.models / "mix41-sequence"

    @property
    def samples(self) -> Path:
        """What release 0.1 left as samples of its formats: a full-size model, and four clips."""
        return self.data.parent / "formats/1"

    @property
    def banks(self) -> tuple[Path, Path]:
        return self.data / "soundbank/events.csv", self.data / "soundbank/scenes.csv"


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    result: str
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        return (
            "| " + " | ".join([*self[:5], {True: "met", False: "**missed**", None: ""}[self.is_met]]) + " |"
        )


def span(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.999 else f"{seconds:.1f} s"


def faster(work: str, ours: float, peer: float, peer_name: str, times: float) -> Row:
    return Row(
        work,
        span(ours),
        f"{peer_name}: {span(peer)}",
        f"{peer / ours:.1f}×",
        f"≥ {times:g}×",
        peer >= times * ours,
    )


def slower(work: str, ours: float, base: float, base_name: str, times: float) -> Row:
    result = f"{ours / base:.2f} of its time"
    return Row(work, span(ours), f"{base_name}: {span(base)}", result, f"≤ {times:g}", ours <= times * base)


def check(agrees: bool, what: str) -> None:
    if not agrees:
        raise SystemExit(f"the outputs disagree: {what}")


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def seconds_of(work: Callable[[], object]) -> float:
    return timed(work)[1]


def best_of(rounds: int, *works: Callable[[], object]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    return list(map(min, zip(*([seconds_of(work) for work in works] for _ in range(rounds)), strict=True)))


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


@contextmanager
def served(*command: object) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """A command that prints its address and then serves."""
    with subprocess.Popen([*map(str, command), "--port=0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()


def peak_megabytes(command: Sequence[object], *, of_workers: bool = False) -> dict[str, float]:
    """The most private memory of any one process, or Dask worker, until each step of `command` ends.

    Mapped feature shards do not count, since the system drops them at will. "" is for the whole command.
    """
    peaks, current = defaultdict[str, float](float), 0.0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        os.set_blocking(process.stderr.fileno(), False)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    if not of_workers or "forkserver" in " ".join(member.cmdline()):
                        memory = member.memory_info()
                        current = max(current, (memory.rss - memory.shared) / 1e6)
            peaks[""] = max(peaks[""], current)
            for line in (process.stderr.read() or b"").decode().splitlines():
                if line.endswith((" s)", " min)")):
                    peaks[line.partition(":")[0]], current = current, 0.0
            time.sleep(0.2)
    check(process.returncode == 0, f"{command} failed")
    return peaks
