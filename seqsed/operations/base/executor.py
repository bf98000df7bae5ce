"""What runs an operation's shards. This one uses the calling process, and `seqsed.tasks` has one for Dask."""

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import Timeout

from sedcore.base.errors import SeqsedError
from sedcore.base.outputs import is_stream, real_path
from sedcore.base.places import locked
from seqsed.operations.base.observer import Observer

type OnWait = Callable[[float], None]
POLL_SECONDS = 0.5
# torch's seed and SoX belong to the whole process, and a user's Dask worker may have several threads.
PROCESS_LOCK = threading.Lock()


@dataclass(frozen=True)
class Call:
    """One task. `work` must pickle, and be safe to repeat. One that `trains` takes `threads`."""

    title: str
    work: partial[Any]
    trains: bool = False


class BusyError(SeqsedError):
    """Another run has the output, and this one would rather not wait."""


def sharded(
    title: str, function: Callable[..., Any], shards: Sequence[Any], **shared: Any
) -> list[list[Call]]:
    """A chain of one call for each shard."""
    return [
        [Call(f"{title} {number}/{len(shards)}", partial(function, shard, **shared))]
        for number, shard in enumerate(shards, start=1)
    ]


@dataclass
class Executor:
    """One that `may_skip` gives up its turn if the output is busy, so that scheduled runs do not pile up."""

    observer: Observer
    may_skip: bool = False
    workers: int = 1

    def check(self, reads: Sequence[Path], writes: Path | None) -> None:
        """Refuse workers that cannot reach these paths, or are otherwise unfit."""

    def complete(self, chains: Sequence[Sequence[Call]], on_wait: OnWait = lambda _: None) -> list[Any]:
        """Run each chain's calls in order. Results are in no order, and the first failure is raised.

        `on_wait` gets the share that is done. Here, a function that takes `on_progress` can refine it.
        """
        calls, results = [call for chain in chains for call in chain], list[Any]()

        def report(share: float = 0) -> None:
            on_wait((len(results) + share) / len(calls))

        for call in calls:
            reports = "on_progress" in inspect.signature(call.work).parameters
            with _repeating(report) if call.trains else nullcontext():
                results.append(call.work(on_progress=report) if reports else call.work())
            report()
        return results

    def run_step(self, title: str, chains: Sequence[Sequence[Call]]) -> list[Any]:
        """`complete`, as a step with a progress bar."""
        if not any(chains):
            self.observer.say(f"{title}: reused")
            return []
        with self.observer.step(title) as step:
            return self.complete(chains, step.update)

    def map[R](self, title: str, function: Callable[..., R], shards: Sequence[Any], **shared: Any) -> list[R]:
        return self.run_step(title, sharded(title, function, shards, **shared))

    @contextmanager
    def turn(self, output: Path | None) -> Iterator[None]:
        """One run at a time on one output."""
        if output is None or is_stream(output):
            yield
            return
        lock = (place := real_path(output)).with_name(f".{place.name}.lock")
        with ExitStack() as held:
            try:
                held.enter_context(locked(lock, blocking=False))
            except Timeout:
                if self.may_skip:
                    raise BusyError(f"Another run is working on {output}; skipping.") from None
                self.observer.say(f"Another run is working on {output}; waiting.")
                held.enter_context(locked(lock))
            yield


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    def repeat() -> None:
        while not finished.wait(POLL_SECONDS):
            action()

    finished = threading.Event()
    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def perform(operation: Any, options: Mapping[str, Any], observer: Observer | None = None) -> Any:
    """Check, plan and run `operation`, which is its module, in this process."""
    plan, observer = operation.plan(operation.Request.of(**options)), observer or Observer()
    return operation.run(plan, Executor(observer), observer)
