"""`seqsed up`: the deployments, and a worker for them unless one is at work already."""

import os
import platform
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.schemas.objects import WorkerStatus

from sedcore.base.files import cache_key
from seqsed.environment import history_folder
from seqsed.services.deployments import WORK_POOL, deploy
from seqsed.services.process import Service
from seqsed.services.worker_process import FAMILY_MARK, stop_family

WORKER_NAME = f"seqsed on {platform.node()}"
STANDBY_SECONDS = 5
WORKER_SETTINGS = {"PREFECT_WORKER_QUERY_SECONDS": "2", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"}


def serve(tell: Callable[[str], None]) -> None:
    """Runs until interrupted, inside `prefect_server`."""
    api, names = os.environ["PREFECT_API_URL"], deploy()
    with ExitStack() as stack:
        has_worker = _start_worker(stack, api)
        tell(f"Prefect UI:  {api.rstrip('/').removesuffix('/api')}")
        tell(f"API:         PREFECT_API_URL={api}")
        tell(f"Deployments: {', '.join(names)}")
        tell(f"Worker:      {'started' if has_worker else 'already running'}, in the pool {WORK_POOL}")
        while True:
            time.sleep(STANDBY_SECONDS)
            with suppress(httpx.HTTPError):
                has_worker = has_worker or _start_worker(stack, api)


def _start_worker(stack: ExitStack, api: str) -> bool:
    with get_client(sync_client=True) as client:
        workers = client.read_workers_for_work_pool(WORK_POOL)
    # A stopped worker stays online for over a minute, so a lock says whether our own still runs.
    if any(worker.status == WorkerStatus.ONLINE and worker.name != WORKER_NAME for worker in workers):
        return False
    home, mark = history_folder(), uuid.uuid4().hex
    home.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(home / f"worker-{cache_key(api)}.lock", blocking=False))
    except Timeout:
        return False
    settings = WORKER_SETTINGS | {FAMILY_MARK: mark, "PWD": str(Path.cwd())}
    command = ["seqsed.services.worker_process", WORK_POOL, WORKER_NAME]
    worker = Service(command, settings, home / "worker.log")
    stack.callback(stop_family, mark)
    stack.callback(worker.stop)
    worker.keep_alive()
    return True
