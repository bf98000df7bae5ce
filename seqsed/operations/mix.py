"""Mix a labelled corpus from banks of events and scenes."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from sedcore.audio.probe import Probes, remember
from sedcore.audio.sharding import clip_shards, even_shards
from sedcore.base.errors import InputError
from sedcore.base.files import WORK_FOLDER
from sedcore.base.folders import CORPUS
from sedcore.base.objects.path import ObjectPath
from sedcore.base.outputs import Guard
from sedcore.mixing.plan import Banks, PlannedClip, make_plan, read_banks
from sedcore.mixing.render import save_plan, write_clips
from sedcore.mixing.scaper_engine import import_scaper
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import ROLES, source_store, store_sources
from sedcore.models.overrides import apply_changes
from seqsed.operations.base import PROCESS_LOCK, Executor, Observer, fields

PREFIX = "mix."


class Mixes(fields.Tuned):
    out: Path
    clips: int = Field(3000, ge=2)
    snr: float = 0
    overlap: bool = False
    engine: Literal["numpy", "scaper"] = "numpy"
    overwrite: bool = False

    def mix_settings(self, changes: Sequence[str]) -> MixSettings:
        values = self.model_dump(include={"clips", "overlap", "engine"})
        values |= {"seed": self.seed or 0, "snr_db": self.snr}
        return MixSettings.parse(apply_changes(values, [c.removeprefix(PREFIX) for c in changes]), "mixing")


class MixesAndTrains(Mixes, fields.Trains):
    """Changes that begin with `mix.` are the mixer's, and the others the recipe's."""

    @property
    def mix_changes(self) -> list[str]:
        return [change for change in self.changes if change.startswith(PREFIX)]

    @property
    def recipe_changes(self) -> list[str]:
        return [change for change in super().recipe_changes if not change.startswith(PREFIX)]


class Request(Mixes):
    events: Path
    scenes: Path


class Plan(NamedTuple):
    locations: list[Path]
    banks: Banks
    settings: MixSettings
    out: Path
    work: Path
    guard: Guard


class Result(NamedTuple):
    split_sizes: dict[str, int]
    skipped: list[str]


def plan(request: Request) -> Plan:
    return plan_corpus(request, request.events, request.scenes, request.mix_settings(request.changes))


def plan_corpus(request: Mixes, events: Path, scenes: Path, settings: MixSettings, folder: str = "") -> Plan:
    """For a corpus in this `folder` of the request's output."""
    CORPUS.check(out := request.out / folder, guard := Guard([events, scenes], request.overwrite))
    if settings.engine == "scaper":
        if isinstance(out, ObjectPath):
            raise InputError(f"{out}: scaper reads and writes only local files; use --engine numpy")
        import_scaper()
    banks = read_banks(events, scenes, settings)
    guard = guard.reading(*(sound.clip.path for sound in (*banks.events, *banks.scenes)))
    work = request.out.absolute() / WORK_FOLDER
    return Plan([events, scenes], banks, settings, out.absolute(), work, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    settings, out, work = plan.settings, plan.out, plan.work
    guard = CORPUS.claim(out, plan.guard)
    executor.check(plan.locations, out)
    for role in ROLES:
        new = source_store(work, role, settings).missing([sound.clip for sound in getattr(plan.banks, role)])
        shards = clip_shards(new, executor.workers)
        executor.map(f"Prepare {role}", store_sources, shards, work=work, role=role, settings=settings)
    corpus = make_plan(plan.banks, settings, work)
    unrendered = even_shards(save_plan(corpus, out, guard), executor.workers)
    for written in executor.map("Mix", render_clips, unrendered, settings=settings, work=work, out=out):
        remember(written)
    return Result(settings.split_sizes, [*plan.banks.skipped, *(f"{p}: is silent" for p in corpus.silent)])


def render_clips(clips: Sequence[PlannedClip], settings: MixSettings, work: Path, out: Path) -> Probes:
    with PROCESS_LOCK if settings.engine == "scaper" else nullcontext():
        return write_clips(clips, settings, work, out)
