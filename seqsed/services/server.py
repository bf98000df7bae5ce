"""The Prefect server that a command reports to."""

import importlib
import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from sedcore.base.errors import SeqsedError
from seqsed.environment import history_folder, set_defaults
from seqsed.environment.workers import preload
from seqsed.services.loopback import HOST, listen
from seqsed.services.process import Service

START_SECONDS = 120
FLUSH_SECONDS = 10
SERVER_SETTINGS = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
}
# Runs older than 90 days go, but only from a database that is ours alone.
OWN_DATABASE_SETTINGS = {"PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "true"}


@contextmanager
def prefect_server(
    workers_import: Sequence[str] = (), scheduler: str | None = None, *, lasting_port: int | None = None
) -> Iterator[bool]:
    """Use `PREFECT_API_URL`, or else the server of `seqsed up`, or else run one for the length of the block.

    One run on a `lasting_port` is the server of `seqsed up`. Yields whether this call started the server.
    Local workers import meanwhile, unless there is a `scheduler`. Enter this before Prefect is imported.
    """
    set_defaults(for_command=True)
    # Or Prefect prints an error for each batch of logs that a lost server misses.
    logging.raiseExceptions = False
    os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), HOST]))
    home, workers_import = history_folder(), () if scheduler else workers_import
    with ExitStack() as stack:
        if url := os.environ.get("PREFECT_API_URL") or _lasting_server(home):
            os.environ["PREFECT_API_URL"] = url
            preload(workers_import)
            if not _is_healthy():
                raise SeqsedError(f"no Prefect server answers at {url}; start it, or unset PREFECT_API_URL")
        else:
            _start(stack, home, lasting_port, workers_import)
        try:
            yield not url
        except (httpx.TransportError, httpx.HTTPStatusError) as error:
            lost = isinstance(error, httpx.TransportError)
            raise SeqsedError(
                f"the Prefect server at {os.environ['PREFECT_API_URL']} "
                f"{'stopped answering' if lost else f'failed: {str(error).splitlines()[0]}'}; "
                "finished work is kept, so run the command again once the server is well"
            ) from None
        finally:
            _flush_history()


def _lasting_server(home: Path) -> str | None:
    if not (home / "up.url").exists():
        return None
    try:
        with FileLock(home / "up.lock", blocking=False):
            return None
    except Timeout:
        return (home / "up.url").read_text(encoding="utf-8")


def _start(stack: ExitStack, home: Path, lasting_port: int | None, workers_import: Sequence[str]) -> None:
    with listen(lasting_port or 0) as probe:
        port = probe.getsockname()[1]
    home.mkdir(parents=True, exist_ok=True)
    settings = SERVER_SETTINGS | {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui")}
    if "PREFECT_HOME" not in os.environ:
        settings |= {name: os.environ.get(name, value) for name, value in OWN_DATABASE_SETTINGS.items()}
    os.environ.update(PREFECT_HOME=str(home), PREFECT_API_URL=f"http://{HOST}:{port}/api")
    # Two first runs at once would both create the database.
    with FileLock(home / "start.lock"):
        server = Service(["seqsed.services.server_process", port], settings, home / "server.log")
        stack.callback(server.stop)
        # The imports take about as long as starting the server, so all happen at once.
        preload(workers_import)
        for module in ("prefect_dask", *(["distributed.dashboard.scheduler"] if workers_import else [])):
            importlib.import_module(module)
        deadline = time.monotonic() + START_SECONDS
        while not _is_listening(port):
            if server.process.poll() is not None or time.monotonic() > deadline:
                raise SeqsedError(f"the Prefect server did not start; see {server.log}")
            time.sleep(0.05)
        server.keep_alive()
        if lasting_port is not None:
            (home / "up.url").write_text(os.environ["PREFECT_API_URL"], encoding="utf-8")
            stack.enter_context(FileLock(home / "up.lock"))


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _is_healthy() -> bool:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        return client.api_healthcheck() is None


def _flush_history() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=FLUSH_SECONDS)
    EventsWorker.drain_all(timeout=FLUSH_SECONDS)
