"""`auto` from order labels with one part taken out at a time, and over three seeds."""

import statistics
from functools import partial
from pathlib import Path

import click

from benchmarks.harness import Figures, align, detect, kept, print_table, score, train
from sedcore.models.decoding.settings import FITTED_DECODER_VALUES, SearchSettings

SEEDS = ("seed 0", "seed 1", "seed 2")
VARIANTS = {
    **{name: [f"training.seed={seed}"] for seed, name in enumerate(SEEDS)},
    "the network start alone": ["stages.alignment.rounds=0"],
    "the network start, refined": ["stages.alignment.starts=[]"],
    "all starts, one round": ["stages.alignment.rounds=1"],
    "decoder not fitted": [
        f"decoder.{name}={getattr(SearchSettings(), name)}" for name in FITTED_DECODER_VALUES
    ],
    "Adam in place of Muon": ["training.optimiser=adam"],
    "no augmentation of the detector": [
        "training.augmentation={}",
        "stages.detector.objective={kind: frames, stretch: 0, background_share: 0, empty_share: 0}",
    ],
    "decoder without onset and offset scores": ["decoder.edge_weight=0"],
    "decoder without lengths": ["decoder.length_weight=0", "decoder.event_bonus=-1"],
}
MEASURES = ["alignment event F", "segment F", "ER", "event F"]


def measure(corpus: Path, model: Path, options: list[str]) -> Figures:
    labels = corpus / "train/sequence.tsv"
    train(corpus, labels, model, *options)
    aligned = score(corpus / "train/strong.tsv", align(model, corpus, labels))
    found = score(corpus / "test/strong.tsv", detect(model, corpus / "test/audio"))
    return found | {"alignment event F": aligned["event F"]}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("corpus", type=Path)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
@click.option("--out", type=Path, default="runs/ablation", show_default=True)
@click.option("--only", type=click.IntRange(0, len(VARIANTS) - 1), multiple=True, help="A row's number.")
def main(corpus: Path, options: tuple[str, ...], out: Path, only: tuple[int, ...]) -> None:
    """Run on CORPUS, laid out as `seqsed mix` writes it. OPTIONS go to every `seqsed train`."""
    rows = {}
    for index, (name, changes) in enumerate(VARIANTS.items()):
        if index in only or not only:
            given = [*options, *(f"--set={change}" for change in changes)]
            rows[name] = kept(out / f"{index}.json", partial(measure, corpus, out / f"model-{index}", given))
    if set(SEEDS) <= set(rows):
        by_seed = {name: [rows[seed][name] for seed in SEEDS] for name in MEASURES}
        rows["mean of seeds"] = {name: statistics.fmean(values) for name, values in by_seed.items()}
        rows["SD of seeds"] = {name: statistics.stdev(values) for name, values in by_seed.items()}
    print_table(rows.items(), MEASURES)


if __name__ == "__main__":
    main()
