"""A head with PostgreSQL, Prefect, Dask's scheduler and the store, and two hosts with a worker each.

The commands are those of docs/operations.md. This process becomes the head, in a network of its own.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.hosts.store import seaweed
from seqsed.environment import NO_USAGE_REPORTS

HEAD, WORKER_HOSTS = "10.9.0.1", {"seqsed-b": "10.9.0.2", "seqsed-c": "10.9.0.3"}
SCHEDULER = f"tls://{HEAD}:8786"
WORKER_DISK = "500m"


def shell(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)


def wait_for_port(host: str, port: int) -> None:
    for _ in range(600):
        with suppress(OSError), socket.create_connection((host, port), 1):
            return
        time.sleep(0.2)
    raise TimeoutError(f"nothing listens on {host}:{port}")


class Daemon:
    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._command, self._log = command, log
        self.start()

    def start(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, start_new_session=True)

    def stop(self, how: int = signal.SIGKILL) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()


@dataclass
class Cluster:
    """`disks` has each worker host's only writable folder, by the host's name."""

    store: Daemon
    prefect: Daemon
    disks: dict[str, Path]


@contextmanager
def three_hosts(folder: Path) -> Iterator[Cluster]:
    """Needs root. Enter it before any thread starts: only later ones are in the head's network."""
    os.unshare(os.CLONE_NEWNET | os.CLONE_NEWNS)
    shell("mount --make-rprivate /", "ip link set lo up", "ip link add switch up type bridge")
    shell(f"ip address add {HEAD}/24 dev switch")
    store_command, aws = seaweed(folder / "head/store", HEAD)
    os.environ.update(aws | NO_USAGE_REPORTS | _credentials(folder), HOME=str(folder / "head"))
    with ExitStack() as stack:

        def started(name: str, command: Sequence[str], how: int = signal.SIGKILL) -> Daemon:
            stack.callback((daemon := Daemon(command, folder / f"{name}.log")).stop, how)
            return daemon

        store = started("store", store_command)
        started("postgres", _postgres(folder / "head/postgres"), signal.SIGINT)
        wait_for_port("127.0.0.1", 5432)
        database = "PREFECT_SERVER_DATABASE_CONNECTION_URL=postgresql+asyncpg://postgres@127.0.0.1/postgres"
        login = f"PREFECT_SERVER_API_AUTH_STRING={os.environ['PREFECT_API_AUTH_STRING']}"
        prefect = started("prefect", ["env", database, login, "prefect", "server", "start", "--host", HEAD])
        started(
            "scheduler",
            f"dask scheduler --protocol tls --host {HEAD} --dashboard-address 127.0.0.1:8787".split(),
        )
        disks = {}
        for host, address in WORKER_HOSTS.items():
            _connect(host, address, stack)
            (disk := folder / host).mkdir()
            shell(f"mount -t tmpfs -o size={WORKER_DISK} tmpfs {disk}")
            stack.callback(shell, f"umount --lazy {disk}")
            disks[host] = disk
            started(host, _worker(host, disk))
        wait_for_port(HEAD, 4200)
        yield Cluster(store, prefect, disks)


def _credentials(folder: Path) -> dict[str, str]:
    key, certificate = folder / "dask.key", folder / "dask.crt"
    shell(
        f"openssl req -x509 -newkey ed25519 -noenc -days 365 -subj /CN=dask -keyout {key} -out {certificate}"
    )
    files = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        files |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(file) for name, file in files.items()} | {
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "true",
        "PREFECT_API_URL": f"http://{HEAD}:4200/api",
        "PREFECT_API_AUTH_STRING": f"seqsed:{secrets.token_hex(16)}",
    }


def _postgres(data: Path) -> list[str]:
    """Debian keeps the server's programs off the PATH, and they refuse to run as root."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    data.mkdir()
    shutil.chown(data, "nobody")
    as_nobody = "setpriv --reuid nobody --regid nogroup --clear-groups env -C /"
    shell(f"{as_nobody} {programs}/initdb --username postgres --auth trust --encoding UTF8 {data}")
    return f"{as_nobody} {programs}/postgres -D {data} -k {data}".split()


def _connect(host: str, address: str, stack: ExitStack) -> None:
    shell(f"ip netns add {host}")
    stack.callback(shell, f"ip netns delete {host}")
    shell(f"ip link add {host} up master switch type veth peer eth0 netns {host}")
    shell(*(f"ip -n {host} {step}" for step in ("link set lo up", "link set eth0 up")))
    shell(f"ip -n {host} address add {address}/24 dev eth0")


def _worker(host: str, disk: Path) -> list[str]:
    """Empty folders hide the other hosts' own. A worker that is cut off exits, hence the loop."""
    others = [disk.with_name(name) for name in ("head", *WORKER_HOSTS) if name != host]
    hiding = "".join(f"mount -t tmpfs -o ro tmpfs {folder}; " for folder in others)
    worker = (
        f"dask worker {SCHEDULER} --name {host} --nthreads 1 --memory-limit 0 --dashboard-address 127.0.0.1:0"
    )
    script = f"{hiding}cd {disk}; while true; do HOME={disk} TMPDIR={disk} {worker}; sleep 1; done"
    return ["ip", "netns", "exec", host, "sh", "-c", script]
