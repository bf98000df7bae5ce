"""The quality table of docs/results.md. Every training uses default options."""

import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click
import soundfile

from benchmarks.harness import Figures, align, detect, kept, print_table, score, train
from sedcore.datasets.bank import read_bank, split_bank
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind, classes_of
from sedcore.labels.write import write_labels

CORRUPTED_SHARE = 0.05
SUSPECT_SHARE = 0.1
QUIETER_DB = 30
TAGGED_CLIPS = 1000
CLIP_SECONDS = 10
FINCH_COLLAR = ("--collar", 0.01)
type Rows = dict[str, Figures]


@dataclass(frozen=True)
class Bench:
    corpora: Path
    data: Path
    out: Path
    options: tuple[object, ...]

    def trained(self, corpus: Path, labels: Path, *scoring: object) -> tuple[Path, Figures]:
        model = self.out / f"{corpus.name}-{labels.stem}"
        minutes = train(corpus, labels, model, *self.options)
        return model, score(
            corpus / "test/strong.tsv", detect(model, corpus / "test/audio"), *scoring
        ) | minutes

    def plain(self, name: str, labels: str) -> Rows:
        corpus = self.corpora / name
        return {f"{name}, {labels}": self.trained(corpus, corpus / "train" / labels)[1]}

    def mix41_order(self) -> Rows:
        corpus = self.corpora / "mix41"
        labels = corpus / "train/sequence.tsv"
        model, figures = self.trained(corpus, labels)
        rows = {"mix41, sequence.tsv": figures}
        rows["its `align` of the training clips"] = score(
            corpus / "train/strong.tsv", align(model, corpus, labels)
        )
        quieter = self._quieter(corpus / "test/audio")
        rows[f"its test clips {QUIETER_DB} dB quieter"] = score(
            corpus / "test/strong.tsv", detect(model, quieter)
        )
        shutil.rmtree(quieter)
        found = read_labels(detect(model, self._bare_scenes()))
        rows["its test scenes alone"] = {
            "events a clip": sum(len(c.events) for c in found.values()) / len(found)
        }
        return rows

    def ctc_cluster(self) -> Rows:
        corpus, model = self.corpora / "mix41", self.out / "mix41-ctc-cluster"
        minutes = train(
            corpus, corpus / "train/sequence.tsv", model, "--recipe", "ctc-cluster", *self.options
        )
        rows = {}
        for distance in ("pearson", "euclidean"):
            found = detect(model, corpus / "test/audio", "--set", f"decoder.distance={distance}")
            rows[f"mix41, ctc-cluster, {distance}"] = score(corpus / "test/strong.tsv", found) | minutes
        return rows

    def published(self, recipe: str, labels: str) -> Rows:
        corpus, model = self.corpora / "mix41", self.out / f"mix41-{recipe}"
        minutes = train(corpus, corpus / "train" / labels, model, "--recipe", recipe, *self.options)
        found = detect(model, corpus / "test/audio")
        return {f"mix41, {recipe}": score(corpus / "test/strong.tsv", found) | minutes}

    def few_tags(self, recipe: str, *, with_unlabelled: bool = True) -> Rows:
        corpus, labels = self.corpora / "mix41", self.out / f"few-tags-{recipe}.tsv"
        tags = read_labels(corpus / "train/weak.tsv")
        write_labels(labels, dict(list(tags.items())[:TAGGED_CLIPS]), LabelKind.TAGS)
        model = self.out / f"few-tags-{recipe}-{'all' if with_unlabelled else 'alone'}"
        more = ("--unlabelled", corpus / "train/audio") if with_unlabelled else ()
        minutes = train(corpus, labels, model, "--recipe", recipe, *more, *self.options)
        name = (
            f"mix41, {recipe}, {TAGGED_CLIPS} tagged clips {'and the rest' if with_unlabelled else 'alone'}"
        )
        found = detect(model, corpus / "test/audio")
        rows = {name: score(corpus / "test/strong.tsv", found) | minutes}
        if recipe != "auto":
            rows[f"chance: {recipe}'s detections on the next clip"] = score(
                corpus / "test/strong.tsv", shifted(found)
            )
        return rows

    def finch(self) -> Rows:
        corpus = self.data / "finch"
        return {"finch, sequence.tsv": self.trained(corpus, corpus / "train/sequence.tsv", *FINCH_COLLAR)[1]}

    def finch_corrupted(self) -> Rows:
        corpus, labels = self.data / "finch", self.out / "corrupted.tsv"
        corrupted = corrupt(corpus / "train/sequence.tsv", labels)
        model, figures = self.trained(corpus, labels, *FINCH_COLLAR)
        ranked = list(read_labels(align(model, corpus, labels)))
        caught = corrupted & set(ranked[: int(SUSPECT_SHARE * len(ranked))])
        return {"finch, 5% of sequences corrupted": figures | {"caught": len(caught) / len(corrupted)}}

    def _quieter(self, audio: Path) -> Path:
        folder = self.out / "quieter"
        folder.mkdir(exist_ok=True)
        for path in audio.iterdir():
            samples, rate = soundfile.read(path)
            soundfile.write(folder / path.name, samples * 10 ** (-QUIETER_DB / 20), rate, "PCM_16")
        return folder

    def _bare_scenes(self) -> Path:
        """Ten random clips from each scene of the test fold."""
        folder, rng = self.out / "scenes", random.Random(0)
        folder.mkdir(exist_ok=True)
        scenes = read_bank(self.data / "soundbank/scenes.csv")
        for index, scene in enumerate(split_bank(scenes, test_fold=None, by_class=False)["test"]):
            samples, rate = soundfile.read(scene.clip.path)
            for draw in range(10):
                start = rng.randint(0, len(samples) - CLIP_SECONDS * rate)
                excerpt = samples[start : start + CLIP_SECONDS * rate]
                soundfile.write(folder / f"{index}-{draw}.wav", 0.9 * excerpt / abs(excerpt).max(), rate)
        return folder


def shifted(found: Path) -> Path:
    table, path = read_labels(found), found.with_stem(f"{found.stem}-shifted")
    labels = list(table.values())
    write_labels(path, dict(zip(table, labels[-1:] + labels[:-1], strict=True)))
    return path


def corrupt(source: Path, target: Path) -> set[str]:
    """Drop, add or swap one token in some sequences. Returns their files."""
    table, rng = read_labels(source), random.Random(0)
    classes, names = classes_of(table), rng.sample(sorted(table), round(CORRUPTED_SHARE * len(table)))
    for name in names:
        tokens = list(table[name].tokens)
        while tuple(tokens) == table[name].tokens:
            at = rng.randrange(len(tokens))
            pair = tokens[at : at + 2]
            tokens[at : at + 2] = rng.choice([pair[1:], [rng.choice(classes), *pair], pair[::-1]])
        table[name] = replace(table[name], tokens=tuple(tokens))
    write_labels(target, table, LabelKind.SEQUENCE)
    return set(names)


PARTS: dict[str, Callable[[Bench], Rows]] = {
    "mix41-sequence": Bench.mix41_order,
    "mix41-strong": lambda bench: bench.plain("mix41", "strong.tsv"),
    "mix41-weak": lambda bench: bench.plain("mix41", "weak.tsv"),
    "overlap41-boundaries": lambda bench: bench.plain("overlap41", "boundaries.tsv"),
    "overlap41-sequence": lambda bench: bench.plain("overlap41", "sequence.tsv"),
    "overlap41-strong": lambda bench: bench.plain("overlap41", "strong.tsv"),
    "finch": Bench.finch,
    "finch-corrupted": Bench.finch_corrupted,
    "ctc-cluster": Bench.ctc_cluster,
    "strong-crnn": lambda bench: bench.published("strong-crnn", "strong.tsv"),
    "weak-attention": lambda bench: bench.published("weak-attention", "weak.tsv"),
    "two-pass-mel": lambda bench: bench.few_tags("two-pass-mel"),
    "two-pass-cqt": lambda bench: bench.few_tags("two-pass-cqt"),
    "few-tags": lambda bench: bench.few_tags("auto", with_unlabelled=False),
    "few-tags-unlabelled": lambda bench: bench.few_tags("auto"),
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--corpora", type=Path, required=True, help="Holds mix41/ and overlap41/.")
@click.option(
    "--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds finch/ and soundbank/."
)
@click.option("--out", type=Path, default="runs/quality", show_default=True)
@click.option("--workers", type=int, help="Cores to train on.  [default: all]")
def main(parts: tuple[str, ...], corpora: Path, data: Path, out: Path, workers: int | None) -> None:
    """Run PARTS, or all of them, and print the table. Finished parts are kept in --out."""
    bench = Bench(corpora, data, out, ("--workers", workers) if workers else ())
    rows: Rows = {}
    for part in parts or PARTS:
        rows |= kept(out / f"{part}.json", partial(PARTS[part], bench))
    measures = ["segment F", "ER", "event F", "token error rate", "events a clip", "caught", "minutes"]
    print_table(rows.items(), measures)


if __name__ == "__main__":
    main()
