"""A training job: checked inputs, and the folder of each stage. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sedcore.audio.probe import Clip
from sedcore.base.errors import InputError, refuse
from sedcore.base.files import cache_key, write_json
from sedcore.base.settings import Location
from sedcore.datasets.corpus import Corpus, labelled_key
from sedcore.datasets.splits import validation_split
from sedcore.features.pretrained import pinned_encoder
from sedcore.features.settings import FeatureSettings
from sedcore.labels.checks import misfit, misspelt_labels
from sedcore.labels.table import LabelKind, LabelTable, Status, classes_of
from sedcore.models.card import read_card
from sedcore.models.history import Choice, Progress
from sedcore.training.base_model import Base
from sedcore.training.examples import Example
from sedcore.training.parts import in_parts, parts_of
from sedcore.training.recipes.choose import adapted_recipe, fitted_decoder_fields
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import AlignStage, FitStage, Recipe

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
    work: Location
    base: Base | None = None

    @cached_property
    def classes(self) -> list[str]:
        return sorted({*classes_of(self.labels), *(self.base.card.classes if self.base else ())})

    def is_fine_tuned(self, stage: FitStage) -> bool:
        return bool(self.base) and stage.objective.kind == "frames"

    def classes_of(self, stage: FitStage) -> list[str]:
        """A fresh network has only the classes that the labels hold."""
        return self.classes if self.is_fine_tuned(stage) else classes_of(self.labels)

    @property
    def borrowed_folders(self) -> list[Path]:
        """Of the base model, and of an encoder that is not on the hub."""
        folders = [self.base and self.base.folder, self.recipe.encoder and Path(self.recipe.encoder.name)]
        return [folder for folder in folders if folder and folder.is_absolute()]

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
        key = labelled_key(self.clips, self.labels)
        return cache_key(key, self.base.card.weights) if self.base else key

    def stage_folder(self, index: int) -> Path:
        """Named by everything that the stage's result depends on."""
        recipe, stages = self.recipe, self.recipe.stages[: index + 1]
        data = self.fingerprint if recipe.up_to(index + 1).uses_unlabelled else self._labelled_key
        decoder = (recipe.decoder, self.fitted) if any(stage.kind == "detect" for stage in stages) else None
        # The detector does not depend on the probe, so it serves with and without an encoder.
        own = [
            stage
            for stage in stages
            if decoder or stage is stages[-1] or not getattr(stage, "is_probe", False)
        ]
        fits = [
            (recipe.network_of(s), recipe.training_of(s)) for s in own if isinstance(s, FitStage | AlignStage)
        ]
        encoder = recipe.encoder if any(getattr(stage, "is_probe", False) for stage in own) else None
        key = cache_key(data, self.validation, recipe.features, own, fits, decoder, encoder)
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

    def examples(self, labels: LabelTable, features: FeatureSettings | None = None) -> dict[Clip, Example]:
        """The clips that `labels` names, with their stored `features`: by default, the recipe's."""
        features = features or self.recipe.features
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
        if not path.exists():
            write_json(path, self)
        return path

    @staticmethod
    @lru_cache(1)
    def load(path: Path) -> TrainingJob:
        """The file is named by its content, so a worker parses it once for all its tasks."""
        return TrainingJob.model_validate_json(path.read_bytes())


def plan_training(
    corpus: Corpus,
    work: Path,
    *,
    recipe: str = "auto",
    changes: Sequence[str] = (),
    kept: Sequence[str] = (),
    from_model: Path | None = None,
    encoder: str | None = None,
) -> TrainingJob:
    """Settle the recipe and the validation clips, and check that the labels suit them.

    `kept` holds choices that `auto` made for an earlier model, which stand in place of new ones.
    `from_model` is a model's folder to fine-tune, and `encoder` a pretrained encoder's name or folder.
    """
    resolved, choices = load_recipe(recipe, changes), list[Choice]()
    if (from_model or encoder) and not resolved.adapts:
        raise InputError(f"--from and --encoder need the auto recipe, not {resolved.name}")
    if from_model and encoder:
        raise InputError("--from does not go with --encoder, whose probe would know only the new labels")
    if base := from_model and Base.of(from_model):
        kept = base.choices
        refuse(misspelt_labels(corpus.labels, base.card.classes))
    table = _usable(corpus.labels, resolved)
    _check_fit(corpus.clips, table, resolved, kinds={LabelKind.TIMED})
    clips, table = in_parts(corpus.clips, table)
    if resolved.adapts:
        resolved, choices = adapted_recipe(
            recipe,
            changes,
            clips,
            table,
            corpus.unlabelled,
            kept,
            pinned_encoder(encoder) if encoder else None,
        )
    if base:
        base.check(resolved)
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
        base=base,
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
    poorest, first = recipe.poorest_labels, next(iter(table.values()))
    if all(
        own.is_partial and all(mark.status is Status.UNSURE for mark in own.marks) for own in table.values()
    ):
        raise InputError(
            f"{first.origin}: time beside confirmed events is unknown, so there is no background to learn; "
            "mark some stretches absent or checked, or empty the status if every event is labelled"
        )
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
    chosen = [clip.name for clip in validation_split(clips, table, recipe.training.validation_share)]
    if not chosen and any(recipe.training_of(fit).patience for fit in recipe.fits):
        origin = table[clips[0].name].origin.rpartition(":")[0]
        raise InputError(f"{origin}: too few clips to set one aside for validation; label a class twice")
    return sorted(chosen)
