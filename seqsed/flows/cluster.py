"""The Dask cluster that a flow and its subflows share."""

import logging
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import dask
import distributed
from dask.system import CPU_COUNT
from prefect import Task
from prefect.settings import get_current_settings
from prefect_dask import DaskTaskRunner

from sedcore.base.errors import SeqsedError
from seqsed.console import reused, say, step
from seqsed.flows.dashboard import show_link
from seqsed.flows.remote import GPU, check_cluster
from seqsed.tasks.base import Shard
from seqsed.tasks.training import run_stage
from seqsed.workers import ENVIRONMENT, START_METHOD

POLL_SECONDS = 0.5
# How long a cluster may be without a worker that could do the waiting work.
DESERTED_SECONDS = 60
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.multiprocessing-method": START_METHOD,
    "distributed.nanny.pre-spawn-environ": ENVIRONMENT,
}

_shared: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


class Call(NamedTuple):
    title: str
    task: Task[..., Any]
    arguments: dict[str, Any]


class Cluster:
    """Connects to `scheduler`, or starts local workers when the first task is submitted."""

    def __init__(self, workers: int | None, scheduler: str | None, stack: ExitStack) -> None:
        self.scheduler, self._stack = scheduler, stack
        self.workers, self._has_gpu = workers or CPU_COUNT, False

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        address = self.scheduler or self._start_local()
        try:
            runner = self._stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": 10}))
            link = runner.client.dashboard_link
        except OSError, ValueError:
            raise SeqsedError(f"no Dask scheduler answers at {address}") from None
        say(f"Dask dashboard: {link}", on_screen=False)
        show_link(
            "dask-dashboard", link, "Dask dashboard" if self.scheduler else "Dask dashboard, while running"
        )
        return runner

    def check(self, device: str, reads: Sequence[Path], writes: Path) -> None:
        self.workers, self._has_gpu = check_cluster(
            self._runner.client, reads=reads, writes=writes, device=device, api=get_current_settings().api.url
        )

    def _start_local(self) -> str:
        self._stack.enter_context(dask.config.set(LOCAL_SETTINGS))
        local = distributed.LocalCluster(
            n_workers=self.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            # Mapped feature shards count as a worker's memory, though the system can drop them at will.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        return str(self._stack.enter_context(local).scheduler_address)

    @property
    def training_threads(self) -> int | None:
        """Training runs alone, so it takes the cores of all local workers."""
        return None if self.scheduler else min(self.workers, CPU_COUNT)

    def map[R](self, title: str, task: Task[..., R], shards: Sequence[Any], **shared: Any) -> list[R]:
        """Run `task` on every shard, with a progress bar. The first failure is raised."""
        titles = (f"{title} {number}/{len(shards)}" for number in range(1, len(shards) + 1))
        calls = (
            Call(own, task, {"shard": Shard(shard), **shared})
            for own, shard in zip(titles, shards, strict=True)
        )
        return self.chains(title, [[call] for call in calls])

    def chains(self, title: str, chains: Sequence[Sequence[Call]]) -> list[Any]:
        """Run the calls of each chain in order, and the chains side by side. Results are in no order."""
        if not any(chains):
            reused(title)
            return []
        with step(title) as current:
            results = self._complete(chains, current.update)
            current.summary = "done"
        return results

    def run(
        self, title: str, task: Task[..., None], on_wait: Callable[[], None] = lambda: None, **arguments: Any
    ) -> None:
        self._complete([[Call(title, task, arguments)]], lambda _: on_wait())

    def _complete(self, chains: Sequence[Sequence[Call]], on_wait: Callable[[float], None]) -> list[Any]:
        waiting, finished = {}, queue.SimpleQueue[distributed.Future[Any]]()
        for chain in chains:
            future = None
            for call in chain:
                future = self._submit(call, after=future)
                waiting[future.wrapped_future] = (future, call)
                future.wrapped_future.add_done_callback(finished.put)
        results, total, staffed_at = [], len(waiting), time.monotonic()
        while waiting:
            with suppress(queue.Empty):
                results.append(_result(*waiting.pop(finished.get(timeout=POLL_SECONDS))))
            on_wait(1 - len(waiting) / total)
            if waiting and self._is_staffed([call for _, call in waiting.values()]):
                staffed_at = time.monotonic()
            elif waiting and time.monotonic() - staffed_at > DESERTED_SECONDS:
                raise SeqsedError(
                    "the Dask workers are gone; finished work is kept, so run again with new ones"
                )
        return results

    def _is_staffed(self, calls: Sequence[Call]) -> bool:
        if not self.scheduler:
            return True
        with suppress(OSError):
            workers = self._runner.client.scheduler_info(n_workers=-1)["workers"].values()
            needs_gpu = any(map(self._needs_gpu, calls))
            return any(worker["resources"].get(GPU) or not needs_gpu for worker in workers)
        return False

    def _needs_gpu(self, call: Call) -> bool:
        """Training takes a card if any worker has one. Other work does only when told to."""
        device = call.arguments.get("device", "cpu")
        return self._has_gpu and (device.startswith("cuda") or (device == "auto" and call.task is run_stage))

    def _submit(self, call: Call, after: Any = None) -> Any:
        task = call.task.with_options(task_run_name=call.title.replace("{", "{{").replace("}", "}}"))
        with dask.annotate(**({"resources": {GPU: 1}} if self._needs_gpu(call) else {})):
            return self._runner.submit(task, call.arguments, wait_for=after and [after])


def _result(future: Any, call: Call) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        raise SeqsedError(
            f"{call.title}: every worker that tried it died, perhaps for lack of memory"
        ) from None
    except CancelledError:
        raise SeqsedError(f"{call.title}: the Dask scheduler is gone; finished work is kept") from None


@contextmanager
def dask_cluster(
    workers: int | None, scheduler: str | None, device: str, reads: Sequence[Path], writes: Path
) -> Iterator[Cluster]:
    """The calling flow's cluster if there is one. Otherwise a new one, for the length of the block.

    The workers of a `scheduler` must have the `device`, and see the paths that the work `reads` and `writes`.
    """
    if cluster := _shared.get():
        yield cluster
        return
    with ExitStack() as stack:
        cluster = Cluster(workers, scheduler, stack)
        if scheduler:
            cluster.check(device, reads, writes)
        stack.callback(_shared.reset, _shared.set(cluster))
        yield cluster
