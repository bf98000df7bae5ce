"""A model and audio in, events out, in shards."""

from pathlib import Path

from prefect import flow

from sedcore.audio import find_audio, survey
from sedcore.card import read_card
from sedcore.files import WORK_FOLDER
from sedcore.labels.write import write_labels
from sedcore.trial import DetectionShard, all_detections, detection_shards
from seqsed.flows.cluster import SHARD_CLIPS, dask_cluster
from seqsed.flows.features import ensure_features
from seqsed.tasks.trial import detect_events


@flow(name="detect")
def detect(
    model: Path,
    audio: Path,
    out: Path,
    work: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[DetectionShard]:
    """Write the events that `model` finds in `audio` to the table `out`."""
    features, clips = read_card(model).recipe.features, survey(find_audio(audio))
    work = (work or out.parent / WORK_FOLDER).absolute()
    shards = detection_shards(model.absolute(), clips, work, SHARD_CLIPS // 2)
    with dask_cluster(workers, scheduler) as cluster:
        ensure_features(cluster, "Detection features", clips, features, work)
        cluster.map("Detect", detect_events, [s for s in shards if not s.result.exists()], device=device)
    write_labels(out, all_detections(shards))
    return shards
