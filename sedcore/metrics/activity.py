"""Events counted by site and time, beside the effort: how long each place and hour was recorded."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from sedcore.labels.table import Event

type Grouping = Literal["site", "month", "day", "hour"]
type Group = tuple[str | int, ...]
HOUR = 3600


@dataclass
class Activity:
    """Counts for each group, which has one value for each of `by`."""

    by: Sequence[Grouping]
    seconds: dict[Group, float] = field(default_factory=lambda: defaultdict(float))
    events: Counter[tuple[Group, str]] = field(default_factory=Counter)

    def add(self, site: str, start: datetime, seconds: float, events: Sequence[Event]) -> None:
        """One recording. An event counts in the hour of its onset."""
        whole_hour = start.replace(minute=0, second=0, microsecond=0)
        lead, groups = (start - whole_hour).total_seconds(), list[Group]()
        while (edge := HOUR * len(groups)) < lead + seconds:
            time = whole_hour + timedelta(seconds=edge)
            values: dict[str, str | int] = {
                "site": site,
                "month": f"{time:%Y-%m}",
                "day": f"{time:%Y-%m-%d}",
                "hour": time.hour,
            }
            groups.append(tuple(values[name] for name in self.by))
            self.seconds[groups[-1]] += min(edge + HOUR, lead + seconds) - max(edge, lead)
        last = len(groups) - 1
        self.events.update((groups[min(last, int((lead + e.onset) / HOUR))], e.label) for e in events)

    def rows(self, classes: Sequence[str]) -> Iterator[tuple[Group, str, int, float]]:
        """For every recorded group and every class: the events, and the hours recorded."""
        for group, seconds in sorted(self.seconds.items()):
            yield from ((group, label, self.events[group, label], seconds / HOUR) for label in classes)
