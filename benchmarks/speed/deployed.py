"""`seqsed up`, and runs of its deployments."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.speed.timing import COMMAND, check


@contextmanager
def services(history: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Gives the API's address, and the process that runs the server and the worker."""
    environment = os.environ | {"PREFECT_HOME": str(history)}
    with psutil.Popen([COMMAND, "up", "--port=0"], stdout=subprocess.PIPE, text=True, env=environment) as up:
        try:
            (api,) = re.findall(r"PREFECT_API_URL=(\S+)", "".join(up.stdout.readline() for _ in range(4)))
            yield api, up
        finally:
            up.terminate()


def deployed_run(api: str, flow: str, **parameters: object) -> None:
    """From the run's creation to its end, so the worker's wait and the run's start-up count."""
    from prefect.client.base import PrefectHttpxSyncClient

    given = {name: str(value) if isinstance(value, Path) else value for name, value in parameters.items()}
    with PrefectHttpxSyncClient(base_url=api, timeout=60) as client:
        deployment = client.get(f"/deployments/name/{flow}/default").json()["id"]
        flow_run = client.post(
            f"/deployments/{deployment}/create_flow_run", json={"parameters": given}
        ).json()
        while flow_run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING"):
            time.sleep(0.3)
            flow_run = client.get(f"/flow_runs/{flow_run['id']}").json()
    check(flow_run["state_type"] == "COMPLETED", f"a run ended as {flow_run['state']}")
