"""An inbox day by day: how much came, which model heard it, and whether it drifted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from sedcore.base.errors import collected
from sedcore.models.card import ModelCard
from sedcore.models.drift import Profile, drift
from seqsed.operations.steps.batch import Batch
from seqsed.storage.journal import Entry, written_at
from seqsed.storage.registry import Registry, Version

SHOWN_DAYS = 60


class Day(NamedTuple):
    """The files that were last written on one UTC day, and that one model heard.

    `version` is None without a registry, and `drifted` if that model's profile is not at hand.
    """

    day: date
    version: Version | None
    files: int
    skipped: int
    hours: float
    events: int
    drifted: list[str] | None


def inbox_history(batch: Batch, entries: Mapping[str, Entry], model: Path) -> list[Day]:
    """The latest days first. `model` is the path that the batch was given, which may be a registry's."""
    groups = defaultdict[tuple[date, str], list[Entry]](list)
    for entry in entries.values():
        if entry.stamp:
            groups[written_at(entry.stamp).date(), entry.model].append(entry)
    # The sort is stable, so one day's models stay in the order of their use.
    latest = reversed(sorted(groups, key=lambda group: group[0])[-SHOWN_DAYS:])
    models = {batch.key: (batch.model.card, None)} | _champions(batch, Registry(model))
    return [_day(day, groups[day, key], *models.get(key, (None, None))) for day, key in latest]


def _champions(batch: Batch, registry: Registry) -> dict[str, tuple[ModelCard, Version | None]]:
    """The recent ones, by the key that their entries have."""
    index, found = registry.read(), dict[str, tuple[ModelCard, Version | None]]()
    versions = {entry.version: entry for entry in index.versions}
    for number in {promotion.version for promotion in index.history[-SHOWN_DAYS:]}:
        # An old version's folder may have been deleted.
        with collected([]):
            own = Batch.of(
                registry.model(number),
                None,
                changes=batch.model.changes,
                channel=batch.channel,
                latency=batch.latency,
            )
            found[own.key] = own.model.card, versions[number]
    return found


def _day(day: date, entries: Sequence[Entry], card: ModelCard | None, version: Version | None) -> Day:
    results, drifted = [entry.result for entry in entries if entry.result], None
    if results and card and card.profile:
        drifted = [reading.measure for reading in drift(card.profile, Profile.of(results)) if reading.drifted]
    return Day(
        day,
        version,
        files=len(entries),
        skipped=sum(bool(entry.notice) for entry in entries),
        hours=sum(result.seconds for result in results) / 3600,
        events=sum(len(result.found.events) for result in results),
        drifted=drifted,
    )
