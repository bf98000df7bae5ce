"""`auto` on every corpus and each kind of label: the main table of docs/results.md."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from benchmarks.hard_finch import HARDER, harder_finch
from benchmarks.harness import Figures, kept, print_table
from benchmarks.label_sets import LABEL_SETS
from sedcore.base.files import write_json
from sedcore.labels.table import poorest_kind
from sedcore.labels.write import write_labels
from sedcore.metrics.scores import Scores
from sedcore.models.assessment import Standing
from sedcore.models.card import ModelCard, read_card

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
LABELS = ("order", "five", "timed", "tags")
PRECISION, GOOD_F, POOR_F = 0.9, 0.6, 0.3
TRUST = ("usable", "usable but poor", "good", "good and usable", "precision", "recall")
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
    from_model: Path | None = None
    encoder: str | None = None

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
        corpus, model, labels = self.corpus(name), self.out / f"{name}-{kind}-{seed}", []
        for table in LABEL_SETS[kind](corpus / "train"):
            labels.append(model.with_suffix(f".{poorest_kind(table)}.tsv"))
            write_labels(labels[-1], table, poorest_kind(table))
        started = time.monotonic()
        try:
            detector = seqsed.train(
                corpus / "train/audio",
                labels,
                model,
                changes=self.changes,
                seed=int(seed),
                from_model=self.from_model,
                encoder=self.encoder,
            )
        except seqsed.SeqsedError as error:
            if "learned nothing" not in str(error):
                raise
            return {"event F": 0, "segment F": 0, "minutes": (time.monotonic() - started) / 60, "refused": 1}
        minutes = (time.monotonic() - started) / 60
        reference, found = (
            seqsed.read_labels(corpus / "test/strong.tsv"),
            detector.detect(corpus / "test/audio"),
        )
        # A class that only the base model was taught has no reference here.
        found = found[found.event_label.isin(detector.verdict.query("standing != 'inherited'").index)]
        segment = min(LONGEST_SEGMENT, SEGMENT_COLLARS * COLLARS[name])
        score = partial(seqsed.evaluate, reference, collar=COLLARS[name], segment=segment)
        scores = score(found)
        write_json(model.with_suffix(".scores.json"), scores)
        figures = {f"{by} F": scores[by]["micro"]["f"] for by in ("event", "segment")} | {"minutes": minutes}
        card = read_card(model)
        if card.calibration:
            least = found.event_label.map(card.calibration.thresholds(PRECISION).by_class)
            precise = score(found[found.confidence >= least])["segment"]["micro"]
            figures |= {rate: precise[rate] for rate in ("precision", "recall")}
        return figures | verdict_counts(card, scores)


def verdict_counts(card: ModelCard, scores: Scores) -> Figures:
    """How the verdict stands against each class's segment F, for the classes that the test split holds."""
    tested = {c: own["f"] for c, own in scores["segment"]["classes"].items() if own["reference"]}
    usable = {c for c, own in card.assessment.items() if own.standing is Standing.USABLE} & tested.keys()
    good, poor = {c for c in tested if tested[c] > GOOD_F}, {c for c in tested if tested[c] < POOR_F}
    return {
        "usable": len(usable),
        "usable but poor": len(usable & poor),
        "good": len(good),
        "good and usable": len(usable & good),
    }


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
@click.option("--from", "from_model", type=Path, help="As for seqsed train.")
@click.option("--encoder", help="As for seqsed train.")
@click.option("--jobs", default=1, show_default=True, help="Trainings at once. They share out the cores.")
def main(
    cells: tuple[str, ...],
    corpora: Path,
    data: Path,
    out: Path | None,
    quick: bool,
    changes: tuple[str, ...],
    from_model: Path | None,
    encoder: str | None,
    jobs: int,
) -> None:
    """Train and score CELLS, or all of them. Finished ones are kept in --out.

    A cell is CORPUS:LABELS or CORPUS:LABELS:SEED, where LABELS is order, five, timed or tags; or
    shuffled, few, partial, 5-each, 10-each, 20-each or 50-each.
    """
    cells = cells or tuple(f"{name}:{kind}" for name in COLLARS for kind in (["order"] if quick else LABELS))
    out = out or Path("runs/corpora-quick" if quick else "runs/corpora")
    threads = max(1, multiprocessing.cpu_count() // jobs)
    bench = Bench(
        (data, corpora), out, (*QUICK, *changes) if quick else changes, threads, from_model, encoder
    )
    with ProcessPoolExecutor(jobs) as processes:
        results = dict(zip(cells, processes.map(bench.cell, cells), strict=True))
    print_grid(results)
    print(f"\nClasses by verdict and test segment F; segment scores at --precision {PRECISION}\n")
    print_table(results.items(), TRUST)


if __name__ == "__main__":
    main()
