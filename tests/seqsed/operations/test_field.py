"""From detections to counts and clips, and the field study of the docs."""

import re
import shlex
import struct
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from conftest import CHECKOUT, invoke
from hypothesis import given
from hypothesis import strategies as st

import seqsed
from sedcore.audio.start_times import start_time
from sedcore.audio.write import portable_names
from sedcore.labels.table import ClipLabels, Event
from sedcore.metrics.activity import Activity
from seqsed.operations import detect
from seqsed.operations.base import perform
from seqsed.reports.detections import detections_page

HEADER, RATE = "filename\tonset\toffset\tevent_label\tconfidence\n", 1000
START = datetime(2024, 5, 12, 23, 59, 30)


def record(path, seconds=60, chunk=b"", content=b"", rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(0).integers(-9000, 9000, (seconds * rate, 2), np.int16)
    soundfile.write(path, samples, rate, format="WAV")
    if chunk:
        wav = path.read_bytes() + chunk + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)
        path.write_bytes(wav[:4] + struct.pack("<I", len(wav) - 8) + wav[8:])
    return path


@pytest.mark.parametrize(
    ("name", "chunk", "content"),
    [
        ("20240512_235930.WAV", b"", b""),
        ("24F319055FDF2F5B_20240512_235930T.WAV", b"", b""),
        ("S4A01234_0+1_20240512$235930.wav", b"", b""),
        ("664157E2.WAV", b"", b""),
        ("a.wav", b"LIST", b"INFOICMT\x34\0\0\0Recorded at 23:59:30 12/05/2024 (UTC+1) by AudioMoth"),
        ("b.wav", b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-12T23:59:30-05:00\n"),
        ("c.wav", b"wamd", b"\0\0\2\0\0\0\1\0\5\0\x19\0\0\0" + b"2024-05-12 23:59:30-05:00"),
    ],
)
def test_recorders_start_times_are_read(tmp_path, name, chunk, content):
    assert start_time(record(tmp_path / name, 1, chunk, content)) == START


@given(st.lists(st.tuples(st.integers(0, 200_000), st.integers(1, 9000)), min_size=1, max_size=3))
def test_counts_and_effort_agree_with_pandas(recordings):
    activity, seconds = Activity(["day", "hour"]), []
    for lead, length in recordings:
        activity.add(
            "", START + timedelta(seconds=lead), length, [Event(t, t + 1, "a") for t in range(length)]
        )
        seconds.append(pd.date_range(START + timedelta(seconds=lead), periods=length, freq="s").to_series())
    expected = pd.concat(seconds).dt.floor("h").value_counts().sort_index()
    assert [(group, events, round(3600 * hours)) for group, _, events, hours in activity.rows(["a"])] == [
        ((f"{time:%Y-%m-%d}", time.hour), count, count) for time, count in expected.items()
    ]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "pond/20240512_235930.WAV",
        "=ridge/20240512_050000.WAV",
        "pond/lost.wav",
        "pond/20240601_000000.WAV",
    ):
        record(tmp_path / "card" / name)
    rows = [
        f"pond/20240512_235930.WAV\t{row}"
        for row in ("0\t2\towl\t0.9", "29\t31\towl\t0.4", "40\t41\t../Owl\t0.7")
    ]
    (tmp_path / "found.tsv").write_text(
        HEADER + "\n".join([*rows, "./=ridge/20240512_050000.WAV", "pond/lost.wav\t1\t2\towl\t0.5"])
    )


def test_a_summary_has_zeros_and_effort_and_names_what_it_cannot_count(study, browser):
    said = invoke("summarise", "found.tsv", "--audio=card", "--out=counts.csv", status=3).stderr
    assert "lost.wav: has no known start time" in said and "20240601_000000.WAV: has no row" in said
    table = pd.read_csv("counts.csv")
    assert table[table.event_label == "owl"].to_numpy().tolist() == [
        ["'=ridge", "2024-05-12", 5, "owl", 0, 0.016667],
        ["pond", "2024-05-12", 23, "owl", 2, 0.008333],
        ["pond", "2024-05-13", 0, "owl", 0, 0.008333],
    ]
    with pytest.warns(UserWarning, match="has no row"):
        by_site = seqsed.summarise("found.tsv", "card", by="site", min_confidence=0.45)
    assert by_site.events.tolist() == [0, 0, 1, 2]
    shifted = invoke(
        "summarise", "found.tsv", "--audio=card", "--out=-", "--by=Hour", "--shift=-5.5", status=3
    )
    assert "18\towl\t2\t0.016667" in shifted.stdout
    assert "by.0" in invoke("summarise", "found.tsv", "--audio=card", "--out=-", "--by=week", status=2).stderr
    assert (
        "one of the inputs"
        in invoke("summarise", "found.tsv", "--audio=card", "--out=found.tsv", status=2).stderr
    )
    invoke("summarise", "found.tsv", "--audio=card", "--out=counts.html", status=3)
    (page := browser.new_page()).goto(Path("counts.html").absolute().as_uri())
    assert page.locator("h3").all_inner_texts() == ["owl · 2 events", "../Owl · 1 event"]
    assert page.evaluate("[...document.querySelectorAll('.chart')].every(chart => chart.naturalWidth > 0)")


def test_clips_hold_the_very_samples_and_a_rerun_spares_what_a_person_changed(study):
    invoke("clips", "found.tsv", "--audio=card", "--out=clips", "--padding=0.25")
    index = pd.read_csv("clips/clips.tsv", sep="\t")
    assert len(index) == len(list(Path("clips").glob("*/*.wav"))) == 4
    for row in index.itertuples():
        whole = soundfile.read(f"card/{row.filename}", dtype="int16")[0]
        expected = whole[max(0, int(RATE * (row.onset - 0.25))) : int(RATE * (row.offset + 0.25))]
        assert np.array_equal(soundfile.read(f"clips/{row.clip}", dtype="int16")[0], expected)
    edited = Path("clips", index.set_index("confidence")["clip"][0.4])
    edited.write_bytes(b"trimmed by hand")
    invoke("clips", "found.tsv", "--audio=card", "--out=clips", "--limit=1")
    assert list(pd.read_csv("clips/clips.tsv", sep="\t").confidence) == [0.7, 0.9]
    assert edited.read_bytes() == b"trimmed by hand" and len(list(Path("clips").glob("*/*.wav"))) == 3
    assert (
        "would pass for recordings"
        in invoke("clips", "found.tsv", "--audio=card", "--out=card/x", status=2).stderr
    )


@given(st.sets(st.text("aA./_ :é", min_size=1, max_size=4) | st.sampled_from(["CON", "x" * 300])))
def test_file_names_are_one_level_deep_and_stay_apart_on_any_system(texts):
    names = list(portable_names({text: text for text in texts}).values())
    assert len({name.casefold() for name in names}) == len(texts) and "CON" not in names
    assert all(re.fullmatch(r"[^./: ]([^/:]{0,160}[^./: ])?", name) for name in names)


def test_a_mark_among_many_plays_its_own_event_from_its_file(browser, tmp_path):
    audio = {name: record(tmp_path / "a #1" / name, 150, rate=8000) for name in ("one.wav", "two%.wav")}
    table = dict.fromkeys(audio, ClipLabels.timed(Event(at, at + 0.5, "owl", at / 150) for at in range(150)))
    (tmp_path / "page.html").write_bytes(
        detections_page(table, dict.fromkeys(audio, 150), audio, 8000, [], [], tmp_path)
    )
    (page := browser.new_page()).goto((tmp_path / "page.html").as_uri())
    page.locator('rect[data-name="two%.wav"][data-span="100,100.5"]').dispatch_event("click")
    assert page.inner_text("#caption") == "two%.wav, 0:01:40.0"
    page.wait_for_function("() => Math.abs(document.querySelector('#linked').currentTime - 100.5) < 0.49")


def test_an_inboxs_report_is_current(workspace, monkeypatch):
    def page(**changes):
        options = {"model": "model", "audio": "audio", "out": "new.tsv", "inbox": True, "report": "new.html"}
        perform(detect, options | changes)
        return Path("new.html").read_text("utf-8")

    monkeypatch.setattr("seqsed.operations.steps.batch.QUIET_SECONDS", 0)
    Path("audio/broken.wav").write_bytes(b"no audio")
    assert "<rect" in page()
    assert "<rect" not in (strict := page(min_confidence=1)) and "broken.wav" in strict
    written = Path("new.html").stat().st_mtime_ns
    assert page(min_confidence=1) == strict and Path("new.html").stat().st_mtime_ns == written


def test_the_field_studys_commands_run(tiny_model, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_model.copy(Path("model"))
    for index, clip in enumerate(sorted((corpus / "test/audio").iterdir())[:12]):
        Path(site := f"card/site{index % 2}").mkdir(parents=True, exist_ok=True)
        clip.copy(Path(site, f"2024051{index // 4}_0{index % 4}0000.WAV"))
    text = (CHECKOUT / "docs/field.md").read_text("utf-8")
    commands = [shlex.split(line) for line in re.findall(r"^seqsed (.*)$", text, re.MULTILINE)]
    for verb, *options in commands:
        # The pages' own tests do those two steps, so here only their options are checked.
        invoke(verb, *options, *(["--help"] if verb in ("label", "review") else []))
    assert len(commands) >= 6 and pd.read_csv("counts.csv").events.sum() > 0
    assert Path("activity.html").exists() and list(Path("clips").glob("*/*.wav"))
