"""Tasks that mix a corpus."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from sedcore.audio.survey import Clip, Surveys
from sedcore.mixing.plan import PlannedClip
from sedcore.mixing.render import write_clips
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import Role, store_sources
from seqsed.tasks.base import Shard, step_task, whole_process


@step_task("Prepare sources")
def prepare_sources(shard: Shard[Sequence[Clip]], work: Path, role: Role, settings: MixSettings) -> None:
    store_sources(shard.contents, work, role, settings)


@step_task("Render clips")
def render_clips(
    shard: Shard[Sequence[PlannedClip]], settings: MixSettings, work: Path, out: Path
) -> Shard[Surveys]:
    with whole_process() if settings.engine == "scaper" else nullcontext():
        return Shard(write_clips(shard.contents, settings, work, out))
