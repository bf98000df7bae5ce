import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import psutil
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from sedcore.audio.find import find_audio
from sedcore.base.errors import InputError, SeqsedError
from sedcore.mixing.plan import make_plan, read_banks
from sedcore.mixing.render import save_plan, write_clips
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import ROLES, store_sources
from sedcore.mixing.synthetic import write_synthetic_bank
from sedcore.models.recordings import detect_files
from sedcore.training.publish import run_job
from seqsed.api import functions as api
from seqsed.cli.main import seqsed as command_group
from seqsed.environment import NO_USAGE_REPORTS

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ.update(NO_USAGE_REPORTS)
os.environ.pop("PREFECT_API_URL", None)
torch.set_num_threads(1)

CHECKOUT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("seqsed"))
# `auto`, small enough to learn the synthetic sounds in seconds.
TINY = [
    "network.channels=[8,16,16]",
    "network.width=32",
    "network.dilations=[1]",
    "features.bands=32",
    "training.epochs=4",
    "training.epoch_steps=40",
    "training.learning_rate=0.01",
    "stages.aligner.network={channels: [8, 16, 16], width: 32, dilations: []}",
    "stages.aligner.training.epochs=4",
    "stages.aligner.training.epoch_steps=40",
    "stages.alignment.rounds=0",
]
SET_TINY = [f"--set={change}" for change in TINY]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"a test may not be skipped in CI: {report.longrepr}"
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SEQSED_TEST_DATA"):
        pytest.skip("SEQSED_TEST_DATA is not set")
    return Path(os.environ["SEQSED_TEST_DATA"]).absolute()


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("prefect")
    os.environ["PREFECT_HOME"] = str(home)
    return home


@pytest.fixture(scope="session")
def banks(tmp_path_factory):
    return write_synthetic_bank(tmp_path_factory.mktemp("bank"), variants=8, scenes=6)


@pytest.fixture(scope="session")
def corpus(banks, tmp_path_factory):
    out = tmp_path_factory.mktemp("corpus")
    mix_here(*banks, out, MixSettings(clips=150, clip_seconds=5, min_events=0, max_events=2))
    return out


@pytest.fixture(scope="session")
def tiny_model(corpus, tmp_path_factory):
    """The folder of a small `auto` model, trained from order."""
    out = tmp_path_factory.mktemp("tiny") / "model"
    api.train(corpus / "train/audio", corpus / "train/sequence.tsv", out, changes=TINY)
    return out


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def served(verb, *options):
    """A command that prints its address and then serves. Yields that, and its process."""
    command = [COMMAND, verb, "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()


@pytest.fixture
def opened(browser):
    """Opens pages. A script error on one fails the test that opened it."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.on("weberror", lambda fault: faults.append(fault.error.message))

    def open_page(address):
        page = context.new_page()
        page.goto(address)
        expect(page.locator("#name")).not_to_be_empty()
        return page

    yield open_page
    context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        if key.startswith("/"):
            page.keyboard.type(key)
        page.keyboard.press("Enter" if key.startswith("/") else key)


def mix_here(events, scenes, out, settings, shard=1000):
    """The mix flow's steps, without Prefect."""
    work, banks = out.with_name(out.name + "-work"), read_banks(events, scenes, settings)
    for role in ROLES:
        for part in batched([sound.clip for sound in getattr(banks, role)], shard):
            store_sources(part, work, role, settings)
    plan = make_plan(banks, settings, work)
    for part in batched(save_plan(plan, out), shard):
        write_clips(part, settings, work, out)
    return plan


def train(job, out, device="cpu"):
    return run_job(job, out, device=device)


def detected(model, audio):
    return {name: heard.found for name, heard in detect_files(model, find_audio(audio))}


def eventually(probe, seconds=150, every=0.3):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(every)
    return value


def processes_with(name, value):
    found = psutil.process_iter(["environ", "cmdline"])
    return [process for process in found if (process.info["environ"] or {}).get(name) == str(value)]


class Up:
    """`seqsed up`, started as a shell starts a background job, in a folder with a user's own modules."""

    def __init__(self, folder, **settings):
        for name in ("flows.py", "tasks.py"):
            (folder / name).write_text("raise RuntimeError('a module of the user was imported')")
        self.folder, self.env = folder, os.environ | {"PREFECT_HOME": str(folder / "history")} | settings
        self.process = subprocess.Popen(
            [COMMAND, "up", "--port", "0"],
            cwd=folder,
            env=self.env | {"STARTED_IN": str(folder)},
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        )
        self.printed = "".join(self.process.stdout.readline() for _ in range(4))
        self.api = self.env["PREFECT_API_URL"] = re.search(r"PREFECT_API_URL=(\S+)", self.printed)[1]

    def call(self, path, method="POST", **body):
        """Through Prefect's own HTTP client, which tries again when the database is busy."""
        from prefect.client.base import PrefectHttpxSyncClient

        with PrefectHttpxSyncClient(base_url=self.api, timeout=60) as client:
            return client.request(method, path, json=body if method == "POST" else None).json()

    def family(self):
        return processes_with("STARTED_IN", self.folder)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.communicate(timeout=90)
        return self.process.returncode


@pytest.fixture(scope="session")
def up(tmp_path_factory):
    service = Up(tmp_path_factory.mktemp("up"))
    yield service
    service.stop()


def seqsed(*arguments, status=0, **options):
    """Run the installed command, and check its exit status."""
    result = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def invoke(*arguments, status=0):
    """Run a command in this process, and check its exit status as `main` would set it."""
    result = CliRunner().invoke(command_group, list(map(str, arguments)))
    if isinstance(result.exception, SeqsedError):
        result.exit_code = 2 if isinstance(result.exception, InputError) else 1
        result.stderr_bytes += str(result.exception).encode()
    elif not isinstance(result.exception, SystemExit | None):
        raise result.exception
    assert status is None or result.exit_code == status, result.stderr
    return result


@pytest.fixture(scope="session")
def released(real_data):
    """What release 0.1 stored: a model of the synthetic sounds, a registry, an inbox and four clips."""
    return real_data.parent / "formats/1"


@pytest.fixture
def workspace(released, tmp_path, monkeypatch):
    """The current folder, with a copy of `released` in it."""
    shutil.copytree(released, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in tmp_path.glob("**/"):
        folder.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    return tmp_path
