"""The Prefect server that a command's flow reports to."""

import importlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from sedcore.errors import SeqsedError
from seqsed.services.environment import history_folder, set_defaults

START_SECONDS = 120
STOP_SECONDS = 10


@contextmanager
def prefect_server() -> Iterator[None]:
    """Use `PREFECT_API_URL` if it is set. Otherwise run a loopback server for the length of the block.

    Enter this before Prefect is imported.
    """
    set_defaults()
    if url := os.environ.get("PREFECT_API_URL"):
        if not _is_healthy():
            raise SeqsedError(f"no Prefect server answers at {url}; start it, or unset PREFECT_API_URL")
        yield
        return
    home, port = history_folder(), _free_port()
    home.mkdir(parents=True, exist_ok=True)
    origin = f"http://127.0.0.1:{port}"
    os.environ.update(PREFECT_HOME=str(home), PREFECT_API_URL=f"{origin}/api")
    os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), "127.0.0.1"]))
    with ExitStack() as stack:
        # Two first runs at once would both create the database.
        with FileLock(home / "start.lock"):
            process = stack.enter_context(_server_process(home, origin, port))
            # Importing Prefect takes about as long as starting the server, so do both at once.
            importlib.import_module("prefect_dask")
            deadline = time.monotonic() + START_SECONDS
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SeqsedError(f"the Prefect server did not start; see {home / 'server.log'}")
                time.sleep(0.05)
        stack.callback(_flush_history)
        yield


@contextmanager
def _server_process(home: Path, origin: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    settings = {
        # By default Prefect would let any web page call its API.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    with (home / "server.log").open("wb") as log:
        process = subprocess.Popen(
            # -P keeps the user's own modules, in the current folder, from shadowing ours.
            [sys.executable, "-P", "-m", "seqsed.services.server_process", str(port)],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            # Ctrl-C must not stop the server before the flow has recorded how it ended.
            start_new_session=True,
        )
    try:
        yield process
    finally:
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _is_healthy() -> bool:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        return client.api_healthcheck() is None


def _flush_history() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=STOP_SECONDS)
    EventsWorker.drain_all(timeout=STOP_SECONDS)
