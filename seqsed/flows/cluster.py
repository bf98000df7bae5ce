"""The Dask cluster that a flow and its subflows share."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

import dask
import distributed
from dask.system import CPU_COUNT
from prefect import Task, get_run_logger
from prefect_dask import DaskTaskRunner

from sedcore.audio import Clip
from sedcore.errors import SeqsedError
from seqsed.console import reused, step
from seqsed.tasks.base import Shard

# A Prefect task costs about 0.1 s, so a shard is hundreds of clips.
SHARD_CLIPS = 500
SHARD_SECONDS = 5000
POLL_SECONDS = 0.5
WORKER_ENVIRONMENT = {
    # Dask's default makes glibc hand freed tensors back at once, and fault them in again each step.
    "MALLOC_TRIM_THRESHOLD_": 2**29,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
}
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
}

_shared: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


class Call(NamedTuple):
    title: str
    task: Task[..., None]
    arguments: dict[str, Any]


class Cluster:
    """Connects to `scheduler`, or starts local workers, when the first task is submitted."""

    def __init__(self, workers: int | None, scheduler: str | None, stack: ExitStack) -> None:
        self.scheduler, self._stack = scheduler, stack
        self.workers = workers or CPU_COUNT

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        address = self.scheduler or self._start_local()
        runner = self._stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": 10}))
        try:
            get_run_logger().info("Dask dashboard: %s", runner.client.dashboard_link)
        except (OSError, ValueError):
            raise SeqsedError(f"no Dask scheduler answers at {address}") from None
        return runner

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

    def shards(self, clips: Sequence[Clip]) -> list[list[Clip]]:
        """Shards of about equal length: few enough to be cheap, and enough for every worker."""
        seconds = sum(clip.seconds for clip in clips)
        count = max(len(clips) / SHARD_CLIPS, seconds / SHARD_SECONDS)
        count = math.ceil(count / self.workers) * self.workers
        shards: list[list[Clip]] = [[] for _ in range(count)]
        start = 0.0
        for clip in clips:
            shards[min(count - 1, int(count * start / seconds))].append(clip)
            start += clip.seconds
        return [shard for shard in shards if shard]

    def map(self, title: str, task: Task[..., None], shards: Sequence[Any], **shared: Any) -> None:
        """Run `task` on every shard, with a progress bar. The first failure is raised."""
        titles = (f"{title} {number}/{len(shards)}" for number in range(1, len(shards) + 1))
        self.chains(
            title,
            [
                [Call(own, task, {"shard": Shard(shard), **shared})]
                for own, shard in zip(titles, shards, strict=True)
            ],
        )

    def chains(self, title: str, chains: Sequence[Sequence[Call]]) -> None:
        """Run the calls of each chain in order, and the chains side by side."""
        if not any(chains):
            reused(title)
            return
        with step(title) as current:
            submitted = {}
            for chain in chains:
                future = None
                for call in chain:
                    future = self._submit(call, after=future)
                    submitted[future.wrapped_future] = (future, call.title)
            finished = distributed.as_completed(submitted, loop=self._runner.client.loop)
            for done, dask_future in enumerate(finished, start=1):
                _result(*submitted[dask_future])
                current.update(done / len(submitted))
            current.summary = "done"

    def run(
        self, title: str, task: Task[..., None], on_wait: Callable[[], None] = lambda: None, **arguments: Any
    ) -> None:
        future = self._submit(Call(title, task, arguments))
        while not future.wrapped_future.done():
            on_wait()
            future.wait(POLL_SECONDS)
        _result(future, title)

    def _submit(self, call: Call, after: Any = None) -> Any:
        task = call.task.with_options(task_run_name=call.title.replace("{", "{{").replace("}", "}}"))
        return self._runner.submit(task, call.arguments, wait_for=after and [after])


def _result(future: Any, title: str) -> None:
    try:
        future.result()
    except distributed.KilledWorker:
        raise SeqsedError(f"{title}: every worker that tried it died, perhaps for lack of memory") from None


@contextmanager
def dask_cluster(workers: int | None, scheduler: str | None) -> Iterator[Cluster]:
    """The calling flow's cluster if there is one. Otherwise a new one, for the length of the block."""
    if cluster := _shared.get():
        yield cluster
        return
    with ExitStack() as stack:
        cluster = Cluster(workers, scheduler, stack)
        stack.callback(_shared.reset, _shared.set(cluster))
        yield cluster
