"""`run`, `retrain` and an inbox on three hosts, through each fault, against the results of one host."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarks.hosts.cluster import SCHEDULER, WORKER_HOSTS, Cluster, shell, three_hosts

CUT_SECONDS, LONGEST_RUN_SECONDS = 60, 600
# Each of these must end the run with these words. The next run must then resume.
FATAL = {"full-disk": "No space left", "deadly-task": "died", "lost-store": "the store failed"}
FAULTS = ("none", "kill", "cut", "store", "prefect", *FATAL)


@dataclass
class Strike:
    """The faults, each of which strikes once a worker is at `task` for the command `run`."""

    cluster: Cluster
    client: Any
    run: subprocess.Popen[str]
    task: str

    def busy_host(self) -> str | None:
        while self.run.poll() is None:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            for address, keys in self.client.processing().items():
                if address in workers and any(self.task in key for key in keys):
                    return str(workers[address]["name"])
            time.sleep(0.1)
        return None

    def none(self, host: str) -> None:
        pass

    def kill(self, host: str) -> None:
        with suppress(OSError, KeyError):
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            own = [address for address, worker in workers.items() if worker["name"] == host]
            for pid in self.client.run(os.getpid, workers=own).values():
                os.kill(pid, signal.SIGKILL)

    def cut(self, host: str) -> None:
        shell(f"ip link set {host} nomaster")
        time.sleep(CUT_SECONDS)
        shell(f"ip link set {host} master switch")

    def store(self, host: str) -> None:
        self.cluster.store.stop()
        time.sleep(10)
        self.cluster.store.start()

    def prefect(self, host: str) -> None:
        self.cluster.prefect.stop()
        self.cluster.prefect.start()

    def full_disk(self, host: str) -> None:
        fillers = [disk / "filler" for disk in self.cluster.disks.values()]
        for filler in fillers:
            subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1M"], check=False, capture_output=True)
        self.run.wait(LONGEST_RUN_SECONDS)
        for filler in fillers:
            filler.unlink()

    def deadly_task(self, host: str) -> None:
        while busy := self.busy_host():
            self.kill(busy)
            time.sleep(0.5)

    def lost_store(self, host: str) -> None:
        self.cluster.store.stop()
        self.run.wait(LONGEST_RUN_SECONDS)
        self.cluster.store.start()
        time.sleep(15)


def started(*arguments: object, log: Path) -> subprocess.Popen[str]:
    with log.open("ab") as file:
        return subprocess.Popen(["seqsed", *map(str, arguments)], stdout=file, stderr=file, text=True)


def prepared(data: Path, log: Path) -> None:
    """A bank, a corpus and a model, from one host's run."""
    from benchmarks.hosts.jobs import JOBS
    from sedcore.mixing.synthetic import write_synthetic_bank

    write_synthetic_bank(data / "bank", variants=8, scenes=6)
    if started(*JOBS["run"].arguments(data, run := data.with_name("run")), "--workers=1", log=log).wait():
        raise click.ClickException(log.read_text("utf-8"))
    for made in ("model", "mix/train/audio", "mix/train/sequence.tsv"):
        (run / made).copy_into(data)


@click.command()
@click.argument("cases", nargs=-1)
@click.option("--keep", is_flag=True, help="Keep the logs, in a temporary folder.")
def main(cases: tuple[str, ...], keep: bool) -> None:
    """Run CASES, each JOB:FAULT, or else all. It needs root, iproute2, openssl, PostgreSQL and SeaweedFS."""
    with tempfile.TemporaryDirectory(prefix="hosts-", delete=not keep) as temporary:
        (folder := Path(temporary)).chmod(0o711)
        with three_hosts(folder) as cluster:
            import distributed

            with distributed.Client(SCHEDULER) as client:
                sys.exit(not all(list(verdicts(cases, cluster, client, folder))))


def verdicts(cases: tuple[str, ...], cluster: Cluster, client: Any, folder: Path) -> Iterator[bool]:
    from benchmarks.hosts.jobs import JOBS
    from sedcore.base.objects.driver import request
    from sedcore.base.objects.path import as_path

    data, bucket = folder / "head/data", as_path("s3://seqsed")
    prepared(data, folder / "one-host.log")
    request(bucket, lambda store: store.mkdir(bucket.name))
    request(bucket, lambda store: store.put(f"{data}/", f"{bucket}/data/", recursive=True))
    every = [f"{job}:{fault}" for fault in FAULTS for job in JOBS if fault not in FATAL or job == "run"]
    click.echo("| Job | Fault | Seconds | Result |\n|---|---|--:|---|")
    for case in cases or every:
        name, fault = case.split(":")
        job, alone, out, log = (
            JOBS[name],
            data.with_name(name),
            bucket / f"{name}-{fault}",
            folder / f"{case}.log",
        )
        if not alone.exists():
            started(*job.arguments(data, alone), "--workers=1", log=folder / "one-host.log").wait()
        client.wait_for_workers(len(WORKER_HOSTS), timeout=120)
        arguments, start = [*job.arguments(bucket / "data", out), "--scheduler", SCHEDULER], time.monotonic()
        strike = Strike(cluster, client, started(*arguments, log=log), job.task)
        if host := strike.busy_host():
            time.sleep(1)
            action: Callable[[str], None] = getattr(strike, fault.replace("-", "_"))
            action(host)
        status, seconds = strike.run.wait(LONGEST_RUN_SECONDS), time.monotonic() - start
        said, is_sound = "", bool(host)
        if fault in FATAL:
            said = f"`{log.read_text('utf-8').splitlines()[-1]}`; then "
            is_sound &= status == 1 and FATAL[fault] in said
            client.wait_for_workers(len(WORKER_HOSTS), timeout=120)
            status = started(*arguments, log=log).wait(LONGEST_RUN_SECONDS)
        is_sound = is_sound and status == 0 and job.results(out) == job.results(alone)
        click.echo(
            f"| {name} | {fault} | {seconds:.0f} | {said}{'as on one host' if is_sound else '**failed**'} |"
        )
        yield is_sound


if __name__ == "__main__":
    main()
