"""One round of re-training: what is new, the challenger's job, its entry, and clearing up."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sedcore.audio.survey import Clip, surveys_kept
from sedcore.base.errors import collected
from sedcore.base.files import cache_key, write_json
from sedcore.datasets.corpus import Corpus, labelled_key, read_corpus, subset
from sedcore.features.settings import FeatureSettings
from sedcore.labels.table import LabelKind, LabelTable, classes_of
from sedcore.models.card import ModelCard, read_card
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import KEEP_ANY_MODEL
from seqsed.operations.detection.trial import TABLE
from seqsed.operations.retraining.gate import Champion, judge
from seqsed.operations.retraining.sides import Sides
from seqsed.storage.registry import Registry, Version

SIDES_FILE, HELD_OUT_FILE, SURVEY_FILE = "sides.json", "held-out.json", "files.json"


@dataclass(frozen=True)
class Round:
    registry: Registry
    corpus: Corpus
    recipe: str
    changes: Sequence[str]

    @classmethod
    def read(
        cls,
        registry: Registry,
        audio: Path,
        labels: Sequence[Path],
        recipe: str,
        changes: Sequence[str],
        label_kind: LabelKind | None = None,
        label_column: str | None = None,
        sources: Path | None = None,
    ) -> Round:
        """In a folder that grows, a row may arrive before its audio. It waits for a later round."""
        registry.check()
        load_recipe(recipe, changes)
        with surveys_kept(registry.work / SURVEY_FILE):
            corpus = read_corpus(
                audio,
                labels,
                label_kind=label_kind,
                label_column=label_column,
                sources=sources,
                skip_missing=True,
            )
        return cls(registry, corpus, recipe, changes)

    @cached_property
    def _keys(self) -> tuple[str, str]:
        data = labelled_key(self.corpus.clips, self.corpus.labels)
        return data, cache_key(load_recipe(self.recipe, self.changes))

    def nothing_new(self) -> str | None:
        """Says so if some version was already made from this data and recipe."""
        for entry in self.registry.read().versions:
            if (entry.fingerprint, entry.settings_key) == self._keys:
                return (
                    f"Nothing new: version {entry.version} was made from the same clips, labels and recipe."
                )
        return None

    @cached_property
    def _dealt(self) -> tuple[Sides, list[Clip], list[Clip]]:
        sides = Sides.read(self.registry.folder / SIDES_FILE)
        return sides, *sides.deal(self.corpus)

    @property
    def held_out(self) -> Corpus:
        return subset(self.corpus, self._dealt[2])

    @property
    def features(self) -> FeatureSettings:
        """The challenger's."""
        return read_card(self.registry.challenger).recipe.features

    def plan(self) -> TrainingJob:
        training, kept = subset(self.corpus, self._dealt[1]), []
        if (champion := self.registry.read().champion) is not None:
            card = read_card(self.registry.model(champion))
            if card.recipe.adapts and load_recipe(self.recipe, self.changes).adapts:
                kept = self._standing_choices(card, training)
        return self._planned(training, kept)

    def _planned(self, corpus: Corpus, kept: Sequence[str] = ()) -> TrainingJob:
        changes = [*self.changes, KEEP_ANY_MODEL]
        return plan_training(corpus, self.registry.work, recipe=self.recipe, changes=changes, kept=kept)

    def _standing_choices(self, champion: ModelCard, training: Corpus) -> list[str]:
        """`auto`'s choices for the champion stand until a class is new, so that its features serve again."""
        before = champion.recipe
        if not (new := set(classes_of(training.labels)) - set(champion.classes)):
            kept = [f"features.{name}={value}" for name, value in before.features if value is not None]
            return [*kept, f"network.stride={before.network.stride}"]
        # A rare class hardly counts in a choice that is made on all the clips.
        rates = [before.features.sample_rate]
        for label in sorted(new):
            own = subset(
                training, (clip for clip in training.clips if label in training.labels[clip.name].labels)
            )
            with collected([]):
                rates.append(self._planned(own).recipe.features.sample_rate)
        return [f"features.sample_rate={max(rates)}"]

    def save_sides(self) -> None:
        write_json(self.registry.folder / SIDES_FILE, self._dealt[0])

    def enter(self, found: LabelTable, champion: int | None, champion_found: LabelTable) -> Version | None:
        """Judge the challenger by what it `found`, and add it. None if the champion has changed meanwhile."""
        registry, reference, rival = self.registry, self.held_out.labels, None
        if champion is not None:
            folder = registry.model(champion)
            judged_on = TABLE.validate_json((folder / HELD_OUT_FILE).read_bytes())
            rival = Champion(champion, read_card(folder).classes, champion_found, judged_on)
        card = read_card(registry.challenger)
        entry = Version(
            **judge(reference, found, rival).model_dump(),
            version=len(registry.read().versions) + 1,
            fingerprint=self._keys[0],
            settings_key=self._keys[1],
            recipe=card.recipe.name,
            changes=list(self.changes),
            training_clips=card.data.clips,
            classes=card.classes,
        )
        write_json(registry.challenger / HELD_OUT_FILE, reference)
        return entry if registry.add_challenger(entry, judged_against=champion) else None

    def clear_up(self) -> None:
        """Keep only what the next round can use: today's clips in the champion's and latest features."""
        index, work = self.registry.read(), self.registry.work
        versions = {index.versions[-1].version, *index.champions[-1:]}
        stores = [read_card(self.registry.model(version)).recipe.features.store(work) for version in versions]
        kept = {work / "features", work / SURVEY_FILE, *(store.folder for store in stores)}
        for path in {*work.iterdir(), *work.glob("features/*")} - kept:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        for store in stores:
            store.keep_only({clip.digest for clip in self.corpus.clips})
