"""Labelling finch in the queue's order and in random order, with its own labels as the answers."""

import random
import shutil
import statistics
from functools import partial
from pathlib import Path

import click
from matplotlib.figure import Figure

import seqsed
from benchmarks.harness import kept, print_table
from sedcore.audio.find import find_audio
from sedcore.audio.probe import probe
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.models.model import Model
from seqsed.web.assistant import Assistant

SIZES = (4, 8, 16, 32)
SEEDS = (0, 1, 2)
ORDERS = ("queue", "random")
# A third of the usual steps, since there are 21 trainings.
CHANGES = ("training.epochs=6", "stages.aligner.training.epochs=3")


def measure(finch: Path, out: Path, names: list[str], seed: int) -> dict[str, object]:
    """Train on `names`. Gives event F on the test split, and the other clips in the queue's order."""
    answers, paths = read_labels(finch / "train/sequence.tsv"), find_audio(finch / "train/audio")
    write_labels(out / "labels.tsv", {name: answers[name] for name in names}, LabelKind.SEQUENCE)
    model = seqsed.train(finch / "train/audio", out / "labels.tsv", out / "model", changes=CHANGES, seed=seed)
    scores = seqsed.evaluate(finch / "test/strong.tsv", model.detect(finch / "test/audio"), collar=0.01)
    assistant = Assistant(Model.load(out / "model"), paths, lambda name: probe(paths[name])[0])
    for name in paths.keys() - set(names):
        assistant.propose(name)
    shutil.rmtree(out / "seqsed-work")
    return {
        "event F": scores["event"]["micro"]["f"],
        "labels": sum(len(answers[name].tokens) for name in names),
        "queue": sorted(assistant.uncertainties, key=lambda name: (-assistant.uncertainties[name], name)),
    }


def plot(runs: dict[tuple[str, int], list[dict[str, float]]], path: Path) -> None:
    figure = Figure(figsize=(5.5, 3.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    for order, colour in zip(ORDERS, ("#1d4ed8", "#c2410c"), strict=True):
        by_size = [[100 * run["event F"] for run in runs[order, size]] for size in SIZES]
        axes.plot(SIZES, list(map(statistics.fmean, by_size)), "o-", color=colour, label=order)
        axes.fill_between(SIZES, list(map(min, by_size)), list(map(max, by_size)), color=colour, alpha=0.15)
    axes.set(xscale="log", xlabel="labelled clips", ylabel="event F, %: mean and range of seeds")
    axes.set_xticks(SIZES, list(map(str, SIZES)))
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(path)


@click.command()
@click.option("--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds finch/.")
@click.option("--out", type=Path, default="runs/labelling", show_default=True)
def main(data: Path, out: Path) -> None:
    """Both orders start from the same random clips. Prints a table, and draws queue.png in --out."""
    clips = sorted(read_labels(data / "finch/train/sequence.tsv"))
    runs: dict[tuple[str, int], list[dict[str, float]]] = {(o, size): [] for o in ORDERS for size in SIZES}
    for seed in SEEDS:
        shuffled = random.Random(seed).sample(clips, len(clips))
        for order in ORDERS:
            names, upcoming = list[str](), shuffled
            for size in SIZES:
                names = shuffled[:size] if order == "random" else names + upcoming[: size - len(names)]
                file = out / f"{seed}-{'start' if size == SIZES[0] else order}-{size}.json"
                runs[order, size].append(
                    run := kept(file, partial(measure, data / "finch", out, names, seed))
                )
                upcoming = run["queue"]
    plot(runs, out / "queue.png")
    means = {
        f"{order}, {size} clips": {m: statistics.fmean(run[m] for run in own) for m in ("event F", "labels")}
        for (order, size), own in runs.items()
    }
    print_table(means.items(), ["event F", "labels"])


if __name__ == "__main__":
    main()
