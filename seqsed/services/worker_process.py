"""A Prefect process worker that takes its flow runs with it when it stops."""

import asyncio
import os
import sys
from contextlib import suppress

import psutil

from seqsed.services.process import when_parent_ends

# Flow runs get sessions of their own, and outlive a worker that is killed. This variable finds them.
FAMILY_MARK = "SEQSED_WORKER_FAMILY"
RUNS_AT_ONCE = 4
GRACE_SECONDS = 8


def stop_family(mark: str) -> None:
    def members() -> list[psutil.Process]:
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(FAMILY_MARK) == mark and process.pid != os.getpid()
        ]

    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in (family := members()):
            with suppress(psutil.NoSuchProcess):
                stop(process)
        psutil.wait_procs(family, timeout=GRACE_SECONDS)


def main(pool: str, name: str) -> None:
    from prefect.workers.process import ProcessWorker

    async def work() -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()

        def stop() -> None:
            stop_family(os.environ[FAMILY_MARK])
            loop.call_soon_threadsafe(stopping.set)

        when_parent_ends(stop)
        worker = ProcessWorker(work_pool_name=pool, name=name, limit=RUNS_AT_ONCE)
        tasks = [asyncio.create_task(worker.start()), asyncio.create_task(stopping.wait())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()

    try:
        asyncio.run(work())
    finally:
        stop_family(os.environ[FAMILY_MARK])


if __name__ == "__main__":
    main(*sys.argv[1:])
