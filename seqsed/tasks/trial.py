"""Tasks that detect, score and report."""

from pathlib import Path

from seqsed.operations.detection.batch import Batch
from seqsed.operations.detection.trial import DetectionShard, ScoreShard, TrialReport
from seqsed.tasks.base import Shard, step_task


@step_task("Detect events")
def detect_events(shard: Shard[DetectionShard], device: str) -> None:
    shard.contents.run(device)


@step_task("Detect in files")
def detect_in_files(shard: Shard[dict[str, Path]], batch: Batch, device: str) -> None:
    batch.run(shard.contents, device=device)


@step_task("Score clips")
def score_clips(shard: Shard[ScoreShard]) -> None:
    shard.contents.run()


@step_task("Write report")
def write_report(shard: Shard[TrialReport]) -> None:
    shard.contents.run()
