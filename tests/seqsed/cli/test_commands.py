"""The installed command, with a real Prefect server, real Dask workers and a real browser."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from conftest import SET_TINY, invoke, processes_with, seqsed

from sedcore.labels.read import read_labels
from sedcore.models.card import read_card

DEMO = ("demo", "--out", "out", *SET_TINY)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    for name in ("flows.py", "tasks.py"):
        (folder / name).write_text("raise RuntimeError('a module of the user was imported')")
    return folder / "out", seqsed(*DEMO, cwd=folder, env=os.environ | {"STARTED_IN": str(folder)})


def test_the_demo_learns_and_says_it_is_synthetic(demo):
    out, result = demo
    assert json.loads((out / "metrics.json").read_text())["segment"]["micro"]["f"] >= 0.6
    assert "synthetic" in result.stderr and "report.html" in result.stdout
    assert len(result.stderr.splitlines()) < 45 and "Warning" not in result.stderr


@pytest.mark.slow
def test_the_demo_learns_with_its_own_settings(tmp_path):
    seqsed("demo", cwd=tmp_path)
    assert json.loads((tmp_path / "runs/demo/metrics.json").read_text())["segment"]["micro"]["f"] >= 0.9


def test_the_history_is_kept_and_the_services_are_gone(demo, prefect_home):
    with sqlite3.connect(prefect_home / "prefect.db") as database:
        states = dict(database.execute("select name, state_type from task_run"))
    assert states["Stage detector"] == states["Report 1/1"] == "COMPLETED"
    assert not processes_with("STARTED_IN", demo[0].parent)


def test_a_second_run_reuses_every_stage(demo):
    out, first = demo
    second = seqsed(*DEMO, cwd=out.parent)
    steps = [line for line in second.stderr.splitlines()[1:] if not line.startswith("Chose")]
    assert len(steps) >= 9 and all(line.endswith(": reused") for line in steps)
    assert second.stdout == first.stdout


def test_detect_and_evaluate_agree_with_the_flow(demo, tmp_path):
    out, _ = demo
    audio = out / "mix/test/audio"
    invoke("detect", out / "model", audio, "--out", tmp_path / "found.tsv")
    result = invoke(
        "evaluate", out / "mix/test/strong.tsv", out / "detections.tsv", "--audio", audio, "--json"
    )
    direct, in_flow = json.loads(result.stdout), json.loads((out / "metrics.json").read_text())
    assert all(direct[measure] == in_flow[measure] for measure in ("segment", "event", "tagging", "activity"))
    agreement = invoke("evaluate", out / "detections.tsv", tmp_path / "found.tsv", "--json")
    assert json.loads(agreement.stdout)["segment"]["micro"]["f"] > 0.99


def test_detect_keeps_going_past_a_bad_file(demo, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    soundfile.write(tmp_path / "in/deep/hush.WAV", np.zeros((100, 2)), 44100)
    (tmp_path / "in/bad.wav").write_text("not audio")
    result = seqsed("detect", demo[0] / "model", tmp_path / "in", "--out", tmp_path / "found.tsv", status=3)
    assert "bad.wav: cannot be read" in result.stderr
    assert list(read_labels(tmp_path / "found.tsv")) == ["deep/hush.WAV"]


def test_the_report_works_in_a_browser(demo, browser):
    page, faults, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((demo[0] / "report.html").as_uri())
    f = json.loads((demo[0] / "metrics.json").read_text())["segment"]["micro"]["f"]
    assert f"{f:.1%}" in page.inner_text(".tiles")
    assert page.locator(".clip").count() == 6
    widths = page.locator("img[src]").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) > 6 and all(widths)
    page.locator(".panels").first.click()
    page.locator(".playhead").first.wait_for()
    assert 4 < page.evaluate("document.querySelector('audio').currentTime") < 10
    page.click(".sortable thead th")
    assert page.locator(".sortable tbody th").first.inner_text() == "alarm"
    assert not faults and [url for url in requests if not url.startswith("data:")] == [page.url]


def test_class_names_stay_text_in_the_report(banks, browser, up, tmp_path):
    label = "<img src=x onerror=alert(1)>$\\x$"
    shutil.copytree(banks[0] / "bell", tmp_path / "events" / label)
    given = ["--events", tmp_path / "events", "--scenes", banks[1], "--out", tmp_path / "out", "--clips=12"]
    brief = ["--recipe=ctc-cluster", "--set=training.epochs=1", "--set=training.epoch_steps=2", "--workers=1"]
    brief.append("--set=must_learn=false")
    seqsed("run", *given, *brief, env=up.env)
    page = browser.new_page()
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.inner_text(".sortable tbody th") == label and page.locator("img[src=x]").count() == 0


def test_training_leaves_out_and_lists_a_file_with_nan(corpus, up, tmp_path):
    audio = shutil.copytree(corpus / "test/audio", tmp_path / "audio")
    soundfile.write(audio / "test_00002.wav", np.full(80_000, np.nan), 16000, "FLOAT")
    given = ["--labels", corpus / "test/strong.tsv", *SET_TINY, "--set=training.epochs=1", "--workers=1"]
    result = seqsed("train", audio, *given, "--out", tmp_path / "model", status=3, env=up.env)
    assert result.stderr.endswith(f"skipped {audio}/test_00002.wav: holds samples that are NaN or infinite\n")
    assert read_card(tmp_path / "model").data.clips == 29


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mix --events nowhere --scenes scenes --out out", "nowhere: no such file or folder"),
        ("run --events hollow --scenes scenes --out out", "hollow/owl: holds no audio files"),
        ("run --events broken --scenes scenes --out out", "broken/owl/bad.wav: cannot be read as audio"),
        ("run --events events --scenes scenes --out events", "events: holds files that seqsed did not write"),
        ("run --events events --scenes scenes --out out --set mix.snr=3", "snr: no such setting"),
        ("run --events events --scenes scenes --out out --recipe best", "best: neither a recipe file nor"),
        ("train scenes --labels labels.tsv --out out", "labels.tsv:3: no audio file 'gone.wav' in scenes"),
        ("detect events scenes --out found.tsv", "events: not a model folder"),
        (
            "run --events events --scenes scenes --out out --recipe strong-crnn --learn-from tags",
            "needs timed",
        ),
        ("evaluate labels.tsv absent.tsv", "absent.tsv: No such file"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(banks, tmp_path, command, message):
    (tmp_path / "scenes").symlink_to(banks[1])
    for name in ("events", "hollow", "broken"):
        shutil.copytree(banks[0] / "bell", tmp_path / name / "bell")
    (tmp_path / "hollow/owl").mkdir()
    (tmp_path / "broken/owl").mkdir()
    (tmp_path / "broken/owl/bad.wav").write_text("not audio")
    (tmp_path / "labels.tsv").write_text("filename\tevent_sequence\nscene_00.wav\tdog\ngone.wav\tdog\n")
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "history")}
    (line,) = seqsed(*command.split(), status=2, cwd=tmp_path, env=environment).stderr.splitlines()
    assert message in line
    assert not (tmp_path / "history").exists() and not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, seqsed.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in modules and not {"numpy", "torch", "prefect", "pandas", "pydantic"} & set(modules)
