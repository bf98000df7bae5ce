"""Checking an existing Dask cluster before any work goes to it."""

import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

import distributed

from sedcore.base.errors import InputError, SeqsedError, refuse
from sedcore.base.objects.driver import PATIENCE_SECONDS
from seqsed.environment import NO_USAGE_REPORTS

GPU = "GPU"
ARRIVAL_SECONDS = 10
# Tasks travel as pickles, and results must not depend on the worker.
PACKAGES = ("seqsed", "prefect", "prefect-dask", "distributed", "numpy", "pydantic", "torch")


def _inspection(api: str | None, wants_cuda: bool) -> Callable[[], dict[str, Any]]:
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
        report: dict[str, Any] = {"versions": versions}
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

    reports = client.run(_inspection(api, wants_cuda=False))
    if device.startswith("cuda"):
        for address, report in client.run(_inspection(None, wants_cuda=True), workers=with_gpu).items():
            reports[address]["no_card"] = report.get("no_card")
    # The scheduler unpickles tasks too.
    nodes = {f"the Dask worker {address}": report for address, report in reports.items()}
    nodes["the Dask scheduler"] = client.run_on_scheduler(_inspection(None, wants_cuda=False))
    own, problems = _inspection(None, wants_cuda=False)()["versions"], []
    for node, report in nodes.items():
        problems += [
            f"{node} has {package} {version}, but this machine has {own[package]}; install the same on both"
            for package, version in report["versions"].items()
            if version != own[package]
        ]
        if report.get("lost"):
            problems.append(f"{node} cannot reach Prefect at {api}; set PREFECT_API_URL to one that it can")
        if report.get("no_card"):
            problems.append(f"{node} declares a GPU, but its torch sees no CUDA device")
    refuse(problems)
    _check_places(client, reads, writes)
    return len(workers), bool(with_gpu)


def _check_places(client: distributed.Client, reads: Sequence[Path], writes: Path | None) -> None:
    """A worker may have a folder of its own under the output's name, so it must see a file put there now."""
    places = {path.absolute(): path.absolute() for path in reads}
    with ExitStack() as stack:
        if writes:
            folder = next(p for p in (writes.absolute(), *writes.absolute().parents) if p.is_dir())
            places[sign := folder / f".seqsed-{uuid.uuid4().hex}"] = folder
            sign.touch()
            stack.callback(sign.unlink)
        found = client.run(_unseen, places)
    refuse([f"the Dask worker {address} {fault}" for address, faults in found.items() for fault in faults])


def _unseen(places: Mapping[Path, Path]) -> list[str]:
    """`places` has the name to give for each path."""
    try:
        with PATIENCE_SECONDS.set(ARRIVAL_SECONDS):
            missing = [name for path, name in places.items() if not path.exists()]
    except SeqsedError as error:
        return [f"cannot use the store: {error}"]
    return [f"cannot see {name}; share it under the same path" for name in missing]
