"""How local Dask workers start. They are forked from one process, which can import while a server starts."""

import multiprocessing
import os
import sys
from collections.abc import Sequence

# Elsewhere, a process that has loaded torch cannot be forked safely.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Dask's default makes glibc hand freed tensors back at once, and fault them in again each step.
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    # Keeps the user's own modules, in the current folder, from shadowing ours.
    "PYTHONSAFEPATH": "1",
}
# What each kind of flow imports on its workers. None of it may start CUDA, which a fork would break.
FLOW_IMPORTS = {"mix": (), "detect": ("sedcore.models.recordings",)}
TRAINING_IMPORTS = ("sedcore.training.publish", "sedcore.features.filters")


def imports_of(flow: str) -> list[str]:
    return [f"seqsed.flows.{flow}", *FLOW_IMPORTS.get(flow, TRAINING_IMPORTS)]


def preload(modules: Sequence[str]) -> None:
    if modules and START_METHOD == "forkserver":
        from multiprocessing import forkserver

        multiprocessing.set_forkserver_preload([*modules, "prefect_dask", "distributed.dashboard.worker"])
        before = dict(os.environ)
        os.environ.update(ENVIRONMENT)
        forkserver.ensure_running()
        os.environ.clear()
        os.environ.update(before)
