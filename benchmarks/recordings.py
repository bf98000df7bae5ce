"""What length and format cost: the table of long recordings and other formats in docs/results.md."""

import shutil
import time
from collections.abc import Iterator
from itertools import chain, cycle, islice
from pathlib import Path

import click
import numpy as np
import soundfile

from benchmarks.harness import Figures, detect, print_table, score
from benchmarks.joining import join
from benchmarks.quality import FINCH_COLLAR
from benchmarks.speed.timing import COMMAND, peak_megabytes
from sedcore.audio.read import read_audio
from sedcore.labels.read import read_labels
from sedcore.labels.write import write_labels

LEAD_SECONDS = 3.337
FORMATS = [("wav", 44_100), ("wav", 48_000), ("flac", 48_000), ("mp3", 44_100)]


def joined(name: str, model: Path, split: Path, out: Path, *scoring: object) -> Iterator[tuple[str, Figures]]:
    yield f"{name}'s test clips", score(split / "strong.tsv", detect(model, split / "audio"), *scoring)
    long = join(split, out / name, lead_seconds=LEAD_SECONDS)
    yield "joined into one file", score(long / "strong.tsv", detect(model, long / "audio"), *scoring)


def formats(model: Path, split: Path, out: Path) -> Iterator[tuple[str, Figures]]:
    reference = read_labels(split / "strong.tsv")
    for suffix, rate in FORMATS:
        (folder := out / f"{suffix}{rate}").mkdir()
        for name in reference:
            samples = read_audio(split / "audio" / name, sample_rate=rate)
            soundfile.write(folder / f"{name}.{suffix}", samples.clip(-1, 1), rate)
        write_labels(
            folder / "strong.tsv", {f"{name}.{suffix}": labels for name, labels in reference.items()}
        )
        yield (
            f"as {suffix.upper()} at {rate / 1000:g} kHz",
            score(folder / "strong.tsv", detect(model, folder)),
        )


def hours(model: Path, split: Path, out: Path) -> Iterator[tuple[str, Figures]]:
    clips = [read_audio(path, sample_rate=48_000) for path in sorted((split / "audio").iterdir())[:360]]
    stereo = [np.stack([(clip * 30_000).astype(np.int16)] * 2, axis=1) for clip in clips]
    for count in (1, 10):
        with soundfile.SoundFile(out / "long.wav", "w", 48_000, 2, format="RF64") as file:
            for clip in islice(cycle(stereo), 360 * count):
                file.write(clip)
        command = [COMMAND, "detect", model, out / "long.wav", "--out", out / "long.tsv", "--report"]
        started = time.monotonic()
        peak = peak_megabytes(command)[""]
        figures = {"minutes": (time.monotonic() - started) / 60, "MB": peak}
        yield f"{count} h of 48 kHz stereo", figures | {"report MB": (out / "long.html").stat().st_size / 1e6}


@click.command()
@click.option("--corpora", type=Path, required=True, help="Holds mix41/.")
@click.option("--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds finch/.")
@click.option(
    "--models", type=Path, default="runs/quality", show_default=True, help="From benchmarks.quality."
)
def main(corpora: Path, data: Path, models: Path) -> None:
    """Needs 10 GB of disk."""
    model, split, out = models / "mix41-sequence", corpora / "mix41/test", models / "recordings"
    shutil.rmtree(out, ignore_errors=True)
    rows = chain(
        joined("mix41", model, split, out),
        formats(model, split, out),
        joined("finch", models / "finch-sequence", data / "finch/test", out, *FINCH_COLLAR),
        hours(model, split, out),
    )
    print_table(rows, ["segment F", "event F", "minutes", "MB", "report MB"])
    shutil.rmtree(out)


if __name__ == "__main__":
    main()
