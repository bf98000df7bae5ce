"""Which clips each run of a comparison trains and is scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sedcore.base.errors import InputError, refuse
from sedcore.base.files import stable_fraction
from sedcore.datasets.corpus import TAGGED_SHARE, Corpus, partly_labelled, subset
from sedcore.labels.chain import OVERLAPPING_SHARE, overlapping_share
from sedcore.mixing.bank import TEST_SOURCE_SHARE
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import KEEP_ANY_MODEL

ALL_RECIPES = ("auto", "ctc-cluster", "strong-crnn", "weak-attention", "two-pass-mel", "two-pass-cqt")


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
    """`fold_of` gives each training clip's fold. With no `folds`, every recipe is scored on `test`."""

    training: Corpus
    test: Corpus
    fold_of: Mapping[str, int]
    folds: int
    overlap: bool = False

    @classmethod
    def by_source(cls, corpus: Corpus, test: Corpus | None, folds: int) -> Design:
        """Deal a corpus's recordings into folds, after setting a fifth aside if there is no `test`."""
        recording = {clip.name: clip.source for clip in corpus.clips}
        if test is None:
            in_test = {
                name for name, source in recording.items() if stable_fraction(source) < TEST_SOURCE_SHARE
            }
            test = subset(corpus, (clip for clip in corpus.clips if clip.name in in_test))
            corpus = subset(corpus, (clip for clip in corpus.clips if clip.name not in in_test))
        ordered = sorted({recording[clip.name] for clip in corpus.clips}, key=stable_fraction)
        if not test.clips or len(ordered) < max(1, folds):
            raise InputError(
                f"{len(set(recording.values()))} recordings are too few for {folds} folds and a test split"
            )
        turn = {source: index % max(1, folds) for index, source in enumerate(ordered)}
        test_content = {clip.digest for clip in test.clips}
        refuse([f"{c.path}: is also in the test split" for c in corpus.clips if c.digest in test_content])
        corpus = replace(
            corpus, unlabelled=[clip for clip in corpus.unlabelled if clip.digest not in test_content]
        )
        overlap = overlapping_share(corpus.labels) > OVERLAPPING_SHARE
        return cls(
            corpus, test, {clip.name: turn[recording[clip.name]] for clip in corpus.clips}, folds, overlap
        )

    def run(self, recipe: str, fold: int | None, changes: Sequence[str], work: Path) -> Run:
        """The recipe learns from its own cheap kind of labels, whatever richer ones the corpus has."""
        clips, unfitted = self.training.clips, load_recipe(recipe, changes)
        kind = unfitted.cheap_labels(overlap=self.overlap)
        corpus = subset(self.training, (clip for clip in clips if self.fold_of[clip.name] != fold))
        labels = {
            n: given.reduced_to(kind) if given.kind.gives(kind) else given
            for n, given in corpus.labels.items()
        }
        corpus = replace(
            corpus, labels=labels, unlabelled=corpus.unlabelled if unfitted.uses_unlabelled else []
        )
        if unfitted.needs_unlabelled and not corpus.unlabelled:
            corpus = partly_labelled(corpus, TAGGED_SHARE)
        job = plan_training(corpus, work, recipe=recipe, changes=[*changes, KEEP_ANY_MODEL])
        held_out = subset(self.training, (clip for clip in clips if self.fold_of[clip.name] == fold))
        model = work / "models" / f"{unfitted.name}-{'all' if fold is None else fold + 1}"
        return Run(recipe, fold, job, self.test if fold is None else held_out, model)

    def first_runs(self, recipes: Sequence[str], changes: Sequence[str], work: Path) -> list[Run]:
        names = [load_recipe(recipe, changes).name for recipe in recipes]
        refuse([f"two recipes are named {name}" for name in names if names.count(name) > 1][:1])
        folds: Sequence[int | None] = range(self.folds) or [None]
        return [self.run(recipe, fold, changes, work) for recipe in recipes for fold in folds]
