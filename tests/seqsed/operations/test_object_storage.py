"""`s3://` against a real server gives what a disk gives."""

import os
import shutil
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from conftest import TINY, invoke
from conftest import seqsed as command
from filelock import Timeout

import seqsed
from benchmarks.hosts.store import seaweed
from sedcore.audio.find import find_audio
from sedcore.audio.read import read_audio, stream_audio
from sedcore.base.errors import InputError
from sedcore.base.objects import driver, lease, reader
from sedcore.base.objects.driver import ChangedError, StoreError
from sedcore.base.objects.path import as_path
from sedcore.base.places import locked, replacer
from seqsed.operations import detect, retrain
from seqsed.operations.base import perform
from seqsed.operations.base.console import Console
from seqsed.storage.registry import Registry


class Server:
    def __init__(self, folder):
        self.command, self.settings = seaweed(folder, "127.0.0.1")
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not on PATH")
    server = Server(tmp_path_factory.mktemp("store") / "data")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (server.settings | {"HOME": str(tmp_path_factory.mktemp("home"))}).items():
            patch.setenv(name, value)
        try:
            driver.request("s3://tests", lambda store: store.mkdir("tests"))
            yield server
        finally:
            server.stop()


@pytest.fixture
def top(server, workspace):
    """An empty folder on the store. Nothing may land in a local folder named after its URL."""
    yield as_path(f"s3://tests/{uuid.uuid4().hex}")
    assert not Path("s3:").exists()


def upload(local, remote):
    for file in Path(local).rglob("*"):
        if file.is_file():
            (remote / file.relative_to(local)).write_bytes(file.read_bytes())
    return remote


def test_a_url_behaves_as_a_path():
    path = as_path("s3://bucket/Site A//x.WAV")
    assert str(path.with_suffix(".tsv")) == "s3://bucket/Site A/x.tsv" and path.absolute() == path
    assert list(map(str, path.parents)) == ["s3://bucket/Site A", "s3://bucket"]
    assert path.relative_to(path.bucket) == Path("Site A/x.WAV") and path != as_path(str(path).lower())
    with pytest.raises(InputError, match="needs a local file"):
        os.fspath(path)


@pytest.mark.parametrize("name", ["found.tsv", "found.csv", "found.json", "tracks"])
def test_detect_writes_what_it_writes_on_a_disk(top, name):
    Path("audio/clip1.flac").rename("audio/[é] 1*?+%20.flac")
    for folder in ("audio", "registry"):
        upload(folder, top / folder)
    form = ["--format=audacity"] * (name == "tracks")
    invoke("detect", "registry", "audio", "--out", name, *form)
    said = invoke("detect", top / "registry", top / "audio", "--out", top / name, *form).stdout
    assert said == f"{top / name}\n"
    for file in list(Path(name).glob("*.txt")) or [Path(name)]:
        assert (top / file).read_bytes() == file.read_bytes()
    pd.testing.assert_frame_equal(seqsed.read_labels(str(top / name)), seqsed.read_labels(name))


def test_the_guard_holds(top):
    audio, out = upload("audio", top / "audio"), top / "found.tsv"
    out.write_bytes(b"mine")
    assert "no record" in invoke("detect", "model", audio, "--out", out, status=2).stderr
    invoke("detect", "model", audio, "--out", out, "--overwrite")
    invoke("detect", "model", audio, "--out", out, "--min-confidence=0.99")
    out.write_bytes(edited := out.read_bytes() + b"\n")
    assert "has changed" in invoke("detect", "model", audio, "--out", out, status=2).stderr
    said = invoke("detect", "model", audio, "--out", audio / "clip1.flac", "--overwrite", status=2).stderr
    assert "one of the inputs" in said and out.read_bytes() == edited


def test_an_inbox_does_each_object_once_on_any_machine(top, monkeypatch, tmp_path):
    def run():
        result = perform(detect, {"model": "model", "audio": top / "in", "out": top / "a.tsv", "inbox": True})
        return result.outcome.new, list(result.table)

    assert run() == ([], [])
    (top / "in/a.flac").write_bytes(Path("audio/clip1.flac").read_bytes())
    assert run() == (["a.flac"], ["a.flac"])
    monkeypatch.setenv("HOME", str(tmp_path / "another machine"))
    assert run() == ([], ["a.flac"])
    (top / "in/a.flac").write_bytes(Path("audio/clip2.flac").read_bytes())
    assert run() == (["a (2).flac"], ["a (2).flac", "a.flac"])


def test_a_mistyped_inbox_is_said_to_be_empty(top, capsys):
    perform(detect, {"model": "model", "audio": top / "inbx", "out": top / "a.tsv", "inbox": True}, Console())
    assert f"{top}/inbx: holds no audio" in capsys.readouterr().err


def test_retraining_gives_the_model_that_a_disk_gives(top, corpus):
    brief = [*TINY, "training.epochs=1", "training.epoch_steps=10"]
    for place, data in ((Path(), corpus / "test"), (top, upload(corpus / "test", top / "data"))):
        options = {"audio": data / "audio", "labels": data / "strong.tsv", "registry": place / "new"}
        assert perform(retrain, options | {"changes": brief}).version.version == 1
        assert perform(retrain, options | {"changes": brief}).version is None
    (local,), (remote,) = (Registry(place / "new").model(1).glob("*.safetensors") for place in (Path(), top))
    assert local.read_bytes() == remote.read_bytes()
    assert not list((top / "new/seqsed-work/stages").files())


def test_promotions_at_once_are_all_kept(top):
    registry = Registry(upload("registry", top / "registry"))
    before = len(registry.read().history)

    def promote(reason):
        with registry._edited() as index:
            time.sleep(0.05)
            index.promote(1, reason)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(promote, "abcd"))
    assert sorted(entry.reason for entry in registry.read().history[before:]) == list("abcd")
    late = replacer(registry.folder / "registry.json")
    invoke("models", "rollback", "--registry", registry.folder)
    with pytest.raises(ChangedError):
        late(b"{}")


def test_a_dead_holders_lock_is_taken_and_a_holder_that_returns_stops(top, monkeypatch):
    def take_over():
        with locked(top / "lock"):
            (top / "file").write_bytes(b"second")

    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    with locked(top / "lock"):
        time.sleep(2.5)
        with pytest.raises(Timeout), locked(top / "lock", blocking=False):
            pytest.fail("a lease that is being renewed was taken")
    monkeypatch.setattr(lease, "RENEWALS", 1e-3)
    with locked(top / "lock"):
        (rival := threading.Thread(target=take_over)).start()
        rival.join()
        with pytest.raises(StoreError, match="another run took over"):
            (top / "file").write_bytes(b"first")
    assert (top / "file").read_bytes() == b"second"


def test_a_listing_goes_past_its_first_page(top):
    names = [f"{number:04}.wav" for number in range(1010)]
    driver.file_system().pipe({str(top / name): b"" for name in [*names, ".hidden/a.wav"]})
    assert list(find_audio(top)) == names


@pytest.mark.parametrize("name", ["long.wav", "long.flac", "long.ogg", "long.mp3"])
def test_a_recording_is_read_in_ranges(top, monkeypatch, name):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2**15)
    soundfile.write(name, np.random.default_rng(0).uniform(-0.5, 0.5, 20 * 16_000), 16_000)
    (top / name).write_bytes(Path(name).read_bytes())
    for start in (0, 12):
        local, remote = (
            read_audio(path, sample_rate=16_000, start=start) for path in (Path(name), top / name)
        )
        np.testing.assert_array_equal(local, remote)


def test_no_secret_is_repeated_and_a_wrong_setting_is_refused_at_once(top, server):
    for url in (
        "s3://key:hush@tests/a",
        "s3://tests/a?X-Amz-Signature=hush",
        "https://a:hush@example.test/b",
    ):
        assert "hush" not in invoke("detect", "model", url, "--out=found.tsv", status=2).stderr
    assert "no such bucket" in invoke("detect", "model", "s3://other/a", "--out=found.tsv", status=2).stderr
    wrong = os.environ | {"AWS_SECRET_ACCESS_KEY": "hush"}
    said = command("detect", "model", top, "--out=found.tsv", status=1, env=wrong).stderr
    assert "check the AWS credentials" in said and "hush" not in said


def test_a_lost_store_is_no_fault_of_a_file_and_a_restart_is_outlasted(top, server):
    soundfile.write("long.wav", np.zeros(2**23), 16_000)
    (top / "long.wav").write_bytes(Path("long.wav").read_bytes())
    hasty, patient = (stream_audio(top / "long.wav", sample_rate=16_000) for _ in range(2))
    next(hasty), next(patient)
    server.stop()
    try:
        with driver.PATIENCE_SECONDS.set(0), pytest.raises(StoreError, match=r"long\.wav: the store failed"):
            list(hasty)
    finally:
        server.start()
    assert sum(map(len, patient)) == 2**23 - 2**20
