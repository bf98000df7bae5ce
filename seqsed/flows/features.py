"""The feature step that flows share."""

from collections.abc import Sequence
from pathlib import Path

from sedcore.audio.sharding import clip_shards
from sedcore.audio.survey import Clip
from sedcore.features.settings import FeatureSettings
from seqsed.flows.cluster import Cluster
from seqsed.tasks.training import extract_features


def ensure_features(
    cluster: Cluster, title: str, clips: Sequence[Clip], settings: FeatureSettings, work: Path
) -> None:
    shards = clip_shards(settings.store(work).missing(clips), cluster.workers)
    cluster.map(title, extract_features, shards, settings=settings, work=work)
