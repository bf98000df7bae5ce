"""An inbox day by day: how much came, which model heard it, and whether it drifted."""

from datetime import date
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sedcore.base.errors import collected
from sedcore.models.card import ModelCard
from sedcore.models.drift import drift
from seqsed.operations.steps.batch import Batch
from seqsed.storage.journal_index import DayTally, JournalIndex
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


def inbox_history(batch: Batch, index: JournalIndex, model: Path) -> list[Day]:
    """The latest days first. `model` is the path that the batch was given, which may be a registry's."""
    days = list(islice(index.days(), SHOWN_DAYS))
    models = {batch.key: (batch.model.card, None)} | _champions(batch, Registry(model))
    return [_day(day, tally, *models.get(key, (None, None))) for day, key, tally in days]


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


def _day(day: date, tally: DayTally, card: ModelCard | None, version: Version | None) -> Day:
    totals, drifted = tally.totals, None
    if totals.files and card and card.profile:
        drifted = [reading.measure for reading in drift(card.profile, totals.profile()) if reading.drifted]
    return Day(
        day, version, tally.files, tally.skipped, totals.seconds / 3600, totals.events.total(), drifted
    )
