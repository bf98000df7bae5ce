"""`seqsed up`, its deployments and schedules, with real processes and a real browser."""

import json
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
import pytest
import soundfile
from conftest import CHECKOUT, SET_TINY, TINY, Up, eventually, invoke, seqsed

from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.models.card import read_card

PREFECT = str(Path(sys.executable).with_name("prefect"))
RETRAIN = ["retrain", "audio", "--labels=labels.tsv", "--registry=registry", "--workers=1", *SET_TINY]
EARLY_CLASSES = {"alarm", "bell", "bird", "engine", "horn"}


def run(up, *arguments, status=0):
    return seqsed(*arguments, cwd=up.folder, env=up.env, status=status)


def prefect(up, *arguments, cwd=None):
    result = subprocess.run(
        [PREFECT, *arguments], cwd=cwd or up.folder, env=up.env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def models(up, *arguments):
    return invoke("models", *arguments, "--registry", up.folder / "registry")


def versions(up):
    return json.loads(models(up, "list", "--json").stdout)


def schedule_soon(up, *command):
    """Schedule a command to run once. On a busy machine the time may pass before the server has seen it."""
    for lead in (14, 40, 120):
        when = (datetime.now(UTC) + timedelta(seconds=lead)).replace(microsecond=0)
        # A cron line's sixth field is the second.
        assert "is scheduled" in run(up, *command, "--cron", when.strftime("%M %H * * * %S")).stdout
        later = {"expected_start_time": {"after_": when.isoformat()}}
        query = {
            "flows": {"name": {"any_": [command[0]]}},
            "flow_runs": later,
            "sort": "EXPECTED_START_TIME_ASC",
        }
        first, *_ = eventually(lambda query=query: up.call("/flow_runs/filter", **query))
        if datetime.fromisoformat(first["expected_start_time"]) == when:
            return


def ended_runs(up, flow):
    states = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
    return up.call(
        "/flow_runs/filter", flows={"name": {"any_": [flow]}}, flow_runs=states, sort="START_TIME_ASC"
    )


def events(up, name):
    return up.call("/events/filter", filter={"event": {"name": [name]}})["events"]


def artifacts(up, flow_run):
    found = up.call("/artifacts/filter", artifacts={"flow_run_id": {"any_": [flow_run["id"]]}})
    return {artifact["key"]: artifact for artifact in found}


def label(up, corpus, table):
    (up.folder / "audio").mkdir(exist_ok=True)
    for name in table:
        shutil.copy(corpus / "train/audio" / name, up.folder / "audio")
    write_labels(up.folder / "labels.tsv", table, LabelKind.SEQUENCE)


@pytest.fixture(scope="module")
def promoted(up, corpus):
    """A first champion on five classes; then more clips arrive, and a schedule fires. Gives that run."""
    table = read_labels(corpus / "train/sequence.tsv")
    label(up, corpus, {name: given for name, given in table.items() if set(given.labels) <= EARLY_CLASSES})
    assert "Version 1 promoted" in run(up, *RETRAIN).stdout
    label(up, corpus, table)
    schedule_soon(up, *RETRAIN)
    return eventually(lambda: ended_runs(up, "retrain")[1:])[0]


def test_a_schedule_fires_trains_on_new_clips_and_promotes(up, promoted):
    assert promoted["auto_scheduled"] and promoted["state_type"] == "COMPLETED", promoted["state"]["message"]
    first, second = versions(up)[:2]
    assert second["champion"] and not first["champion"] and second["score"] > second["champion_score"]
    assert set(second["classes"]) > set(first["classes"]) == EARLY_CLASSES
    assert len({read_card(Path(entry["model"])).recipe.features for entry in (first, second)}) == 1
    work = up.folder / "registry/seqsed-work"
    extracted = [key for index in work.glob("features/*/*.json") for key in json.loads(index.read_text())]
    assert len(extracted) == len(set(extracted)) == 120
    assert {path.name for path in work.iterdir()} == {"features", "files.json"}


def test_the_stock_cli_deploys_and_a_run_with_nothing_new_skips(up, promoted):
    elsewhere = run(up, *RETRAIN, "--registry=other", "--cron=off", status=2).stderr
    assert "has no schedule for" in elsewhere and elsewhere.strip().endswith(str(up.folder / "registry"))
    assert "no longer" in run(up, *RETRAIN, "--cron=off").stdout
    assert run(up, *RETRAIN).stdout.startswith("Nothing new: version 2")
    prefect(up, "--no-prompt", "deploy", "--all", cwd=CHECKOUT)
    deployments = up.call("/deployments/filter")
    assert len(deployments) == 4 and str(CHECKOUT) not in json.dumps(deployments)
    forms = [deployment["parameter_openapi_schema"]["properties"] for deployment in deployments]
    assert all(field["description"] for form in forms for field in form.values())
    given = {"audio": "audio", "labels": "labels.tsv\n", "registry": "registry", "changes": TINY}
    prefect(up, "deployment", "run", "retrain/default", "--params", json.dumps(given))
    (skipped,) = eventually(lambda: ended_runs(up, "retrain")[2:])
    assert skipped["state_type"] == "COMPLETED" and len(versions(up)) == 2
    assert skipped["name"] == "nothing new"


def test_the_dashboard_shows_the_run(up, promoted, browser):
    shown = artifacts(up, promoted)
    assert {"versions", "champions", "validation", "dask-dashboard", "example-detections"} <= set(shown)
    assert shown["detector-progress"]["data"] == 100
    page = browser.new_page()
    page.goto(f"{up.api.removesuffix('/api')}/artifacts/artifact/{shown['detector-learning-curves']['id']}")
    page.wait_for_function(
        "[...document.images].some(i => i.src.startsWith('data:image/png') && i.naturalWidth)"
    )
    page.goto(f"{up.api.removesuffix('/api')}/artifacts/artifact/{shown['versions']['id']}")
    page.get_by_text("first champion").first.wait_for()
    page.goto(f"{up.api.removesuffix('/api')}/runs")
    page.get_by_text("version 2 promoted, better").first.wait_for()


def test_an_inbox_does_each_file_once_waits_for_a_growing_one_and_sees_drift(up, promoted, corpus, browser):
    inbox, command = up.folder / "inbox", ["detect", "registry", "inbox", "--out=found.tsv", "--workers=1"]
    inbox.mkdir()
    for path in sorted((corpus / "test/audio").iterdir())[:6]:
        samples, rate = soundfile.read(path)
        soundfile.write(inbox / path.name, samples / 1000, rate, "FLOAT")
    recording, finished = soundfile.SoundFile(inbox / "late.wav", "w", rate, 1), threading.Event()

    def record():
        while not finished.wait(0.5):
            recording.write(samples[:200])
            recording.flush()

    recorder = threading.Thread(target=record)
    recorder.start()
    try:
        schedule_soon(up, *command)
        (first,) = eventually(lambda: [ran for ran in ended_runs(up, "detect") if ran["auto_scheduled"]])
    finally:
        finished.set()
        recorder.join()
    recording.close()
    assert sorted(read_labels(up.folder / "found.tsv")) == [f"test_0000{i}.wav" for i in range(6)]
    assert "level, dB" in eventually(lambda: events(up, "seqsed.drift.detected"))[0]["payload"]["message"]
    assert {"drift", "detections"} <= set(artifacts(up, first)) and first["name"].startswith(
        "drift; new files: 6"
    )
    (inbox / "test_00000.wav").unlink()
    (inbox / "cut.wav").write_bytes(b"RIFF")
    assert "in 1 new files" in run(up, *command, "--inbox", status=3).stderr
    assert len(read_labels(up.folder / "found.tsv")) == 7
    run(up, *command, "--scheduler=tcp://127.0.0.1:no", "--out=other.tsv", status=1)

    page, site = browser.new_page(), up.api.removesuffix("/api")
    page.goto(f"{site}/runs")
    page.get_by_text(re.compile(r"new files: 1, .*skipped: 1, longest wait: \d+ s")).first.wait_for()
    page.get_by_text("failed: no Dask scheduler answers").first.wait_for()
    shown = artifacts(up, next(ran for ran in ended_runs(up, "detect") if "skipped: 1" in ran["name"]))
    page.goto(f"{site}/artifacts/artifact/{shown['skipped-files']['id']}")
    page.get_by_text("cut.wav").first.wait_for()
    page.goto(f"{site}/artifacts/artifact/{shown['history']['id']}")
    today = page.get_by_role("row").filter(has_text="level, dB").first.inner_text().split()
    assert today[1:3] == ["2", f"{versions(up)[1]['score']:.3f}"]


def test_scrambled_labels_are_rejected_and_rollback_works(up, promoted, corpus):
    def served():
        invoke("detect", up.folder / "registry", corpus / "test/audio", "--out", up.folder / "served.tsv")
        return read_labels(up.folder / "served.tsv")

    table, before = read_labels(up.folder / "labels.tsv"), served()
    label(
        up, corpus, dict(zip(table, random.Random(0).sample(list(table.values()), len(table)), strict=True))
    )
    assert "Version 3 rejected" in run(up, *RETRAIN).stdout
    assert [entry["champion"] for entry in versions(up)] == [False, True, False] and served() == before
    assert eventually(lambda: events(up, "seqsed.challenger.rejected"))[0]["payload"]["version"] == 3
    assert models(up, "rollback").stdout == "Champion: version 1\n"
    assert {label for labels in served().values() for label in labels.labels} <= EARLY_CLASSES
    assert models(up, "promote", 2).stdout == "Champion: version 2\n"


def test_the_documented_automation_sends_a_notification(up):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    page = (CHECKOUT / "docs/operations.md").read_text()
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        code = re.search(r"```python\n(.*?)```", page, re.S)[1]
        code = code.replace("https://chat.example", f"http://127.0.0.1:{hook.server_port}")
        subprocess.run([sys.executable, "-c", code], env=up.env, check=True)
        given = {"model": "nowhere", "audio": "audio", "out": "none.tsv"}
        deployment = up.call("/deployments/name/detect/default", "GET")["id"]
        up.call(f"/deployments/{deployment}/create_flow_run", parameters=given)
        hook.timeout = 90
        hook.handle_request()
    assert re.match(r"seqsed.run.failed: detect run .*nowhere: ", received[0]["text"])


def test_a_plain_request_gets_through_while_another_writes_to_the_database(up):
    """Prefect's UI does not try again."""
    address = (
        f"{up.api}/deployments/{up.call('/deployments/name/detect/default', 'GET')['id']}/create_flow_run"
    )
    given = {"parameters": {"model": "m", "audio": "a", "out": "o"}, "state": {"type": "CANCELLED"}}
    database = sqlite3.connect(up.folder / "history/prefect.db", timeout=60, check_same_thread=False)
    with closing(database), httpx.Client(timeout=60) as client:
        database.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(0.3, database.commit)).start()
        status = client.post(address, json=given).status_code
        release.join()
    assert status == 201


def test_other_sites_cannot_call_the_server(up):
    calls = [
        {},
        {"host": "seqsed.example"},
        {"origin": "https://seqsed.example"},
        {"sec-fetch-site": "cross-site"},
    ]
    assert [httpx.get(f"{up.api}/health", headers=headers).status_code for headers in calls] == [
        200,
        403,
        403,
        403,
    ]
    # Not process by process, since an earlier test's flow run may be ending.
    own = {process.pid for process in up.family()}
    listening = [c for c in psutil.net_connections() if c.pid in own and c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_against_a_running_server_up_starts_only_what_is_missing(up, tmp_path):
    eventually(lambda: up.call("/work_pools/seqsed/workers/filter"))
    second = Up(tmp_path, PREFECT_API_URL=up.api, PREFECT_HOME=up.env["PREFECT_HOME"])
    assert "already running" in second.printed and len(second.family()) == 1
    assert second.stop(signal.SIGINT) == 0 and httpx.get(f"{up.api}/health").is_success


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_up_leaves_no_process_even_in_the_middle_of_a_run(banks, tmp_path, how):
    own = Up(tmp_path)
    given = {"events": str(banks[0]), "scenes": str(banks[1]), "out": "out", "clips": 60}
    prefect(own, "deployment", "run", "pipeline/default", "--params", json.dumps(given))
    eventually(lambda: list(tmp_path.glob("out/seqsed-work/stages/*/progress.json")))
    status = own.stop(how)
    if how == signal.SIGKILL:
        eventually(lambda: not own.family(), 30)
    else:
        assert status == 0 and not own.family()


def test_up_restarts_a_killed_server_and_leaves_no_process(tmp_path):
    own = Up(tmp_path)

    def servers():
        return [p for p in own.family() if "seqsed.services.server_process" in p.info["cmdline"]]

    (first,) = servers()
    first.kill()
    eventually(lambda: any(s != first and s.net_connections() for s in servers()))
    assert len(own.call("/deployments/filter")) == 4
    assert own.stop() == 0 and not own.family()
