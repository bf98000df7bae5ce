"""A separately started Dask cluster, and faults in every part of a run."""

import json
import os
import resource
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import distributed
import psutil
import pytest
import soundfile
from conftest import COMMAND, SET_TINY, TINY, Up, eventually, mix_here, processes_with, seqsed
from filelock import FileLock

from sedcore.base.errors import SeqsedError
from sedcore.mixing.settings import MixSettings
from sedcore.models.card import read_card
from seqsed.operations import train
from seqsed.operations.base import Call, Observer, perform
from seqsed.operations.base.console import Console
from seqsed.operations.base.fields import Computes
from seqsed.tasks import executor
from seqsed.tasks.cards import share_out_cards
from seqsed.tasks.executor import DaskExecutor

DASK = str(Path(sys.executable).with_name("dask"))
MIXING = MixSettings(clips=60, clip_seconds=5, min_events=1, max_events=2)
RUN = [
    "--clips=60",
    "--set=mix.clip_seconds=5",
    "--set=mix.min_events=1",
    "--set=mix.max_events=2",
    *SET_TINY,
]
RESULTS = ("detections.tsv", "metrics.json")
# What a run is busy with, in order, and a file that shows that it has got that far.
STAGES = {
    "Prepare": "mix/.seqsed",
    "Mix": "mix/train/audio/*.wav",
    "Training features": "seqsed-work/features/*",
    "Stage aligner": "seqsed-work/stages/aligner-*/checkpoint.pt",
    "Stage alignment": "seqsed-work/stages/alignment-*",
    "Stage detector": "seqsed-work/stages/detector-*/checkpoint.pt",
    "Publish": "seqsed-work/stages/detector-*/done",
    "Detect": "model/card.json",
    "Score": "detections.tsv",
    "Report": "metrics.json",
}


@contextmanager
def dask_cluster(folder, *workers):
    """Each of `workers` is a list of options and a mapping of settings."""
    contact, mark = folder / "scheduler.json", uuid.uuid4().hex
    common = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={contact}"]

    def start(*arguments, **settings):
        env = os.environ | {"CLUSTER": mark, "GOMP_SPINCOUNT": "3000"} | settings
        return subprocess.Popen([DASK, *arguments, *common], cwd=folder, env=env, stderr=subprocess.DEVNULL)

    started = [start("scheduler", "--port=0")]
    started += [start("worker", "--nthreads=1", *options, **settings) for options, settings in workers]
    try:
        with distributed.Client(scheduler_file=contact, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
            yield client
    finally:
        for process in processes_with("CLUSTER", mark):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in started:
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), (["--resources=GPU=1"], {}), ([], {})) as client:
        yield client


def command(banks, out, *more):
    return ["run", "--events", banks[0], "--scenes", banks[1], "--out", out, *RUN, *more]


def started(arguments, env):
    return subprocess.Popen([COMMAND, *map(str, arguments)], env=env, stderr=subprocess.PIPE, text=True)


def results(out):
    return read_card(out / "model").weights, *((out / name).read_bytes() for name in RESULTS)


def redone(printed):
    lines = (line for line in printed.splitlines() if not line.startswith("Chose"))
    return {line.split(":")[0] for line in lines if not line.endswith(": reused")}


@pytest.fixture(scope="module")
def unbroken(banks, cluster, up, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "out"
    seqsed(*command(banks, out, "--scheduler", cluster.scheduler.address), env=up.env)
    return out


def test_the_pipeline_runs_on_a_cluster_and_mixes_the_bytes_of_one_process(unbroken, banks, tmp_path):
    mix_here(*banks, tmp_path / "here", MIXING)
    files = [path.relative_to(tmp_path / "here") for path in (tmp_path / "here").rglob("[!.]*.*")]
    assert len(files) > 60
    assert all((unbroken / "mix" / f).read_bytes() == (tmp_path / "here" / f).read_bytes() for f in files)
    assert json.loads((unbroken / "metrics.json").read_text())["segment"]["micro"]["f"] > 0.5


def test_training_goes_to_the_worker_that_declares_a_gpu(unbroken, cluster):
    def executed(dask_worker):
        return {entry[0].split("-")[0] for entry in dask_worker.state.log if isinstance(entry[0], str)}

    workers = cluster.scheduler_info()["workers"]
    trained = {
        bool(workers[a]["resources"]): "run_stage" in names for a, names in cluster.run(executed).items()
    }
    assert trained == {True: True, False: False}


def test_the_dask_dashboard_works(unbroken, cluster, browser):
    page = browser.new_page()
    page.goto(cluster.dashboard_link)
    page.locator("canvas").first.wait_for(state="attached")
    assert "Dask" in page.title()


def test_one_changed_thing_redoes_only_what_depends_on_it(unbroken, cluster, up, tmp_path, capsys):
    def redone_here(*changes):
        request = {"audio": data / "audio", "labels": data / "sequence.tsv", "out": unbroken / "other"}
        perform(train, request | {"changes": [*TINY, *changes]}, Console())
        return redone(capsys.readouterr().err)

    data = shutil.copytree(unbroken / "mix/train", tmp_path / "data")
    given = ["train", data / "audio", "--labels", data / "sequence.tsv", "--out", unbroken / "other"]
    given += ["--scheduler", cluster.scheduler.address, *SET_TINY]
    training = {"Stage aligner", "Stage alignment", "Stage detector"}
    brief = ["stages.detector.training.epochs=1"]
    assert redone(seqsed(*given, f"--set={brief[0]}", env=up.env).stderr) == {"Stage detector"}
    assert redone_here() == set()
    brief.append("stages.aligner.training.epochs=1")
    redone_here(*brief)
    labels = (data / "sequence.tsv").read_text()
    (data / "sequence.tsv").write_text(labels.replace("bell", "horn", 1))
    assert redone_here(*brief) == training
    indexes = set(unbroken.glob("seqsed-work/features/*/*.json"))
    samples, rate = soundfile.read(data / "audio/train_00003.wav")
    soundfile.write(data / "audio/train_00003.wav", samples / 2, rate)
    assert redone_here(*brief) == {"Training features", *training}
    (added,) = set(unbroken.glob("seqsed-work/features/*/*.json")) - indexes
    assert len(json.loads(added.read_text())) == 1


def test_a_stopped_run_frees_its_worker_and_its_stage(unbroken, cluster, up):
    def executing(dask_worker):
        return dask_worker.state.executing_count

    data, stages = unbroken / "mix/train", unbroken / "seqsed-work/stages"
    given = ["train", data / "audio", "--labels", data / "sequence.tsv", "--out", unbroken / "endless"]
    given += ["--scheduler", cluster.scheduler.address, *SET_TINY, "--set=training.epochs=100000"]
    before, run = set(stages.glob("detector-*/progress.json")), started(given, up.env)
    (progress,) = eventually(lambda: set(stages.glob("detector-*/progress.json")) - before)
    assert any(cluster.run(executing).values())
    run.terminate()
    run.communicate(timeout=60)
    eventually(lambda: not any(cluster.run(executing).values()), 30)
    with FileLock(progress.with_name("lock"), timeout=1):
        assert not progress.with_name("done").exists()


@contextmanager
def executor_on(cluster):
    with ExitStack() as stack:
        yield DaskExecutor(Observer(), Computes(scheduler=cluster.scheduler.address), stack)


def test_each_card_has_one_local_worker_also_after_a_restart(monkeypatch):
    def owned():
        workers = client.scheduler_info()["workers"]
        seen = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        return {worker["name"]: (seen[address], worker["resources"]) for address, worker in workers.items()}

    monkeypatch.setattr("seqsed.tasks.cards.visible_cards", lambda: ["3"])
    local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    with local, distributed.Client(local, set_as_default=False) as client:
        assert share_out_cards(client, "auto")
        expected = {0: ("3", {"GPU": 1}), 1: ("", {})}
        assert owned() == expected
        client.restart_workers([0])
        eventually(lambda: owned() == expected, 10)


def test_workers_that_are_paused_for_memory_end_the_run(cluster, monkeypatch):
    def limit(dask_worker, size):
        dask_worker.memory_manager.memory_limit = size

    monkeypatch.setattr(executor, "DESERTED_SECONDS", 2)
    cluster.run(limit, size=1000)
    try:
        eventually(lambda: all(w["status"] == "paused" for w in cluster.scheduler_info()["workers"].values()))
        with pytest.raises(SeqsedError, match="paused its workers"), executor_on(cluster) as paused:
            paused.complete([[Call("Sum", partial(sum, [1, 2]))]])
    finally:
        cluster.run(limit, size=10**11)


def test_an_unfit_cluster_is_refused_at_once(banks, up, tmp_path):
    (tmp_path / "old/seqsed-0.0.1.dist-info").mkdir(parents=True)
    (tmp_path / "old/seqsed-0.0.1.dist-info/METADATA").write_text("Name: seqsed\nVersion: 0.0.1\n")
    with dask_cluster(tmp_path, ([], {"PYTHONPATH": str(tmp_path / "old")})) as client:
        given = command(banks, tmp_path / "out", "--scheduler", client.scheduler.address)
        assert "no Dask worker declares a GPU" in seqsed(*given, "--device=cuda", status=2, env=up.env).stderr
        assert "has seqsed 0.0.1, but" in seqsed(*given, status=2, env=up.env).stderr
        shutil.rmtree(tmp_path / "old/seqsed-0.0.1.dist-info")
        # This path leads to each process's own folder, so the worker sees none of the banks there.
        private = [Path("/proc/self/cwd", bank.name) for bank in banks]
        given = command(private, tmp_path / "out", "--scheduler", client.scheduler.address)
        assert "cannot see /proc/self" in seqsed(*given, status=2, env=up.env, cwd=banks[0].parent).stderr
    failures = eventually(
        lambda: up.call("/events/filter", filter={"event": {"name": ["seqsed.run.failed"]}})["events"]
    )
    assert any("declares a GPU" in event["payload"]["message"] for event in failures)


@pytest.mark.slow
def test_killed_workers_change_nothing(unbroken, banks, cluster, up, tmp_path):
    run = started(command(banks, tmp_path / "out", "--scheduler", cluster.scheduler.address), up.env)
    for stage in STAGES:
        eventually(lambda stage=stage: any((tmp_path / "out").glob(STAGES[stage])), every=0.02)
        busy = eventually(lambda: [worker for worker, keys in cluster.processing().items() if keys], 60, 0.02)
        psutil.Process(cluster.run(os.getpid, workers=busy[:1])[busy[0]]).kill()
    _, printed = run.communicate()
    assert run.returncode == 0, printed
    assert results(tmp_path / "out") == results(unbroken)


@pytest.mark.parametrize(
    "stages",
    [["Stage detector"], pytest.param(list(STAGES), marks=pytest.mark.slow)],
    ids=["in training", "in each stage"],
)
def test_a_killed_command_resumes_to_the_same_result(unbroken, banks, up, tmp_path, stages):
    out, given = tmp_path / "out", command(banks, tmp_path / "out", "--workers=1")
    for stage in stages:
        run = started(given, up.env | {"RUN": str(out)})
        eventually(lambda stage=stage: any(out.glob(STAGES[stage])), every=0.02)
        run.kill()
        run.communicate()
        eventually(lambda: not processes_with("RUN", out), 30)
        if stage == "Stage detector":
            progress = json.loads(next(out.glob("seqsed-work/stages/detector-*/progress.json")).read_text())
    assert "Stage aligner: reused" in seqsed(*given, env=up.env).stderr
    assert results(out) == results(unbroken)
    epochs = [epoch.model_dump() for epoch in read_card(out / "model").history["detector"].epochs]
    assert epochs[: len(progress["epochs"])] == progress["epochs"]


def test_a_full_disk_is_named_and_the_model_survives(unbroken, up):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    before, data = results(unbroken), unbroken / "mix/train"
    given = [
        "train",
        data / "audio",
        "--labels",
        data / "sequence.tsv",
        "--out",
        unbroken / "model",
        "--seed=1",
    ]
    result = seqsed(*given, *SET_TINY, "--workers=1", status=1, env=up.env, preexec_fn=limit_file_size)
    assert result.stderr.endswith("checkpoint.pt: File too large\n") and "Traceback" not in result.stderr
    assert results(unbroken) == before and not list(unbroken.rglob("*.partial"))


@pytest.mark.slow
def test_a_lost_prefect_server_is_named_and_finished_work_is_kept(unbroken, banks, up, tmp_path):
    own, out = Up(tmp_path), tmp_path / "out"
    given = command(banks, out, "--workers=1")
    run = started(given, own.env)
    eventually(lambda: any(out.glob(STAGES["Stage aligner"])))
    own.stop()
    _, printed = run.communicate(timeout=400)
    assert run.returncode == 1 and "stopped answering" in printed and "Traceback" not in printed
    assert "Stage aligner: reused" in seqsed(*given, env=up.env).stderr
    assert results(out) == results(unbroken)
