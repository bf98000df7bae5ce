"""What a user asks to compare."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from sedcore.base.settings import Settings
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.table import LabelKind
from sedcore.mixing.settings import MixSettings
from seqsed.operations.comparison.design import ALL_RECIPES, Design
from seqsed.operations.options import MIX_AND_RECIPE, mix_and_recipe


class CompareRequest(Settings):
    """The data is either two banks, or a corpus of audio with labels."""

    recipes: list[str] = Field(list(ALL_RECIPES), min_length=1)
    changes: list[str] = []
    folds: int = Field(4, ge=0, le=20, description="With 0, every recipe is scored on the test split")
    events: Path | None = None
    scenes: Path | None = None
    mixing: MixSettings = MixSettings()
    audio: Path | None = None
    labels: list[Path] = []
    unlabelled: list[Path] = []
    sources: Path | None = None
    test_audio: Path | None = None
    test_labels: Path | None = None
    label_kind: LabelKind | None = None
    label_column: str | None = None
    skip_missing: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From the options of the command or the flow, among which others may be."""
        values = {name: options[name] for name in cls.model_fields if options.get(name) is not None}
        values["mixing"], values["changes"] = mix_and_recipe(*(options[name] for name in MIX_AND_RECIPE))
        if recipes := values.pop("recipes", None):
            values["recipes"] = [name.strip() for name in recipes.split(",")]
        return cls.parse(values, "compare")

    @model_validator(mode="after")
    def _has_one_kind_of_data(self) -> Self:
        banks, corpus = (self.events, self.scenes), (self.audio, self.labels)
        test = (self.test_audio, self.test_labels)
        if not ((all(banks) and not any((*corpus, *test, self.sources))) or (all(corpus) and not any(banks))):
            raise ValueError("give either --events and --scenes, or --audio and --labels")
        if any(test) != all(test):
            raise ValueError("--test-audio and --test-labels go together")
        if self.folds == 1:
            raise ValueError("--folds must be 0, or at least 2")
        return self

    @property
    def mixing_in_folds(self) -> MixSettings:
        return self.mixing.model_copy(update={"folds": max(1, self.folds)})

    def design(self, mixed: Path) -> Design:
        """Read the corpus: the user's own, or the one mixed from the banks into `mixed`."""
        if self.audio is None:
            training = read_corpus(
                mixed / "train/audio", [mixed / "train/strong.tsv"], unlabelled=self.unlabelled
            )
            count = len(training.clips)
            folds = {MixSettings.clip_name("train", i): i % self.mixing_in_folds.folds for i in range(count)}
            test = read_corpus(mixed / "test/audio", [mixed / "test/strong.tsv"])
            return Design(training, test, folds, self.folds, self.mixing.overlap)
        corpus = read_corpus(
            self.audio,
            self.labels,
            unlabelled=self.unlabelled,
            label_kind=self.label_kind,
            label_column=self.label_column,
            sources=self.sources,
            skip_missing=self.skip_missing,
        )
        given_test = None
        if self.test_audio and self.test_labels:
            given_test = read_corpus(
                self.test_audio,
                [self.test_labels],
                label_column=self.label_column,
                skip_missing=self.skip_missing,
            )
        return Design.by_source(corpus, given_test, self.folds)
