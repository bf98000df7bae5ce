"""Tasks that make a model. They import torch on the worker, so that a flow's own process need not."""

from collections.abc import Sequence
from pathlib import Path

from distributed import get_worker

from sedcore.audio.survey import Clip
from sedcore.features.settings import FeatureSettings
from sedcore.training.job import TrainingJob
from seqsed.tasks.base import Shard, step_task, whole_process


@step_task("Extract features")
def extract_features(shard: Shard[Sequence[Clip]], settings: FeatureSettings, work: Path) -> None:
    from sedcore.features.extract import store_features

    store_features(shard.contents, settings, work)


@step_task("Time features")
def time_features(settings: FeatureSettings, work: Path) -> None:
    from sedcore.features.extract import measure_cost

    measure_cost(settings, work)


@step_task("Run stage")
def run_stage(job: Path, index: int, device: str, threads: int | None) -> None:
    from sedcore.training import stages

    with whole_process():
        threads = threads or get_worker().state.nthreads
        stages.run_stage(TrainingJob.load(job), index, device=device, threads=threads)


@step_task("Publish model")
def publish_model(job: Path, out: Path, device: str) -> None:
    from sedcore.training import stages

    stages.publish_model(TrainingJob.load(job), out, device=device)
