"""A training job: checked inputs, and the folder of each stage. Nothing here needs torch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sedcore.audio.survey import Clip
from sedcore.base.errors import InputError, refuse
from sedcore.base.files import cache_key, stable_fraction, write_json
from sedcore.datasets.corpus import Corpus, labelled_key
from sedcore.labels.checks import misfit
from sedcore.labels.table import LabelKind, LabelTable, classes_of
from sedcore.models.card import read_card
from sedcore.models.history import Choice, Progress
from sedcore.training.examples import Example
from sedcore.training.parts import in_parts, parts_of
from sedcore.training.recipes.choose import adapted_recipe, fitted_decoder_fields
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import AlignStage, FitStage, Recipe

FEWEST_SOURCES = 3
STAGE_DONE = "done"
STAGE_LABELS = "labels.json"
STAGE_CHOICES = "choices.json"


class TrainingJob(BaseModel, frozen=True):
    """All that the stages of a recipe may know."""

    recipe: Recipe
    choices: list[Choice]
    # The decoder's settings that are fitted to the validation clips.
    fitted: list[str] = []
    clips: list[Clip]
    labels: LabelTable
    validation: list[str]
    unlabelled: list[Clip]
    work: Path

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(self.labels)

    @property
    def all_clips(self) -> list[Clip]:
        return [*self.clips, *self.unlabelled]

    @property
    def validation_clips(self) -> list[Clip]:
        names = set(self.validation)
        return [clip for clip in self.clips if clip.name in names]

    @cached_property
    def fingerprint(self) -> str:
        """Of the audio's content and the labels, wherever the files are."""
        return cache_key(self._labelled_key, [clip.digest for clip in self.unlabelled])

    @cached_property
    def _labelled_key(self) -> str:
        return labelled_key(self.clips, self.labels)

    def stage_folder(self, index: int) -> Path:
        """Named by everything that the stage's result depends on."""
        recipe, stages = self.recipe, self.recipe.stages[: index + 1]
        fits = [
            (recipe.network_of(s), recipe.training_of(s))
            for s in stages
            if isinstance(s, FitStage | AlignStage)
        ]
        data = self.fingerprint if recipe.up_to(index + 1).uses_unlabelled else self._labelled_key
        decoder = (recipe.decoder, self.fitted) if any(stage.kind == "detect" for stage in stages) else None
        key = cache_key(data, self.validation, recipe.features, stages, fits, decoder)
        return self.work / "stages" / f"{stages[-1].name}-{key}"

    def labels_before(self, index: int) -> LabelTable:
        """The table that the stages before this one hand on."""
        for earlier in reversed(range(index)):
            if (path := self.stage_folder(earlier) / STAGE_LABELS).exists():
                return TypeAdapter(LabelTable).validate_json(path.read_bytes())
        return self.labels

    def choices_of(self, index: int) -> list[Choice]:
        """What a finished stage chose as it ran."""
        path = self.stage_folder(index) / STAGE_CHOICES
        return TypeAdapter(list[Choice]).validate_json(path.read_bytes()) if path.exists() else []

    def examples(self, labels: LabelTable) -> dict[Clip, Example]:
        """The clips that `labels` names, with their stored features."""
        features = self.recipe.features
        store = features.store(self.work)
        return {
            clip: Example(
                store,
                clip.digest,
                len(features.rows_of(clip, store)),
                labels[clip.name],
                round(clip.start / features.clock.frame_seconds),
            )
            for clip in self.all_clips
            if clip.name in labels
        }

    def is_done(self, index: int) -> bool:
        return (self.stage_folder(index) / STAGE_DONE).exists()

    def is_published_at(self, folder: Path) -> bool:
        try:
            card = read_card(folder)
        except InputError:
            return False
        fitted = {"decoder": {*self.fitted, "align_overlap"}}
        is_same = card.recipe.model_dump(mode="json", exclude=fitted) == self.recipe.model_dump(
            mode="json", exclude=fitted
        )
        is_same = is_same and card.data.fingerprint == self.fingerprint
        return is_same and card.history == self.history() and (folder / card.weights).is_file()

    def history(self) -> dict[str, Progress]:
        fits = (
            (index, stage) for index, stage in enumerate(self.recipe.stages) if isinstance(stage, FitStage)
        )
        return {stage.name: Progress.read(self.stage_folder(index)) for index, stage in fits}

    def save(self) -> Path:
        path = self.work / "jobs" / f"{cache_key(self)}.json"
        write_json(path, self)
        return path

    @classmethod
    def load(cls, path: Path) -> TrainingJob:
        return cls.model_validate_json(path.read_bytes())


def plan_training(
    corpus: Corpus, work: Path, *, recipe: str = "auto", changes: Sequence[str] = (), kept: Sequence[str] = ()
) -> TrainingJob:
    """Settle the recipe and the validation clips, and check that the labels suit them.

    `kept` holds choices that `auto` made for an earlier model, which stand in place of new ones.
    """
    resolved, choices = load_recipe(recipe, changes), list[Choice]()
    table = _usable(corpus.labels, resolved)
    _check_fit(corpus.clips, table, resolved, kinds={LabelKind.TIMED})
    clips, table = in_parts(corpus.clips, table)
    if resolved.adapts:
        resolved, choices = adapted_recipe(recipe, changes, clips, table, corpus.unlabelled, kept)
    if resolved.uses_unlabelled != bool(corpus.unlabelled):
        fix = "cannot use unlabelled audio; drop" if corpus.unlabelled else "needs unlabelled audio too; pass"
        raise InputError(f"{resolved.name} {fix} --unlabelled")
    _check_fit(clips, table, resolved, kinds=set(LabelKind) - {LabelKind.TIMED})
    return TrainingJob(
        recipe=resolved,
        choices=choices,
        fitted=fitted_decoder_fields(recipe, changes) if resolved.adapts else [],
        clips=clips,
        labels=table,
        validation=_validation_names(clips, table, resolved),
        # Named by content, so that none can take the name of a labelled clip.
        unlabelled=[
            replace(part, name=f"/{part.content}") for c in corpus.unlabelled for part in parts_of(c)
        ],
        work=work.absolute(),
    )


def _check_fit(clips: Sequence[Clip], table: LabelTable, recipe: Recipe, kinds: set[LabelKind]) -> None:
    clock = recipe.features.clock.strided(max(recipe.network_of(fit).stride for fit in recipe.fits))
    takes_long_orders = recipe.fits[0].objective.kind == "alignment"
    faults = (
        misfit(c.name, given, c.seconds, clock, whole=given.kind is LabelKind.TAGS or not takes_long_orders)
        for c in clips
        if (given := table[c.name]).kind in kinds
    )
    refuse(list(filter(None, faults)))


def _usable(table: LabelTable, recipe: Recipe) -> LabelTable:
    """The labels with all that the recipe may not know taken out. Those too poor for it are refused."""
    poorest = recipe.poorest_labels
    refuse(
        [
            f"{labels.origin}: {recipe.name} needs {poorest} labels, but these are {labels.kind} labels"
            for labels in table.values()
            if not labels.kind.gives(poorest)
        ][:1]
    )
    return {
        name: labels.reduced_to(recipe.labels) if labels.kind.gives(recipe.labels) else labels
        for name, labels in table.items()
    }


def _validation_names(clips: Sequence[Clip], table: LabelTable, recipe: Recipe) -> list[str]:
    """Whole source recordings chosen by a hash, except one that holds the last examples of a class.

    Among very few recordings, one would be too large a share, so then their clips and parts are chosen.
    """
    by_source = len({clip.source for clip in clips}) >= FEWEST_SOURCES
    groups = {clip.name: clip.source if by_source else clip.content for clip in clips}
    copies: dict[str, list[str]] = {}
    for name in sorted(groups, key=lambda name: stable_fraction(f"validation {groups[name]}")):
        copies.setdefault(groups[name], []).append(name)
    classes = {digest: {c for name in names for c in table[name].labels} for digest, names in copies.items()}
    left = Counter(label for labels in classes.values() for label in labels)
    chosen: list[str] = []
    for digest, names in copies.items():
        if chosen and stable_fraction(f"validation {digest}") >= recipe.training.validation_share:
            break
        if all(left[label] > 1 for label in classes[digest]):
            left.subtract(classes[digest])
            chosen += names
    if not chosen and any(recipe.training_of(fit).patience for fit in recipe.fits):
        origin = table[clips[0].name].origin.rpartition(":")[0]
        raise InputError(f"{origin}: too few clips to set one aside for validation; label a class twice")
    return sorted(chosen)
