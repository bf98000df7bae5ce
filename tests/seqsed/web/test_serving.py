"""`seqsed serve`, as a real server on loopback."""

import io
import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
import schemathesis
import soundfile
from conftest import eventually, invoke, served
from hypothesis import given, settings
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

import seqsed
from seqsed.storage.registry import Registry

COLUMNS, SLOTS, TOKEN = ["onset", "offset", "event_label"], 4, "sixteen-letters!"


@pytest.fixture(scope="module")
def registry(released, tmp_path_factory):
    return (released / "registry").copy(tmp_path_factory.mktemp("served") / "registry")


@pytest.fixture(scope="module")
def address(registry):
    with served("serve", registry, "--max-mb=1", "--max-minutes=1", f"--max-requests={SLOTS}") as (
        address,
        _,
    ):
        yield address


@pytest.fixture(scope="module")
def clip(released):
    return released / "audio/clip1.flac"


def rows(events):
    return [[event[column] for column in COLUMNS] for event in events]


def test_a_body_gives_the_events_of_detect_across_a_promotion(address, registry, clip):
    versions, champion = Registry(registry).read().versions, Registry(registry).read().champion
    other = next(entry.version for entry in versions if entry.version != champion)
    expected = {
        str(v): seqsed.load(Registry(registry).model(v)).detect(clip)[COLUMNS].to_numpy().tolist()
        for v in (champion, other)
    }

    def client(_):
        seen = []
        while str(other) not in seen and len(seen) < 2000:
            answer = httpx.post(f"{address}detect", content=clip.read_bytes(), timeout=60)
            seen.append(answer.raise_for_status().headers["X-Model-Version"])
            assert rows(answer.json()) == expected[seen[-1]]
            if len(seen) == 2:
                Registry(registry).promote(other)
        return set(seen)

    with ThreadPoolExecutor() as threads:
        assert set.union(*threads.map(client, range(SLOTS - 1))) == set(expected)
    assert httpx.get(f"{address}health").json() == {"status": "ok", "model": str(other)}
    metrics = {
        family.name: family.samples
        for family in text_string_to_metric_families(httpx.get(f"{address}metrics").text)
    }
    assert {s.labels["model"] for s in metrics["seqsed_requests"] if s.labels["status"] == "200"} == set(
        expected
    )


def test_bad_bodies_get_their_cause(address, clip):
    soundfile.write(silence := io.BytesIO(), np.zeros(61 * 8000), 8000, format="FLAC")
    for content, status, cause in [
        (bytes(1_000_001), 413, "over 1 MB"),
        (iter([bytes(600_000)] * 2), 413, "over 1 MB"),
        (silence.getvalue(), 413, "lasts over 1 minutes"),
        (clip.read_bytes()[:20_000], 400, "the body: "),
        (str(clip).encode(), 400, "cannot be read as audio"),
        (f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{clip}\n".encode(), 400, "cannot be read as audio"),
    ]:
        answer = httpx.post(f"{address}detect", content=content)
        assert (
            answer.status_code == status and cause in answer.text and tempfile.gettempdir() not in answer.text
        )
    assert "not a form" in httpx.post(f"{address}detect", files={"file": clip.read_bytes()}).text
    assert httpx.get(f"{address}health", headers={"origin": "https://seqsed.example"}).status_code == 403


def test_clients_that_stall_cause_a_quick_503_and_free_their_places_when_they_hang_up(address, clip):
    def status():
        return httpx.post(f"{address}detect", content=clip.read_bytes(), timeout=60).status_code

    with ExitStack() as stack:
        for _ in range(SLOTS):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(address).port)))
            stalled.sendall(b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\nRIFF")
        assert eventually(lambda: status() == 503, 10) and httpx.get(f"{address}health").is_success
    assert eventually(lambda: status() == 200, 10)


def test_a_websocket_gives_the_events_of_a_stream(address, registry, clip):
    samples, rate = soundfile.read(clip, dtype="int16")
    url = f"{address.replace('http', 'ws')}stream?rate={rate}"
    with connect(url) as quitter:
        quitter.send(bytes(5000))
    with connect(url) as stream:
        for start in range(0, samples.nbytes, 4001):
            stream.send(samples.tobytes()[start : start + 4001])
        stream.send("end")
        *events, end = map(json.loads, stream)
    expected = seqsed.load(Registry(registry).model(int(end["model"]))).detect(clip, latency=1.8)
    assert (
        sorted(rows(events)) == expected[COLUMNS].to_numpy().tolist()
        and end["seconds"] == len(samples) / rate
    )
    with (
        connect(f"{url}&latency=0.01") as hasty,
        pytest.raises(ConnectionClosedError, match="needs at least"),
    ):
        hasty.recv()


def test_every_answer_fits_the_openapi_description(address, clip):
    schema = schemathesis.openapi.from_url(f"{address}openapi.json")
    names = (
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    )
    checks = [getattr(schemathesis.checks, name) for name in names]

    @settings(max_examples=30)
    @given(schema.as_strategy())
    def conforms(case):
        case.call_and_validate(checks=checks)

    conforms()
    case = schema["/detect"]["POST"].Case(body=clip.read_bytes(), media_type="application/octet-stream")
    assert case.call_and_validate(checks=checks).json()


def test_a_token_guards_every_route_that_does_work_and_the_page_uses_it(released, clip, browser, monkeypatch):
    assert "set SEQSED_TOKEN" in invoke("serve", released / "model", "--host=0.0.0.0", status=2).stderr
    monkeypatch.setenv("SEQSED_TOKEN", TOKEN)
    with served("serve", released / "model") as (address, _):
        wrong = {"Authorization": f"Bearer {TOKEN}x"}
        assert (
            httpx.post(f"{address}detect", content=clip.read_bytes(), headers=wrong, timeout=60).status_code
            == 401
        )
        assert [httpx.get(address + path).status_code for path in ("metrics", "health")] == [401, 200]
        with pytest.raises(InvalidStatus), connect(f"{address.replace('http', 'ws')}stream"):
            pass
        (page := browser.new_page()).goto(f"{address}docs")
        expect(page.locator("h1").first).to_have_text("POST /detect")
        page.set_input_files("[name=audio]", clip)
        page.fill("[name=token]", TOKEN)
        page.click("button")
        expect(page.locator("pre")).to_contain_text("event_label")
