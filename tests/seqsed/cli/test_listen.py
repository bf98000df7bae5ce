"""`seqsed listen`, on real pipes and a real stream, and the small runtime."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
import tomllib
from ctypes.util import find_library
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import soundfile
from conftest import CHECKOUT, COMMAND, invoke

import seqsed
from sedcore.audio.feed import Block
from sedcore.models.exported import ExportedModel
from sedcore.models.model import Model
from seqsed.operations.listen import _Clock

RATE, COLUMNS = 16_000, ["onset", "offset", "event_label"]
# The command, with only the libraries that the small runtime installs.
SMALL = """import sys
for name in "torch prefect dask numba scipy pandas sklearn librosa PIL jinja2 httpx rapidfuzz".split():
    sys.modules[name] = None
from seqsed.cli.main import main
main()"""


@pytest.fixture(scope="module")
def samples(released):
    return np.concatenate(
        [soundfile.read(path, dtype="int16")[0] for path in sorted(released.glob("audio/*.flac"))]
    )


@pytest.fixture(scope="module")
def exported(released, tmp_path_factory):
    pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")
    seqsed.load(released / "model").export(path := tmp_path_factory.mktemp("small") / "model.onnx")
    return path


def test_int8_finds_the_same_events_from_a_smaller_file(released, exported, tmp_path):
    audio, quantised = released / "audio", tmp_path / "int8.onnx"
    invoke("export", released / "model", "--out", quantised, "--int8", audio)
    invoke("detect", quantised, audio, "--out", tmp_path / "found.tsv")
    scores = seqsed.evaluate(released / "model-events.tsv", tmp_path / "found.tsv")
    assert scores["event"]["micro"]["f"] == 1 and quantised.stat().st_size < exported.stat().st_size / 3


def test_the_small_runtime_computes_the_same_features(released, exported, samples):
    models, waveform = (ExportedModel(exported), Model.load(released / "model")), samples / np.float32(2**15)
    for length in (1, 255, 256, len(samples)):
        np.testing.assert_allclose(
            *(model.features(waveform[:length]).decibels for model in models), atol=0.07
        )


def small(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", SMALL, *map(str, arguments)], stdout=subprocess.PIPE, **options
    )


def encoded(samples, container):
    soundfile.write(content := io.BytesIO(), samples, RATE, format=container)
    return content.getvalue()


def lines(output):
    return pd.DataFrame(map(json.loads, output.splitlines()))


def test_a_file_gives_the_events_of_detect_and_saves_their_audio(released, samples, tmp_path):
    soundfile.write(path := tmp_path / "long.wav", samples, RATE)
    output = subprocess.check_output(
        [COMMAND, "listen", released / "model", path, "--save", tmp_path / "heard"]
    )
    found, expected = lines(output), seqsed.load(released / "model").detect(path)
    pd.testing.assert_frame_equal(found[COLUMNS], expected[COLUMNS])
    assert "time" not in found
    for event in found.itertuples():
        first, end = round(RATE * (event.onset - 0.5)), round(RATE * (event.offset + 0.5))
        assert np.array_equal(soundfile.read(event.clip, dtype="int16")[0], samples[max(0, first) : end])


@pytest.mark.parametrize("form", ["raw", "WAV", "FLAC"])
def test_the_small_runtime_hears_standard_input_as_the_full_one_would(released, exported, samples, form):
    content, options = (
        (samples.tobytes(), ["--rate", RATE]) if form == "raw" else (encoded(samples, form), [])
    )
    found = lines(small("listen", exported, "-", *options, stdin=subprocess.PIPE).communicate(content)[0])
    expected = seqsed.load(released / "model").detect(samples, RATE, latency=1.8)
    assert seqsed.evaluate(expected[COLUMNS], found[COLUMNS])["event"]["micro"]["f"] > 0.95
    assert found.time.map(datetime.fromisoformat).notna().all()


def test_the_small_runtime_detects_what_the_full_one_does(released, exported, samples, tmp_path):
    soundfile.write(path := tmp_path / "long.wav", np.tile(samples, 5), RATE)
    assert small("detect", exported, path, "--out", tmp_path / "found.tsv").wait() == 0
    assert (
        seqsed.evaluate(seqsed.load(released / "model").detect(path), tmp_path / "found.tsv")["event"][
            "micro"
        ]["f"]
        > 0.98
    )
    refusal = small("detect", released / "model", path, "--out=-", stderr=subprocess.PIPE).communicate()[1]
    assert b"which the small runtime lacks" in refusal and b"Traceback" not in refusal
    full, own = (
        tomllib.loads((CHECKOUT / f).read_text("utf-8"))["project"]
        for f in ("pyproject.toml", "runtime/pyproject.toml")
    )
    assert own["version"] == full["version"] and set(own["dependencies"]) - set(full["dependencies"]) == {
        "onnxruntime>=1.32.0"
    }


def test_ctrl_c_finishes_the_open_event(released, exported, samples):
    *_, last = (
        seqsed.load(released / "model").detect(samples, RATE).query("offset - onset > 0.8").itertuples()
    )
    with small("listen", exported, "-", "--rate", RATE, stdin=subprocess.PIPE) as listener:
        listener.stdin.write(samples[: round(RATE * (last.offset - 0.1))].tobytes())
        listener.stdin.flush()
        first = listener.stdout.readline()
        time.sleep(0.5)
        listener.send_signal(signal.SIGINT)
        event = lines(first + listener.stdout.read()).iloc[-1]
        assert listener.wait() == 0
    assert event.event_label == last.event_label and event.offset == pytest.approx(last.offset - 0.1, abs=0.1)


def test_a_stream_that_drops_is_reconnected_and_its_gap_is_counted(exported, samples):
    calls, away = [], 1.5

    class Radio(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(time.monotonic())
            if len(calls) > 2:
                return self.send_error(503)
            time.sleep(away if len(calls) == 2 else 0)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(encoded(samples[: 10 * RATE], "WAV"))
            return None

    with ThreadingHTTPServer(("127.0.0.1", 0), Radio) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:secret@127.0.0.1:{server.server_port}/live?key=secret"
        with small("listen", exported, url, stderr=subprocess.PIPE) as listener:
            said = b"".join(listener.stderr.readline() for _ in range(3))
            listener.terminate()
            found = lines(listener.stdout.read())
        server.shutdown()
    (gap,) = found.dropna(subset="gap_end").itertuples()
    assert gap.gap_start == pytest.approx(10, abs=0.06) and away < gap.gap_end - 10 < away + 3
    before, after = found[: gap.Index], found[gap.Index + 1 :]
    assert len(before) and list(after.onset - gap.gap_end) == pytest.approx(list(before.onset), abs=0.01)
    assert said.count(b"connecting again") == 2 and b"secret" not in said and "secret" not in gap.cause


def test_a_virtual_microphone_is_heard(released, exported, samples, tmp_path):
    if sys.platform != "linux" or not find_library("portaudio"):
        pytest.skip("needs ALSA and PortAudio")
    np.repeat(samples / np.float32(2**15), 2).tofile(played := tmp_path / "played.raw")
    device = f'pcm.!default {{ type file; slave.pcm null; file /dev/null; infile "{played}"; format raw }}'
    (tmp_path / ".asoundrc").write_text(device)
    expected = seqsed.load(released / "model").detect(samples, RATE, latency=1.8)[:3]
    with small("listen", exported, "--rate", RATE, env=os.environ | {"HOME": str(tmp_path)}) as listener:
        found = lines(b"".join(listener.stdout.readline() for _ in range(3)))
        listener.kill()
    assert seqsed.evaluate(expected[COLUMNS], found[COLUMNS])["event"]["micro"]["f"] == 1


def test_falling_behind_is_said_and_clock_times_follow_the_audio():
    clock, now = _Clock((said := []).append), time.monotonic()
    for second in range(1, 9):
        clock.heard(Block(np.zeros((10, 1)), 10, now - 8 + second), second, busy_seconds=2)
    assert len(said) == 1 and "6 s behind" in said[0]
    ago = datetime.now().astimezone() - datetime.fromisoformat(clock.time_of(5))
    assert ago.total_seconds() == pytest.approx(3 + time.monotonic() - now, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["gone.wav"], "is no file"),
        (["file:///gone.wav"], "is no file"),
        (["http://x/", "--rate=8000"], "own sample rate"),
    ],
)
def test_a_wrong_source_is_named(released, options, message):
    assert message in invoke("listen", released / "model", *options, status=2).stderr
