"""Train and detect with each recipe in each precision, compare with the CPU, and time a step."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from sedcore.base.devices import pick_device, precisions
from sedcore.base.errors import SeqsedError
from sedcore.base.folders import LABEL_FILES
from sedcore.datasets.corpus import TAGGED_SHARE, partly_labelled, read_corpus
from sedcore.mixing.synthetic import write_synthetic_bank
from sedcore.training.device_check import Comparison, compare_with_cpu, cpu_loss
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.publish import store_missing_features
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import KEEP_ANY_MODEL, AlignStage, FitStage, Recipe
from seqsed.operations import mix
from seqsed.operations.base import Executor, Observer, fields, perform
from seqsed.operations.compare import named_recipes

MIXING = {"clips": 150, "changes": ["clip_seconds=5", "min_events=1", "max_events=2"]}
EPOCH_STEPS = 60


class Request(fields.Request):
    device: fields.Device = "cuda"
    recipes: str | None = None
    changes: fields.Changes = []


class Plan(NamedTuple):
    """`changes` has those of each recipe, by the name that it was asked for by."""

    device: torch.device
    changes: dict[str, list[str]]


class Row(NamedTuple):
    """A run that failed has no `comparison`, and its error among its `faults`."""

    recipe: str
    precision: str
    comparison: Comparison | None
    faults: list[str]


def plan(request: Request) -> Plan:
    names = named_recipes(request.recipes)
    changes = {name: [*_brief(load_recipe(name, request.changes)), *request.changes] for name in names}
    return Plan(pick_device(request.device), changes)


def _brief(recipe: Recipe) -> Iterator[str]:
    """Changes that take every stage once, at the network's full size."""
    yield KEEP_ANY_MODEL
    for stage in recipe.stages:
        if isinstance(stage, FitStage | AlignStage):
            yield f"stages.{stage.name}.training.epochs=1"
            yield f"stages.{stage.name}.training.epoch_steps={EPOCH_STEPS}"
        if isinstance(stage, AlignStage):
            yield f"stages.{stage.name}.rounds={min(1, stage.rounds)}"
            yield f"stages.{stage.name}.starts=[{', '.join(stage.starts[-1:])}]"


def run(plan: Plan, executor: Executor, observer: Observer) -> list[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        events, scenes = write_synthetic_bank(Path(temporary, "bank"), variants=8, scenes=6)
        mixed = Path(temporary, "mix")
        perform(mix, MIXING | {"events": events, "scenes": scenes, "out": mixed})
        return [row for name in plan.changes for row in _check_recipe(plan, name, mixed, observer)]


def _check_recipe(plan: Plan, name: str, mixed: Path, observer: Observer) -> Iterator[Row]:
    job = _job(name, plan.changes[name], mixed)
    test = read_corpus(mixed / "test/audio", [mixed / "test" / LABEL_FILES["timed"]])
    labelled, loss = {clip: test.labels[clip.name] for clip in test.clips}, cpu_loss(job)
    for dtype in precisions(plan.device):
        precision = str(dtype).removeprefix("torch.")
        with observer.step(f"{name}, {precision}") as step:
            try:
                found = compare_with_cpu(job, labelled, job.work / "model", plan.device, dtype, loss)
                row = Row(name, precision, found, found.faults)
            except (RuntimeError, SeqsedError) as error:
                row = Row(name, precision, None, [str(error).partition("\n")[0]])
            step.summary = "; ".join(row.faults) or "agrees"
        # A stage's key does not hold the precision.
        shutil.rmtree(job.stage_folder(0).parent)
        yield row


def _job(name: str, changes: list[str], mixed: Path) -> TrainingJob:
    recipe = load_recipe(name, changes)
    corpus = read_corpus(mixed / "train/audio", [mixed / "train" / LABEL_FILES[recipe.cheap_labels()]])
    if recipe.needs_unlabelled:
        corpus = partly_labelled(corpus, TAGGED_SHARE)
    job = plan_training(corpus, mixed.with_name("work"), recipe=name, changes=changes)
    store_missing_features(job)
    return job
