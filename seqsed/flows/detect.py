"""A model and audio in, events out, in shards."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sedcore.audio.find import find_all_audio
from sedcore.audio.sharding import file_shards
from sedcore.audio.survey import Clip
from sedcore.base.outputs import Guard
from sedcore.labels.table import Format
from sedcore.models.card import read_card
from seqsed.console import say
from seqsed.flows import dashboard
from seqsed.flows.cluster import Cluster, dask_cluster
from seqsed.flows.features import ensure_features
from seqsed.flows.parameters import Changes, Device, Overwrite, Scheduler, Workers, as_list
from seqsed.operations.detection.batch import Batch, inbox_record
from seqsed.operations.detection.delivery import Delivery
from seqsed.operations.detection.trial import DetectionShard, detection_shards
from seqsed.storage.registry import model_files
from seqsed.tasks.trial import detect_events, detect_in_files
from seqsed.turns import own_turn


@dashboard.watched_flow("detect")
def detect(
    model: Annotated[Path, Field(description="A model's folder, or a registry's for its champion")],
    audio: Annotated[Path | list[Path], Field(description="An audio file or folder, or a list of them")],
    out: Annotated[Path, Field(description="Where to write the events")],
    format: Annotated[Format | None, Field(description="By the ending of out if not given, else tsv")] = None,
    min_confidence: Annotated[float, Field(ge=0, le=1, description="Leave out less confident events")] = 0,
    report: Annotated[Path | None, Field(description="Also write this page of playable events")] = None,
    inbox: Annotated[
        bool | None,
        Field(
            description="Do each file once, and keep earlier rows. On if scheduled, or if out is an inbox's"
        ),
    ] = None,
    changes: Changes = None,
    device: Device = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
    channel: Annotated[int | None, Field(ge=1, description="One channel, from 1; else all are mixed")] = None,
    overwrite: Overwrite = False,
) -> list[str]:
    """Find events in recordings, and compare them with the training data for drift."""
    inbox = (dashboard.is_scheduled() or inbox_record(out).is_dir()) if inbox is None else inbox
    batch = Batch.of(model, out, changes=changes or (), channel=channel, inbox=inbox)
    with own_turn(out, may_skip=dashboard.is_scheduled()) as has_turn:
        if not has_turn:
            return []
        paths = find_all_audio(as_list(audio), may_be_empty=inbox)
        guard = Guard([*paths.values(), *model_files(model)], overwrite)
        delivery = Delivery(batch, paths, out, format, min_confidence, report, guard)
        delivery.check()
        if pending := batch.pending(paths):
            with dask_cluster(
                workers, scheduler, device, [batch.model, *as_list(audio)], batch.journal.parent
            ) as cluster:
                cluster.map(
                    "Detect",
                    detect_in_files,
                    file_shards(pending, cluster.workers),
                    batch=batch,
                    device=device,
                )
        outcome = batch.outcome(paths, pending)
        table, skipped = delivery.hand_over(outcome)
    rows = [{"file": name, **event._asdict()} for name in outcome.new for event in table[name].events]
    say(f"{len(rows)} events in {len(outcome.new)} new files" if pending or not inbox else "Nothing new.")
    dashboard.show_table("detections", "Events found", rows)
    dashboard.show_skipped(skipped)
    dashboard.show_drift(out.absolute(), outcome.drift)
    return skipped


def detect_stored(
    cluster: Cluster, title: str, model: Path, clips: Sequence[Clip], work: Path, device: str
) -> list[DetectionShard]:
    """For clips that other models are tried on too: their features and events are kept under `work`."""
    shards = detection_shards(model, clips, work)
    ensure_features(cluster, f"{title}: features", clips, read_card(model).recipe.features, work)
    cluster.map(title, detect_events, [shard for shard in shards if not shard.result.exists()], device=device)
    return shards
