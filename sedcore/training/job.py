"""A training job: checked inputs, and the folder of each stage. Nothing here needs torch."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from sedcore.audio import Clip, find_audio, survey
from sedcore.card import read_card
from sedcore.errors import InputError, refuse
from sedcore.files import cache_key, stable_fraction, write_json
from sedcore.labels.checks import lookalike_labels, rows_without_audio
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind, LabelTable, classes_of, reduce_table
from sedcore.recipes.load import load_recipe
from sedcore.recipes.schema import Recipe
from sedcore.training.progress import Progress

STAGE_DONE = "done"


class TrainingJob(BaseModel, frozen=True):
    """All that the stages of a recipe may know."""

    recipe: Recipe
    clips: list[Clip]
    labels: LabelTable
    validation: list[str]
    work: Path

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(self.labels)

    @cached_property
    def fingerprint(self) -> str:
        """Of the audio's content and the labels, wherever the files are."""
        labels = ((clip, self.labels[clip.name]) for clip in self.clips)
        return cache_key([(clip.name, clip.digest, replace(given, origin="")) for clip, given in labels])

    def stage_folder(self, index: int) -> Path:
        """Named by everything that the stage's result depends on."""
        stages = self.recipe.stages[: index + 1]
        settings = self.recipe.model_dump(include={"features", "network", "training"})
        return self.work / "stages" / f"{stages[-1].name}-{cache_key(self.fingerprint, settings, stages)}"

    def is_done(self, index: int) -> bool:
        return (self.stage_folder(index) / STAGE_DONE).exists()

    def is_published_at(self, folder: Path) -> bool:
        try:
            card = read_card(folder)
        except InputError:
            return False
        is_same = card.recipe == self.recipe and card.data.fingerprint == self.fingerprint
        return is_same and card.history == self.history() and (folder / card.weights).is_file()

    def history(self) -> dict[str, Progress]:
        return {stage.name: Progress.read(self.stage_folder(i)) for i, stage in enumerate(self.recipe.stages)}

    def save(self) -> Path:
        path = self.work / "jobs" / f"{cache_key(self)}.json"
        write_json(path, self)
        return path

    @classmethod
    def load(cls, path: Path) -> "TrainingJob":
        return cls.model_validate_json(path.read_bytes())


def plan_training(
    audio: Path,
    labels: Path,
    work: Path,
    *,
    recipe: str = "auto",
    changes: Sequence[str] = (),
    label_kind: LabelKind | None = None,
) -> TrainingJob:
    """Read and check everything that training needs. Audio with no row in `labels` is left out."""
    chosen = load_recipe(recipe, changes)
    paths = find_audio(audio)
    table = reduce_table(read_labels(labels, kind=label_kind), chosen.labels)
    refuse(rows_without_audio(table, paths, audio) + lookalike_labels(table))
    if not classes_of(table):
        raise InputError(f"{labels}: holds no events to learn from")
    clips = survey({name: path for name, path in paths.items() if name in table})
    refuse(_sequences_too_long(clips, table, chosen))
    validation = _validation_names(clips, table, chosen.training.validation_share)
    return TrainingJob(recipe=chosen, clips=clips, labels=table, validation=validation, work=work.absolute())


def _sequences_too_long(clips: Sequence[Clip], table: LabelTable, recipe: Recipe) -> list[str]:
    stride = math.prod(block.time_stride for block in recipe.network_of(recipe.fits[0]).blocks)
    clock, problems = recipe.features.clock.strided(stride), []
    for clip in clips:
        labels = table[clip.name]
        needed = len(labels.tokens) + sum(first == second for first, second in pairwise(labels.tokens))
        if needed > clock.frame_count(clip.seconds):
            problems.append(
                f"{labels.origin}: the {len(labels.tokens)} labels of '{clip.name}' need {needed} frames of "
                f"{1000 * clock.frame_seconds:g} ms, but it lasts {clip.seconds:.2f} s; "
                "check the row, or lower features.hop_ms"
            )
    return problems


def _validation_names(clips: Sequence[Clip], table: LabelTable, share: float) -> list[str]:
    """Clips chosen by a hash of their content, except one that holds the last examples of a class."""
    copies: dict[str, list[str]] = {}
    for clip in sorted(clips, key=lambda clip: stable_fraction(f"validation {clip.digest}")):
        copies.setdefault(clip.digest, []).append(clip.name)
    classes = {digest: {c for name in names for c in table[name].labels} for digest, names in copies.items()}
    left = Counter(label for labels in classes.values() for label in labels)
    chosen: list[str] = []
    for digest, names in copies.items():
        if chosen and stable_fraction(f"validation {digest}") >= share:
            break
        if all(left[label] > 1 for label in classes[digest]):
            left.subtract(classes[digest])
            chosen += names
    if not chosen:
        origin = table[clips[0].name].origin.rpartition(":")[0]
        raise InputError(f"{origin}: too few clips to set one aside for validation; label a class twice")
    return sorted(chosen)
