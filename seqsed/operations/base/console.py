"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rich.console
from rich.progress import BarColumn, Progress, TextColumn

from seqsed.operations.base.observer import Observer

LOG_EVERY_SECONDS = 30
screen = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Console(Observer):
    def say(self, text: str) -> None:
        screen.print(text)

    def record(self, values: dict[str, Any]) -> None:
        print(json.dumps(values, ensure_ascii=False), flush=True)

    @contextmanager
    def progress_bar(self, title: str) -> Iterator[Callable[[float, str], None]]:
        name, details = (TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[detail]"))
        columns = name, BarColumn(), details
        with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
            task, logged_at = bar.add_task(title, total=1, detail=""), time.monotonic()

            def show(done: float, detail: str) -> None:
                nonlocal logged_at
                bar.update(task, completed=done, detail=detail)
                if not screen.is_terminal and time.monotonic() - logged_at > LOG_EVERY_SECONDS:
                    logged_at = time.monotonic()
                    self.say(f"{title}: {detail}")

            yield show
