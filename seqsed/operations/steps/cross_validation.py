"""Which clips each run of a comparison trains and is scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sedcore.base.errors import InputError, refuse
from sedcore.datasets.corpus import TAGGED_SHARE, Corpus, partly_labelled, read_corpus, subset
from sedcore.datasets.splits import TEST_SHARE, assign_folds, grouped, hold_out
from sedcore.labels.chain import OVERLAPPING_SHARE, overlapping_share
from sedcore.mixing.settings import MixSettings
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import KEEP_ANY_MODEL


@dataclass(frozen=True)
class Run:
    """One recipe trained once. `fold` is the one that it is scored on, or None for the test split."""

    recipe: str
    fold: int | None
    job: TrainingJob
    scored_on: Corpus
    model: Path

    @property
    def title(self) -> str:
        return f"{self.job.recipe.name}, {'all folds' if self.fold is None else f'fold {self.fold + 1}'}"


@dataclass(frozen=True)
class Design:
    """`fold_of` gives each training clip's fold, and `overlap` whether events of two classes may overlap."""

    training: Corpus
    test: Corpus
    fold_of: Mapping[str, int]
    overlap: bool

    @classmethod
    def of_mixed(cls, folder: Path, settings: MixSettings, unlabelled: Sequence[Path] = ()) -> Design:
        """A mixed corpus's training clips take turns among its folds."""
        training = read_corpus(folder / "train/audio", [folder / "train/strong.tsv"], unlabelled=unlabelled)
        test = read_corpus(folder / "test/audio", [folder / "test/strong.tsv"])
        fold_of = {settings.clip_name("train", i): i % settings.folds for i in range(len(training.clips))}
        return cls(training, test, fold_of, settings.overlap)

    @classmethod
    def by_source(cls, corpus: Corpus, test: Corpus | None, folds: int) -> Design:
        """Divide a corpus's recordings into folds, after holding a fifth out if there is no `test`."""
        recordings = grouped(corpus.clips)
        if test is None:
            held_out = set(hold_out(recordings, corpus.labels, purpose="", share=TEST_SHARE))
            test = subset(corpus, (clip for clip in corpus.clips if clip in held_out))
            corpus = subset(corpus, (clip for clip in corpus.clips if clip not in held_out))
        fold_of = assign_folds((clip.source for clip in corpus.clips), max(1, folds))
        if not test.clips or len(fold_of) < max(1, folds):
            raise InputError(f"{len(recordings)} recordings are too few for {folds} folds and a test split")
        test_content = {clip.digest for clip in test.clips}
        refuse([f"{c.path}: is also in the test split" for c in corpus.clips if c.digest in test_content])
        corpus = replace(corpus, unlabelled=[c for c in corpus.unlabelled if c.digest not in test_content])
        overlap = overlapping_share(corpus.labels) > OVERLAPPING_SHARE
        return cls(corpus, test, {clip.name: fold_of[clip.source] for clip in corpus.clips}, overlap)

    def run(self, recipe: str, fold: int | None, changes: Sequence[str], work: Path) -> Run:
        """The recipe learns from its own cheap kind of labels, whatever richer ones the corpus has."""
        clips, unfitted = self.training.clips, load_recipe(recipe, changes)
        kind = unfitted.cheap_labels(overlap=self.overlap)
        corpus = subset(self.training, (clip for clip in clips if self.fold_of[clip.name] != fold))
        labels = {
            n: own.reduced_to(kind) if own.kind.gives(kind) else own for n, own in corpus.labels.items()
        }
        unlabelled = corpus.unlabelled if unfitted.uses_unlabelled else []
        corpus = replace(corpus, labels=labels, unlabelled=unlabelled)
        if unfitted.needs_unlabelled and not corpus.unlabelled:
            corpus = partly_labelled(corpus, TAGGED_SHARE)
        job = plan_training(corpus, work, recipe=recipe, changes=[*changes, KEEP_ANY_MODEL])
        held_out = subset(self.training, (clip for clip in clips if self.fold_of[clip.name] == fold))
        model = work / "models" / f"{unfitted.name}-{'all' if fold is None else fold + 1}"
        return Run(recipe, fold, job, self.test if fold is None else held_out, model)
