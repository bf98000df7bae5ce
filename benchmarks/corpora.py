"""`auto` on every corpus and each kind of label: the main table of docs/results.md."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from benchmarks.hard_finch import HARDER, harder_finch
from benchmarks.harness import Figures, kept
from sedcore.labels.read import read_labels
from sedcore.labels.write import write_labels

COLLARS = {
    "timit": 0.02,
    "nips4b": 0.05,
    "circor": 0.06,
    "mdbdrums": 0.05,
    "zebrafinch": 0.01,
    "home10": 0.2,
    "field3": 0.2,
    "mix41": 0.2,
    "finch": 0.01,
    **dict.fromkeys(HARDER, 0.02),
}
LABELS = {"order": "sequence.tsv", "five": "sequence.tsv", "timed": "strong.tsv", "tags": "weak.tsv"}
TIMED_CLIPS = 5
SEGMENT_COLLARS, LONGEST_SEGMENT = 5, 1.0
QUICK = (
    "training.epochs=5",
    "stages.aligner.training.epochs=5",
    "stages.alignment.rounds=2",
    "stages.alignment.training.epoch_steps=80",
)


@dataclass(frozen=True)
class Bench:
    folders: tuple[Path, ...]
    out: Path
    changes: tuple[str, ...]
    threads: int

    def corpus(self, name: str) -> Path:
        if name in HARDER:
            return harder_finch(self.corpus("finch"), name, self.out / name)
        return next(folder / name for folder in self.folders if (folder / name).is_dir())

    def cell(self, cell: str) -> Figures:
        return kept(self.out / f"{cell.replace(':', '-')}.json", partial(self._measure, *cell.split(":")))

    def _measure(self, name: str, kind: str, seed: str = "0") -> Figures:
        import torch

        import seqsed

        torch.set_num_threads(self.threads)
        corpus, model = self.corpus(name), self.out / f"{name}-{kind}-{seed}"
        labels = [corpus / "train" / LABELS[kind]]
        if kind == "five":
            timed = read_labels(corpus / "train/strong.tsv")
            names = [sorted(timed)[index * len(timed) // TIMED_CLIPS] for index in range(TIMED_CLIPS)]
            labels.append(model.with_suffix(".tsv"))
            write_labels(labels[-1], {name: timed[name] for name in names})
        started, collar = time.monotonic(), COLLARS[name]
        detector = seqsed.train(corpus / "train/audio", labels, model, changes=self.changes, seed=int(seed))
        minutes = (time.monotonic() - started) / 60
        scores = seqsed.evaluate(
            corpus / "test/strong.tsv",
            detector.detect(corpus / "test/audio"),
            collar=collar,
            segment=min(LONGEST_SEGMENT, SEGMENT_COLLARS * collar),
        )
        return {f"{by} F": scores[by]["micro"]["f"] for by in ("event", "segment")} | {"minutes": minutes}


def print_grid(results: dict[str, Figures]) -> None:
    kinds = list(dict.fromkeys(cell.partition(":")[2] for cell in results))
    print(
        "Event F / segment F (minutes)\n\n| | " + " | ".join(kinds) + " |\n|---" + "|--:" * len(kinds) + "|"
    )
    for name in dict.fromkeys(cell.partition(":")[0] for cell in results):
        row = (results.get(f"{name}:{kind}") for kind in kinds)
        cells = (
            f"{100 * f['event F']:.1f} / {100 * f['segment F']:.1f} ({f['minutes']:.1f})" if f else ""
            for f in row
        )
        print(f"| {name} | " + " | ".join(cells) + " |")


@click.command()
@click.argument("cells", nargs=-1)
@click.option("--corpora", type=Path, required=True, help="Holds home10/, field3/ and mix41/.")
@click.option("--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds the real corpora.")
@click.option("--out", type=Path, help="[default: runs/corpora, or runs/corpora-quick]")
@click.option(
    "--quick", is_flag=True, help="About a third of the training, and order alone unless CELLS say more."
)
@click.option("--set", "changes", multiple=True, help="As for seqsed train. Give each variant its own --out.")
@click.option("--jobs", default=1, show_default=True, help="Trainings at once. They share out the cores.")
def main(
    cells: tuple[str, ...],
    corpora: Path,
    data: Path,
    out: Path | None,
    quick: bool,
    changes: tuple[str, ...],
    jobs: int,
) -> None:
    """Train and score CELLS, or all of them. Finished ones are kept in --out.

    A cell is CORPUS:LABELS or CORPUS:LABELS:SEED, where LABELS is order, five, timed or tags.
    """
    cells = cells or tuple(f"{name}:{kind}" for name in COLLARS for kind in (["order"] if quick else LABELS))
    out = out or Path("runs/corpora-quick" if quick else "runs/corpora")
    threads = max(1, multiprocessing.cpu_count() // jobs)
    bench = Bench((data, corpora), out, (*QUICK, *changes) if quick else changes, threads)
    with ProcessPoolExecutor(jobs) as processes:
        print_grid(dict(zip(cells, processes.map(bench.cell, cells), strict=True)))


if __name__ == "__main__":
    main()
