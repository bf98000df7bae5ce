"""What each part of `auto` adds, from order: its starts, their contest, and the decoder's terms."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from benchmarks.corpora import COLLARS, Bench
from benchmarks.harness import Figures, kept, print_table
from sedcore.alignment.aligners import ALIGNERS
from sedcore.alignment.clips import OrderedClip
from sedcore.alignment.starts import Starts
from sedcore.audio.find import find_audio
from sedcore.base.files import WORK_FOLDER
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelTable
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import evaluate
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.drift import DetectionResult
from sedcore.models.model import Model
from sedcore.models.recordings import detect_files
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.stages import run_stage

ALIGN_STAGE = 1
ALIGNMENTS = {"`network` alone": ["stages.alignment.rounds=0"], "chosen and refined": []}


def event_f(reference: LabelTable, found: LabelTable, corpus: str) -> float:
    """Over the clips in `found`."""
    settings = ScoringSettings(collar=COLLARS[corpus])
    return evaluate({name: reference[name] for name in found}, found, settings)["event"]["micro"]["f"]


def classical_starts(job: TrainingJob) -> Iterator[tuple[str, LabelTable]]:
    stride, examples = job.recipe.network.stride, job.examples(job.labels)
    clock, names = job.recipe.features.clock.strided(stride), [clip.name for clip in examples]
    clips = [
        OrderedClip.of(example.features, stride, [job.classes.index(c) for c in example.labels.labels])
        for example in examples.values()
    ]
    starts = Starts(clips, len(job.classes))
    for name in ALIGNERS:
        table = {
            names[index]: ClipLabels.timed(
                Event(max(0, clock.centre(start - 0.5)), clock.centre(end - 0.5), job.classes[label])
                for start, end, label in events.tolist()
            )
            for index, events in starts.align(name).items()
        }
        if 2 * len(table) >= len(clips):
            yield f"`{name}` alone", table


def alignment_scores(bench: Bench, corpus: str) -> Figures:
    split, tables = bench.corpus(corpus) / "train", {}
    labelled = read_corpus(split / "audio", [split / "sequence.tsv"])
    for name, changes in ALIGNMENTS.items():
        job = plan_training(labelled, bench.out / WORK_FOLDER, changes=changes)
        run_stage(job, ALIGN_STAGE)
        tables[name] = job.labels_before(ALIGN_STAGE + 1)
    reference = read_labels(split / "strong.tsv")
    return {
        name: event_f(reference, table, corpus) for name, table in [*classical_starts(job), *tables.items()]
    }


def decoder_scores(bench: Bench, corpus: str) -> Figures:
    split, folder = bench.corpus(corpus) / "test", bench.out / f"{corpus}-order-0"
    fitted = Model.load(folder).card
    defaults = SearchSettings()
    moved = [choice.setting for choice in fitted.choices if "validation clips" in choice.reason]

    def score(changes: Sequence[str]) -> float:
        results = detect_files(Model.load(folder, changes=changes), find_audio(split / "audio"))
        return event_f(
            read_labels(split / "strong.tsv"),
            {name: own.found for name, own in results if isinstance(own, DetectionResult)},
            corpus,
        )

    return {
        "decoder fitted": score([]),
        "not fitted": score([f"{key}={getattr(defaults, key.removeprefix('decoder.'))}" for key in moved]),
        "no onset or offset scores": score(["decoder.edge_weight=0"]),
        "no lengths": score(["decoder.length_weight=0", "decoder.event_bonus=-1"]),
    }


@click.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(COLLARS)))
@click.option("--corpora", type=Path, required=True, help="Holds home10/, field3/ and mix41/.")
@click.option("--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds the real corpora.")
@click.option("--out", type=Path, default="runs/corpora", show_default=True, help="As benchmarks.corpora's.")
def main(names: tuple[str, ...], corpora: Path, data: Path, out: Path) -> None:
    """Print event F for each of NAMES: of alignments on its training split, of decoders on its test."""
    bench = Bench((data, corpora), out, changes=(), threads=1)
    for name in names:
        bench.cell(f"{name}:order")
    for measure in (alignment_scores, decoder_scores):
        rows = {
            name: kept(out / f"{name}-{measure.__name__}.json", partial(measure, bench, name))
            for name in names
        }
        print_table(rows.items(), list(dict.fromkeys(column for row in rows.values() for column in row)))


if __name__ == "__main__":
    main()
