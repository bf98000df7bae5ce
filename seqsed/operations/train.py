"""Train a detector on audio and its labels."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from sedcore.audio.probe import recall_probes, save_probes
from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import MODEL
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import Corpus, read_corpus
from sedcore.labels.read import label_files
from sedcore.models.card import ModelCard
from sedcore.training.job import TrainingJob, plan_training
from seqsed.operations.base import Executor, Observer, fields
from seqsed.operations.steps.training import train_job
from seqsed.storage.saved_model import SavedModel

READING_OPTIONS = {"unlabelled", "label_kind", "label_column", "sources", "skip_missing"}
# --work may name a folder that holds a person's own files too.
PROBES_FILE = ".seqsed-probes.json"


class Request(fields.Trains, fields.ReadsLabels):
    audio: Path
    labels: fields.Labels = Field(min_length=1)
    out: Path
    recipe: str = "auto"
    unlabelled: fields.Paths = []
    sources: Path | None = None
    skip_missing: bool = False
    from_model: Path | None = None
    encoder: str | None = None
    work: Path | None = None
    overwrite: bool = False


class Plan(NamedTuple):
    request: Request
    corpus: Corpus
    job: TrainingJob
    guard: Guard


class Result(NamedTuple):
    card: ModelCard
    skipped: list[str]


def plan(request: Request) -> Plan:
    guard = Guard([file for labels in request.labels for file in label_files(labels)], request.overwrite)
    base = SavedModel(request.from_model) if request.from_model else None
    MODEL.check(request.out, guard := guard.reading(*base.files) if base else guard)
    request.check_device()
    reading = request.model_dump(include=READING_OPTIONS)
    work = request.work or request.out.absolute().parent / WORK_FOLDER
    recall_probes(work / PROBES_FILE)
    corpus = read_corpus(request.audio, request.labels, **reading)
    job = plan_training(
        corpus,
        work,
        recipe=request.recipe,
        changes=request.recipe_changes,
        from_model=base.folder if base else None,
        encoder=request.encoder,
    )
    return Plan(request, corpus, job, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, corpus = plan.request, plan.corpus
    if corpus.unused:
        observer.say(f"{corpus.unused} audio files have no row in the labels, and are left out.")
    executor.check([request.audio, *request.unlabelled, *plan.job.borrowed_folders], plan.job.work)
    card = train_job(plan.job, request.out, plan.guard, request.device, executor, observer)
    save_probes(plan.job.work / PROBES_FILE, [*corpus.clips, *corpus.unlabelled])
    return Result(card, corpus.skipped)
