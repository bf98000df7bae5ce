"""Audio and labels in, a model out."""

from collections.abc import Sequence
from pathlib import Path

from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import MODEL
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.table import LabelKind
from sedcore.models.card import read_card
from sedcore.models.history import Choice, Progress
from sedcore.training.job import TrainingJob, plan_training
from seqsed.console import reused, say, step
from seqsed.flows import dashboard
from seqsed.flows.cluster import Cluster, dask_cluster
from seqsed.flows.features import ensure_features
from seqsed.tasks.training import publish_model, run_stage


@dashboard.watched_flow("train")
def train(
    audio: Path,
    labels: list[Path],
    out: Path,
    recipe: str = "auto",
    changes: list[str] | None = None,
    unlabelled: list[Path] | None = None,
    label_kind: LabelKind | None = None,
    skip_missing: bool = False,
    work: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    label_column: str | None = None,
    sources: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Train `recipe`, with `changes` such as "training.epochs=5", and write the model to `out`."""
    MODEL.check(out, guard := Guard(labels, overwrite))
    out = out.absolute()
    corpus = read_corpus(
        audio,
        labels,
        unlabelled=unlabelled or (),
        label_kind=label_kind,
        label_column=label_column,
        sources=sources,
        skip_missing=skip_missing,
    )
    job = plan_training(corpus, work or out.parent / WORK_FOLDER, recipe=recipe, changes=changes or ())
    dashboard.show_skipped(corpus.skipped)
    with dask_cluster(workers, scheduler, device, [audio, *(unlabelled or ())], job.work) as cluster:
        train_job(cluster, job, out, device, guard)


def train_job(cluster: Cluster, job: TrainingJob, out: Path, device: str, guard: Guard) -> None:
    _announce(job.choices)
    ensure_features(cluster, "Training features", job.all_clips, job.recipe.features, job.work)
    manifest = job.save()
    for index in range(len(job.recipe.stages)):
        _run_stage(cluster, job, manifest, index, device)
    if job.is_published_at(out):
        reused("Model")
    else:
        with MODEL.replacing(out, guard):
            cluster.run("Publish model", publish_model, job=manifest, out=out, device=device)
    card = read_card(out)
    _announce([choice for choice in card.choices if choice not in job.choices])
    if card.validation:
        dashboard.show_scores("validation", "the validation clips", card.validation)


def _announce(choices: Sequence[Choice]) -> None:
    for reason in dict.fromkeys(choice.reason for choice in choices):
        settings = (f"{choice.setting}={choice.value}" for choice in choices if choice.reason == reason)
        say(f"Chose {', '.join(settings)}: {reason}")


def _run_stage(cluster: Cluster, job: TrainingJob, manifest: Path, index: int, device: str) -> None:
    title, folder = f"Stage {job.recipe.stages[index].name}", job.stage_folder(index)
    if job.is_done(index):
        reused(title)
        return
    display = dashboard.TrainingDisplay(job.recipe.stages[index].name)
    with step(title) as current:

        def show() -> None:
            progress = Progress.read(folder)
            current.update(progress.done, progress.describe(), progress.seconds_left)
            display.update(progress)

        threads = cluster.training_threads
        cluster.run(title, run_stage, show, job=manifest, index=index, device=device, threads=threads)
        current.summary = Progress.read(folder).describe() or "done"
    display.finish(Progress.read(folder))
