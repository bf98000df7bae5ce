"""A training job as tasks. They import torch where they run, so that a flow's own process need not."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sedcore.audio.probe import Clip
from sedcore.audio.sharding import clip_shards
from sedcore.base.folders import MODEL
from sedcore.base.outputs import Guard
from sedcore.features.settings import FeatureSettings
from sedcore.models.card import ModelCard, read_card
from sedcore.models.history import Choice, Progress
from sedcore.training.job import TrainingJob
from seqsed.operations.base import PROCESS_LOCK, Call, Executor, Observer

REPORT_FILE = "report.html"


def extract_features(clips: Sequence[Clip], settings: FeatureSettings, work: Path) -> None:
    from sedcore.features.extract import store_features

    store_features(clips, settings, work)


def run_stage(job: Path, index: int, device: str, shares: bool, threads: int | None = None) -> list[int]:
    from sedcore.training import stages

    with PROCESS_LOCK:
        return stages.run_stage(TrainingJob.load(job), index, device=device, threads=threads, shares=shares)


def stage_call(title: str, job: Path, index: int, device: str, *, shares: bool = False) -> Call:
    return Call(title, partial(run_stage, job, index, device=device, shares=shares), trains=True)


def align_shard(number: int, job: Path, index: int) -> None:
    from sedcore.training import stages

    # Building a network draws from torch's generator, which a training in this process may be using.
    with PROCESS_LOCK:
        stages.align_shard(TrainingJob.load(job), index, number)


def publish_model(job: Path, out: Path, device: str) -> None:
    from sedcore.training import publish

    publish.publish_model(TrainingJob.load(job), out, device=device)


def draw_report(job: Path, model: Path) -> bytes:
    from seqsed.reports.verdict_page import verdict_page

    return verdict_page(TrainingJob.load(job), model)


def ensure_features(
    executor: Executor, title: str, clips: Sequence[Clip], settings: FeatureSettings, work: Path
) -> None:
    shards = clip_shards(settings.store(work).missing(clips), executor.workers)
    executor.map(title, extract_features, shards, settings=settings, work=work)


def train_job(
    job: TrainingJob, out: Path, guard: Guard, device: str, executor: Executor, observer: Observer
) -> ModelCard:
    """The features, stages and model that are still missing, each as a step."""
    _announce(job.choices, observer)
    for title, front_end in zip(("Training features", "Encoder"), job.recipe.front_ends, strict=False):
        ensure_features(executor, title, job.all_clips, front_end, job.work)
    manifest = job.save()
    for index, stage in enumerate(job.recipe.stages):
        if job.is_done(index):
            observer.say(f"Stage {stage.name}: reused")
        else:
            call = stage_call(f"Stage {stage.name}", manifest, index, device, shares=executor.workers > 1)
            if shards := _follow(call, stage.name, job.stage_folder(index), executor, observer):
                executor.map("Align the other clips", align_shard, shards, job=manifest, index=index)
                executor.complete([[stage_call("Gather the alignment", manifest, index, device)]])
    if is_reused := job.is_published_at(out):
        observer.say("Model: reused")
    else:
        publish = Call("Publish model", partial(publish_model, manifest, out.absolute(), device=device))
        with MODEL.replacing(out, guard):
            executor.complete([[publish]])
    if not (is_reused and (out / REPORT_FILE).exists()):
        (page,) = executor.complete([[Call("Verdict", partial(draw_report, manifest, out.absolute()))]])
        for objection in guard.within(out).write_unchanged({out / REPORT_FILE: page}):
            observer.say(objection)
    card = read_card(out)
    _announce([choice for choice in card.choices if choice not in job.choices], observer)
    if card.validation:
        observer.scores("validation", "the validation clips", card.validation)
    return card


def _announce(choices: Sequence[Choice], observer: Observer) -> None:
    for reason in dict.fromkeys(choice.reason for choice in choices):
        settings = (f"{choice.setting}={choice.value}" for choice in choices if choice.reason == reason)
        observer.say(f"Chose {', '.join(settings)}: {reason}")


def _follow(call: Call, stage: str, folder: Path, executor: Executor, observer: Observer) -> list[int]:
    """Run a stage, and pass on the progress that it writes to its `folder`."""

    def show(_share: float) -> None:
        progress = Progress.read(folder)
        step.update(progress.done, progress.describe(), progress.seconds_left)
        observer.training(stage, progress)

    with observer.step(call.title) as step:
        (shards,) = executor.complete([[call]], show)
        step.summary = Progress.read(folder).describe() or "done"
    observer.training(stage, Progress.read(folder), is_finished=True)
    return list(shards)
