"""The executor that runs an operation's calls as Prefect tasks on Dask."""

import logging
import queue
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import dask
import distributed
from dask.system import CPU_COUNT
from prefect.settings import get_current_settings
from prefect_dask import DaskTaskRunner

from sedcore.base.errors import SeqsedError
from seqsed.environment.workers import ENVIRONMENT, START_METHOD
from seqsed.operations.base import Call, Executor, Observer
from seqsed.operations.base.executor import POLL_SECONDS, OnWait
from seqsed.operations.base.fields import Computes
from seqsed.tasks.cards import share_out_cards
from seqsed.tasks.remote import GPU, check_cluster
from seqsed.tasks.task import Packed, task_for

# How long a cluster may be without a worker that could do the waiting work.
DESERTED_SECONDS = 60
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.multiprocessing-method": START_METHOD,
    "distributed.nanny.pre-spawn-environ": ENVIRONMENT,
}


class DaskExecutor(Executor):
    """Uses the request's `scheduler`, or starts local workers for the first task. `stack` stops them."""

    def __init__(
        self, observer: Observer, request: Computes, stack: ExitStack, may_skip: bool = False
    ) -> None:
        super().__init__(observer, may_skip)
        self.scheduler, self._device, self._stack = request.scheduler, request.device, stack
        self.workers = request.workers or CPU_COUNT
        self._is_checked = self._cluster_has_gpu = False

    @cached_property
    def _runner(self) -> DaskTaskRunner:
        address = self.scheduler or self._start_local()
        try:
            runner = self._stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": 10}))
            link = runner.client.dashboard_link
        except OSError, ValueError:
            raise SeqsedError(f"no Dask scheduler answers at {address}") from None
        text = "Dask dashboard" if self.scheduler else "Dask dashboard, while running"
        self.observer.link("dask-dashboard", link, text)
        return runner

    def check(self, reads: Sequence[Path], writes: Path | None) -> None:
        if self.scheduler and not self._is_checked:
            client, api = self._runner.client, get_current_settings().api.url
            self.workers, self._cluster_has_gpu = check_cluster(client, reads, writes, self._device, api)
            self._is_checked = True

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

    def complete(self, chains: Sequence[Sequence[Call]], on_wait: OnWait = lambda _: None) -> list[Any]:
        """The chains run side by side, and their trainings share out the cores of all local workers."""
        threads = None if self.scheduler else max(1, min(self.workers, CPU_COUNT) // max(1, len(chains)))
        waiting, finished = {}, queue.SimpleQueue[distributed.Future[Any]]()
        for chain in chains:
            future = None
            for call in chain:
                future = self._submit(call, threads, after=future)
                waiting[future.wrapped_future] = (future, call)
                future.wrapped_future.add_done_callback(finished.put)
        results, total, staffed_at = [], len(waiting), time.monotonic()
        while waiting:
            with suppress(queue.Empty):
                results.append(_result(*waiting.pop(finished.get(timeout=POLL_SECONDS))))
            on_wait(1 - len(waiting) / total)
            if not (lack := waiting and self._lack([call for _, call in waiting.values()])):
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > DESERTED_SECONDS:
                raise SeqsedError(f"{lack}; finished work is kept, so run again with new ones")
        return results

    def _lack(self, calls: Sequence[Call]) -> str:
        """Why no worker can take these calls, if that is so."""
        if not self.scheduler:
            return ""
        needs_gpu, fit = any(map(self._needs_gpu, calls)), []
        with suppress(OSError):
            workers = self._runner.client.scheduler_info(n_workers=-1)["workers"].values()
            fit = [worker for worker in workers if worker["resources"].get(GPU) or not needs_gpu]
        if not fit:
            return "the Dask workers are gone"
        # A paused worker still finishes the task that it has begun.
        if all(w["status"] == "paused" and not w["metrics"]["task_counts"].get("executing") for w in fit):
            return "Dask has paused its workers for lack of memory, which --memory-limit 0 prevents"
        return ""

    def _needs_gpu(self, call: Call) -> bool:
        """Training takes a card if any worker has one. Other work does only when told to."""
        device = call.work.keywords.get("device", "cpu")
        return device != "cpu" and self._has_gpu and (device != "auto" or call.trains)

    @cached_property
    def _has_gpu(self) -> bool:
        return self._cluster_has_gpu if self.scheduler else share_out_cards(self._runner.client, self._device)

    def _submit(self, call: Call, threads: int | None, after: Any) -> Any:
        arguments = {"packed": Packed(call), "threads": threads}
        with dask.annotate(**({"resources": {GPU: 1}} if self._needs_gpu(call) else {})):
            return self._runner.submit(task_for(call), arguments, wait_for=after and [after])


def _result(future: Any, call: Call) -> Any:
    try:
        return future.result().contents
    except distributed.KilledWorker:
        raise SeqsedError(
            f"{call.title}: every worker that tried it died, perhaps for lack of memory"
        ) from None
    except CancelledError:
        raise SeqsedError(f"{call.title}: the Dask scheduler is gone; finished work is kept") from None
