"""If the clips or labels have changed, train a challenger, and promote it if it beats the champion."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from sedcore.audio.probe import recall_probes, save_probes
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, write_json
from sedcore.base.outputs import Guard, real_path
from sedcore.base.places import remove_tree
from sedcore.datasets.corpus import Corpus, labelled_key, read_corpus, subset
from sedcore.datasets.splits import LastingSplit
from sedcore.features.pretrained import pinned_encoder
from sedcore.labels.table import classes_of
from sedcore.models.card import read_card
from sedcore.training.base_model import Base, feature_choices
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import KEEP_ANY_MODEL
from seqsed.operations.base import Executor, Observer, fields
from seqsed.operations.steps.gate import Champion, judge
from seqsed.operations.steps.training import train_job
from seqsed.operations.steps.trial import TABLE, Trial
from seqsed.storage.registry import Registry, Version, model_folder

HELD_OUT_FILE, PROBES_FILE = "held-out.json", "files.json"


class Request(fields.Trains, fields.ReadsLabels):
    audio: Path
    labels: fields.Labels = Field(min_length=1)
    registry: Path
    recipe: str = "auto"
    sources: Path | None = None
    from_model: Path | None = Field(
        None, description="A model to fine-tune, or the registry for its champion"
    )
    encoder: str | None = None

    @property
    def base(self) -> Path | None:
        """The registry itself has nothing to start from until it has a champion."""
        is_own = self.from_model and real_path(self.from_model) == real_path(self.registry)
        if not self.from_model or (is_own and Registry(self.registry).read().champion is None):
            return None
        return model_folder(self.from_model)


class Result(NamedTuple):
    """`version` is the new one, if there is one."""

    message: str
    skipped: list[str]
    version: Version | None = None


class Plan(NamedTuple):
    """`keys` are those of the data and the recipe. `registry_state` is what the plan was made against."""

    request: Request
    corpus: Corpus
    keys: tuple[str, str]
    registry_state: str
    split: LastingSplit
    held_out: Corpus
    job: TrainingJob


def read_data(request: Request) -> Corpus:
    """The checks that hold before there is enough to train on. A row may arrive before its audio."""
    request.check_device()
    (registry := Registry(request.registry)).check()
    load_recipe(request.recipe, request.recipe_changes)
    if base := request.base:
        Base.of(base)
    if request.encoder:
        pinned_encoder(request.encoder)
    recall_probes(registry.work / PROBES_FILE)
    reading = request.model_dump(include={"label_kind", "label_column", "sources"})
    corpus = read_corpus(request.audio, request.labels, skip_missing=True, **reading)
    save_probes(registry.work / PROBES_FILE, corpus.clips)
    return corpus


def plan(request: Request) -> Plan | Result:
    """With nothing new to train on, the result is known at once."""
    corpus, registry = read_data(request), Registry(request.registry)
    recipe = load_recipe(request.recipe, request.recipe_changes)
    keys = (
        labelled_key(corpus.clips, corpus.labels),
        cache_key(recipe, request.from_model and real_path(request.from_model), request.encoder),
    )
    state = registry.state()
    for entry in registry.read().versions:
        if (entry.fingerprint, entry.settings_key) == keys:
            message = f"Nothing new: version {entry.version} was made from the same clips, labels and recipe."
            return Result(message, corpus.skipped)
    split = LastingSplit.read(registry.split_file)
    training, held_out = (subset(corpus, side) for side in split.assign(corpus.clips, corpus.labels))
    job = _job(request, training, _standing_choices(request, training))
    return Plan(request, corpus, keys, state, split, held_out, job)


def _job(request: Request, corpus: Corpus, kept: list[str]) -> TrainingJob:
    work, changes = Registry(request.registry).work, [*request.recipe_changes, KEEP_ANY_MODEL]
    return plan_training(
        corpus,
        work,
        recipe=request.recipe,
        changes=changes,
        kept=kept,
        from_model=request.base,
        encoder=request.encoder,
    )


def _standing_choices(request: Request, training: Corpus) -> list[str]:
    """`auto`'s choices for the champion stand until a class is new, so that its features serve again."""
    registry = Registry(request.registry)
    if (champion := registry.read().champion) is None or request.base:
        return []
    before = (card := read_card(registry.model(champion))).recipe
    if not (before.adapts and load_recipe(request.recipe, request.recipe_changes).adapts):
        return []
    if not (new := set(classes_of(training.labels)) - set(card.classes)):
        return feature_choices(card)
    # A rare class hardly counts in a choice that is made on all the clips.
    rates = [before.features.sample_rate]
    for label in sorted(new):
        own = subset(training, (c for c in training.clips if label in training.labels[c.name].labels))
        with suppress(InputError):
            rates.append(_job(request, own, []).recipe.features.sample_rate)
    return [f"features.sample_rate={max(rates)}"]


def run(planned: Plan | Result, executor: Executor, observer: Observer) -> Result:
    if isinstance(planned, Result):
        return planned
    request, registry = planned.request, Registry(planned.request.registry)
    registry.create()
    with executor.turn(registry.work):
        # Another run may have added a version, or trained on more clips, before this one's turn came.
        current = planned if planned.registry_state == registry.state() else plan(request)
        if isinstance(current, Result):
            return current
        save_probes(registry.work / PROBES_FILE, current.corpus.clips)
        write_json(registry.split_file, current.split)
        executor.check([request.audio, *current.job.borrowed_folders], registry.folder)
        train_job(current.job, registry.challenger, Guard(overwrite=True), request.device, executor, observer)
        entry = _challenge(current, registry, executor, observer)
        _clear_up(registry, current.corpus)
    message = f"Version {entry.version} {entry.decision}, by {entry.measure}. {entry.reason.capitalize()}."
    return Result(message, current.corpus.skipped, entry)


def _challenge(plan: Plan, registry: Registry, executor: Executor, observer: Observer) -> Version:
    """Try the challenger and the champion on the held-out clips, and add the challenger with its verdict."""
    device, reference = plan.request.device, plan.held_out.labels
    trial = Trial(registry.challenger, plan.held_out, registry.work)
    found = trial.detect(executor, "Try the challenger", device)
    observer.examples(trial.draw_examples)
    write_json(registry.challenger / HELD_OUT_FILE, reference)
    # Someone may promote or roll back meanwhile. The challenger then meets the new champion.
    while True:
        index, champion = registry.read(), None
        if index.champion:
            rival = Trial(registry.model(index.champion), plan.held_out, registry.work)
            rival_found = rival.detect(executor, "Try the champion", device)
            judged_on = TABLE.validate_json((rival.model / HELD_OUT_FILE).read_bytes())
            champion = Champion(index.champion, rival.card.classes, rival_found, judged_on)
        entry = Version(
            **judge(reference, found, champion).model_dump(),
            version=len(index.versions) + 1,
            fingerprint=plan.keys[0],
            settings_key=plan.keys[1],
            recipe=trial.card.recipe.name,
            changes=plan.request.recipe_changes,
            training_clips=trial.card.data.clips,
            classes=trial.card.classes,
        )
        if registry.add_challenger(entry, judged_against=index.champion):
            return entry


def _clear_up(registry: Registry, corpus: Corpus) -> None:
    """Keep only what the next run can use: today's clips in the champion's and the latest features."""
    index, work = registry.read(), registry.work
    versions = {index.versions[-1].version, *index.champions[-1:]}
    recipes = (read_card(registry.model(version)).recipe for version in versions)
    stores = [front_end.store(work) for recipe in recipes for front_end in recipe.front_ends]
    kept = {work / "features", work / PROBES_FILE, *(store.folder for store in stores)}
    for path in {*work.iterdir(), *work.glob("features/*")} - kept:
        remove_tree(path)
    for store in stores:
        store.keep_only({clip.digest for clip in corpus.clips})
