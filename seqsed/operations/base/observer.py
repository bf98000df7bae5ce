"""Where an operation reports its progress: a console, Prefect's dashboard, a page, or nowhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sedcore.metrics.scores import Scores
    from sedcore.models.history import Progress


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


@dataclass
class Step:
    """One step of an operation. `summary` is what is said of it when it is done."""

    show: Callable[[float, str], None]
    summary: str = "done"
    started: float = field(default_factory=time.monotonic)

    def update(self, done: float, detail: str = "", seconds_left: float | None = None) -> None:
        """`done` runs from 0 to 1."""
        if seconds_left is None and done:
            seconds_left = (time.monotonic() - self.started) * (1 - done) / done
        left = "" if seconds_left is None else f"{duration(seconds_left)} left"
        self.show(done, ", ".join(filter(None, [f"{done:.0%}", detail, left])))


class Observer:
    """Shows nothing. A front overrides what it can show."""

    def say(self, text: str) -> None:
        """A line for whoever watches."""

    def warn(self, text: str) -> None:
        """A line that even a program which shows no progress must pass on."""
        self.say(text)

    def record(self, values: dict[str, Any]) -> None:
        """A result that cannot wait for the end of the run."""

    def link(self, key: str, address: str, text: str) -> None:
        """A page on which to follow the work."""

    @contextmanager
    def progress_bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        """Yields what takes the share that is done, and a description."""
        yield lambda done, detail: None

    def training(self, stage: str, progress: Progress, *, is_finished: bool = False) -> None:
        """How far a stage of a recipe has come."""

    def scores(self, key: str, where: str, scores: Scores) -> None:
        """A model's scores on the clips that `where` describes."""

    def examples(self, draw: Callable[[], str]) -> None:
        """Detections in clips that the model never trained on. `draw` gives their picture as a data URI."""

    @contextmanager
    def step(self, title: str) -> Iterator[Step]:
        with self.progress_bar(title) as show:
            yield (step := Step(show))
        self.say(f"{title}: {step.summary} ({duration(time.monotonic() - step.started)})")
