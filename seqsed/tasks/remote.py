"""Checking an existing Dask cluster before any work goes to it."""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import distributed

from sedcore.base.errors import InputError, SeqsedError, refuse
from seqsed.environment import NO_USAGE_REPORTS

GPU = "GPU"
ARRIVAL_SECONDS = 10
# Tasks travel as pickles, and results must not depend on the worker.
PACKAGES = ("seqsed", "prefect", "prefect-dask", "distributed", "numpy", "pydantic", "torch")


def _inspection(paths: list[str], api: str | None, wants_cuda: bool) -> Callable[[], dict[str, Any]]:
    packages, settings = PACKAGES, NO_USAGE_REPORTS

    # A closure travels whole, so it runs even where seqsed is not installed.
    def inspect() -> dict[str, Any]:
        import os
        import urllib.error
        import urllib.request

        os.environ.update(settings | dict(os.environ))
        versions = {"Python": ".".join(map(str, sys.version_info[:2]))}
        for package in packages:
            found = next(iter(metadata.distributions(name=package)), None)
            # A CPU and a CUDA build of one torch differ only after the plus sign.
            versions[package] = found.version.partition("+")[0] if found else "none"
        report = {"versions": versions, "unseen": [path for path in paths if not Path(path).exists()]}
        try:
            if api:
                urllib.request.urlopen(f"{api}/health", timeout=5).close()
        except urllib.error.HTTPError:
            pass
        except OSError:
            return report | {"lost": True}
        if wants_cuda and versions["torch"] != "none":
            import torch

            return report | {"no_card": not torch.cuda.is_available()}
        return report

    return inspect


def check_cluster(
    client: distributed.Client, reads: Sequence[Path], writes: Path | None, device: str, api: str | None
) -> tuple[int, bool]:
    """Returns the number of workers, and whether any declares a GPU."""
    deadline = time.monotonic() + ARRIVAL_SECONDS
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        if time.monotonic() > deadline:
            raise SeqsedError(f"the Dask scheduler at {client.scheduler.address} has no workers")
        time.sleep(0.2)
    with_gpu = [address for address, worker in workers.items() if worker["resources"].get(GPU, 0) >= 1]
    if device.startswith("cuda") and not with_gpu:
        raise InputError(
            f"--device {device}: no Dask worker declares a GPU; start one with --resources {GPU}=1"
        )

    folder = writes and next(p for p in (writes.absolute(), *writes.absolute().parents) if p.is_dir())
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".seqsed-") as sign:
        paths = [*(str(path.absolute()) for path in reads), *([sign.name] if folder else [])]
        reports = client.run(_inspection(paths, api, wants_cuda=False))
    if device.startswith("cuda"):
        for address, report in client.run(_inspection([], None, wants_cuda=True), workers=with_gpu).items():
            reports[address]["no_card"] = report.get("no_card")
    # The scheduler unpickles tasks too.
    nodes = {f"the Dask worker {address}": report for address, report in reports.items()}
    nodes["the Dask scheduler"] = client.run_on_scheduler(_inspection([], None, wants_cuda=False))
    own, problems = _inspection([], None, wants_cuda=False)()["versions"], []
    for node, report in nodes.items():
        problems += [
            f"{node} has {package} {version}, but this machine has {own[package]}; install the same on both"
            for package, version in report["versions"].items()
            if version != own[package]
        ]
        problems += [
            f"{node} cannot see {folder if path == sign.name else path}; share it under the same path"
            for path in report["unseen"]
        ]
        if report.get("lost"):
            problems.append(f"{node} cannot reach Prefect at {api}; set PREFECT_API_URL to one that it can")
        if report.get("no_card"):
            problems.append(f"{node} declares a GPU, but its torch sees no CUDA device")
    refuse(problems)
    return len(workers), bool(with_gpu)
