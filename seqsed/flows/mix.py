"""Banks in, a labelled corpus out."""

from pathlib import Path

from sedcore.audio.sharding import clip_shards, even_shards
from sedcore.audio.survey import remember
from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import CORPUS
from sedcore.base.outputs import Guard
from sedcore.mixing.plan import make_plan, read_banks
from sedcore.mixing.render import save_plan
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import ROLES, source_store
from seqsed.flows.cluster import dask_cluster
from seqsed.flows.dashboard import watched_flow
from seqsed.tasks.mixing import prepare_sources, render_clips


@watched_flow("mix")
def mix(
    events: Path,
    scenes: Path,
    out: Path,
    settings: MixSettings | None = None,
    work: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Mix `out/train` and `out/test`. Returns why each source that was left out was left out."""
    settings = settings or MixSettings()
    banks = read_banks(events, scenes, settings)
    out, inputs = out.absolute(), [sound.clip.path for sound in (*banks.events, *banks.scenes)]
    guard = CORPUS.claim(out, Guard([events, scenes, *inputs], overwrite))
    work = (work or out / WORK_FOLDER).absolute()
    with dask_cluster(workers, scheduler, "cpu", [events, scenes], out) as cluster:
        for role in ROLES:
            new = source_store(work, role, settings).missing([sound.clip for sound in getattr(banks, role)])
            shards = clip_shards(new, cluster.workers)
            cluster.map(f"Prepare {role}", prepare_sources, shards, work=work, role=role, settings=settings)
        plan = make_plan(banks, settings, work)
        unrendered = even_shards(save_plan(plan, out, guard), cluster.workers)
        for written in cluster.map("Mix", render_clips, unrendered, settings=settings, work=work, out=out):
            remember(written.contents)
    return [*banks.skipped, *(f"{path}: is silent" for path in plan.silent)]
