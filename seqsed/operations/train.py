"""Audio and its labels in, a model out."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import MODEL
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import Corpus, read_corpus
from sedcore.labels.read import label_files
from sedcore.models.card import ModelCard
from sedcore.training.job import TrainingJob, plan_training
from seqsed.operations.base import request as r
from seqsed.operations.base.executor import Executor
from seqsed.operations.base.observer import Observer
from seqsed.operations.steps.training import train_job


class Request(r.Trains, r.ReadsLabels):
    audio: r.Audio
    labels: r.Labels = Field(min_length=1)
    out: Path = Field(description="The model folder to write")
    recipe: r.RecipeName = "auto"
    unlabelled: r.Unlabelled = []
    sources: r.Sources = None
    skip_missing: r.SkipMissing = False
    work: Path | None = Field(None, description="For features and checkpoints; beside the model if not given")
    overwrite: r.Overwrite = False


@dataclass(frozen=True)
class Plan:
    request: Request
    corpus: Corpus
    job: TrainingJob
    guard: Guard


@dataclass(frozen=True)
class Result:
    card: ModelCard
    skipped: list[str]


def plan(request: Request) -> Plan:
    guard = Guard([file for labels in request.labels for file in label_files(labels)], request.overwrite)
    MODEL.check(request.out, guard)
    request.check_device()
    reading = request.model_dump(
        include={"unlabelled", "label_kind", "label_column", "sources", "skip_missing"}
    )
    corpus = read_corpus(request.audio, request.labels, **reading)
    work = request.work or request.out.absolute().parent / WORK_FOLDER
    job = plan_training(corpus, work, recipe=request.recipe, changes=request.recipe_changes)
    return Plan(request, corpus, job, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, corpus = plan.request, plan.corpus
    if corpus.unused:
        observer.say(f"{corpus.unused} audio files have no row in the labels, and are left out.")
    executor.check([request.audio, *request.unlabelled], plan.job.work)
    return Result(
        train_job(plan.job, request.out, plan.guard, request.device, executor, observer), corpus.skipped
    )
