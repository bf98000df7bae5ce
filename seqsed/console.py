"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LOG_SECONDS_VARIABLE = "SEQSED_LOG_SECONDS"
LOG_EVERY_SECONDS = float(os.environ.get(LOG_SECONDS_VARIABLE, 30))
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
# Each also gets every line, as a flow run's log does.
listeners: list[Callable[[str], None]] = []


def say(text: str, *, on_screen: bool = True) -> None:
    if on_screen:
        console.print(text)
    for listener in listeners:
        listener(text)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


class Step:
    """One step of a command. `summary` is what stays on the screen when it is done."""

    def __init__(self, title: str, bar: Progress) -> None:
        self.title, self.summary, self._bar = title, "", bar
        self._task = bar.add_task(title, total=1, detail="")
        self.started = self._logged = time.monotonic()

    def update(self, done: float, detail: str = "", seconds_left: float | None = None) -> None:
        now = time.monotonic()
        if seconds_left is None and done:
            seconds_left = (now - self.started) * (1 - done) / done
        left = "" if seconds_left is None else f"{duration(seconds_left)} left"
        detail = ", ".join(filter(None, [f"{done:.0%}", detail, left]))
        self._bar.update(self._task, completed=done, detail=detail)
        if not console.is_terminal and now - self._logged > LOG_EVERY_SECONDS:
            self._logged = now
            say(f"{self.title}: {detail}")


@contextmanager
def step(title: str) -> Iterator[Step]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[detail]}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        current = Step(title, bar)
        yield current
    say(f"{title}: {current.summary} ({duration(time.monotonic() - current.started)})")


def reused(title: str) -> None:
    say(f"{title}: reused")
