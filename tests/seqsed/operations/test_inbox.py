"""An inbox keeps every recording's rows, under one lasting name."""

import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
import soundfile
from conftest import invoke

from sedcore.base.errors import InputError, SeqsedError
from sedcore.labels.read import read_labels
from seqsed.operations import detect
from seqsed.operations.base import Executor, Observer, perform
from seqsed.operations.base.executor import BusyError
from seqsed.operations.steps import batch
from seqsed.storage import journal, journal_index
from seqsed.storage.registry import Registry


@pytest.fixture
def run(workspace, monkeypatch):
    monkeypatch.setattr(batch, "QUIET_SECONDS", 0)
    for folder in "AB":
        Path(folder).mkdir()

    def run(*folders, out="found.tsv", inbox=True, **options):
        request = {"model": "model", "audio": folders, "out": out, "inbox": inbox}
        run.skipped = perform(detect, request | options).skipped
        return {name: labels.labels for name, labels in read_labels(Path(out)).items()}

    return run


@pytest.fixture
def heard(released):
    return {name[4]: labels.labels for name, labels in read_labels(released / "inbox.tsv").items()}


def arrive(clip, name, seconds=10):
    samples, rate = soundfile.read(f"audio/clip{clip}.flac", dtype="int16")
    Path(name).unlink(missing_ok=True)
    soundfile.write(name, samples[: seconds * rate], rate)


def test_another_recording_of_the_same_name_is_added(run, heard):
    for clip in "123":
        arrive(clip, "A/REC001.wav")
        found = run("A")
    assert (
        found
        == run("A")
        == {"REC001.wav": heard["1"], "REC001 (2).wav": heard["2"], "REC001 (3).wav": heard["3"]}
    )


def test_a_recording_that_grows_is_touched_or_moves_stays_one(run, heard):
    arrive(1, "A/a.wav", seconds=4)
    assert run("A") == {"a.wav": heard["1"][:1]}
    arrive(1, "A/a.wav")
    assert run("A") == {"a.wav": heard["1"]}
    os.utime("A/a.wav", (5, 5))
    assert run("A") == {"a.wav": heard["1"]}
    Path("A").rename("C")
    assert run("C") == {"a.wav": heard["1"]}
    os.utime("C/a.wav", (9, 9))
    assert run("C") == {"a.wav": heard["1"]}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_one_name_in_two_folders_is_two_recordings(run, heard, is_deleted):
    arrive(1, "A/0600.wav")
    run("A", "B")
    if is_deleted:
        Path("A/0600.wav").unlink()
    arrive(2, "B/0600.wav")
    assert run("A", "B") == run("A", "B") == {"0600.wav": heard["1"], "B/0600.wav": heard["2"]}


def test_an_inboxes_output_keeps_its_rows_when_inbox_is_left_unset(run):
    arrive(1, "A/a.wav")
    run("A")
    Path("A/a.wav").unlink()
    arrive(2, "A/b.wav")
    assert list(run("A", inbox=None)) == ["a.wav", "b.wav"]
    assert "pass --inbox" in invoke("detect", "model", "A", "--out=found.tsv", status=2).stderr


def test_a_corrected_track_or_table_stays(run):
    arrive(1, "A/a.wav")
    run("A", out="tracks", format="audacity"), run("A")
    for name in ("tracks/a.txt", "found.tsv"):
        Path(name).write_text(
            Path(name).read_text(encoding="utf-8").replace("engine", "corrected"), encoding="utf-8"
        )
    arrive(2, "A/b.wav")
    found = run("A", out="tracks", format="audacity")
    assert found["a"][0] == "corrected" and found["b"] and "a.txt: has changed" in run.skipped[0]
    with pytest.raises(InputError, match=r"found\.tsv: has changed"):
        run("A")


def test_a_released_inbox_goes_on_with_its_page_and_tells_copies_from_new_recordings(run, heard):
    Path("inbox.html").write_text("its page", encoding="utf-8")
    Path("inbox.tsv").touch()
    shutil.copy("audio/clip2.flac", "audio/clip1.flac")
    expected = {f"clip{clip}.flac": labels for clip, labels in heard.items()} | {"clip1 (2).flac": heard["2"]}
    assert (
        run("audio", out="inbox.tsv", report=Path("inbox.html")) == run("audio", out="inbox.tsv") == expected
    )
    assert "clip1 (2).flac" in Path("inbox.html").read_text(encoding="utf-8")


def test_a_released_inboxes_corrected_table_stays(run):
    Path("inbox.tsv").write_text(
        Path("inbox.tsv").read_text(encoding="utf-8").replace("engine", "corrected"), encoding="utf-8"
    )
    with pytest.raises(InputError, match="no record"):
        run("audio", out="inbox.tsv")


def test_a_compacted_journal_keeps_every_row(run, heard, monkeypatch):
    monkeypatch.setattr(journal_index, "MOST_PARTS", 1)
    for clip in "123":
        arrive(clip, f"A/{clip}.wav")
        found = run("A")
        Path(f"A/{clip}.wav").unlink()
    assert found == {f"{clip}.wav": heard[clip] for clip in "123"}
    assert len(list(Path("found.tsv.inbox").glob("*.json"))) == 1


def test_a_run_reads_only_new_parts_and_its_index_holds_nothing_of_its_own(run, monkeypatch):
    read, read_part = [], journal.Journal.read_part
    monkeypatch.setattr(journal.Journal, "read_part", lambda part: read.append(part) or read_part(part))
    for clip in "123":
        arrive(clip, f"A/{clip}.wav")
        found = run("A")
    assert len(read) == len(set(read)) == 3
    assert run("A", min_confidence=1) == dict.fromkeys(found, ()) and run("A") == found
    (index := Path("found.tsv.inbox") / journal_index.INDEX_FILE).write_bytes(b"damaged" * 100)
    with pytest.raises(SeqsedError, match="may be deleted"):
        run("A")
    index.unlink()
    assert run("A") == found
    read[-1].unlink()
    Path("A/3.wav").unlink()
    assert list(run("A")) == ["1.wav", "2.wav"]


def test_a_file_that_grows_counts_once_in_the_history(run):
    for seconds in (4, 10):
        arrive(1, "A/a.wav", seconds)
        result = perform(detect, {"model": "model", "audio": "A", "out": "found.tsv", "inbox": True})
    assert [day[2:6] for day in result.history] == [(1, 0, pytest.approx(10 / 3600), result.events)]


def test_the_history_gives_each_day_its_version_its_volume_and_its_drift(run, heard):
    def history():
        plan = detect.plan(detect.Request.of(model="registry", audio="A", out="found.tsv", inbox=True))
        result = detect.run(plan, Executor(Observer()), Observer())
        return result.history, result

    registry, noon = Registry(Path("registry")), datetime(2024, 5, 1, 12, tzinfo=UTC).timestamp()
    first = registry.read().champion
    second = next(entry.version for entry in registry.read().versions if entry.version != first)
    for clip in "12":
        arrive(clip, f"A/{clip}.wav")
    Path("A/cut.wav").write_bytes(b"RIFF")
    for path in Path("A").iterdir():
        os.utime(path, (noon, noon))
    _, result = history()
    assert 0 < result.outcome.longest_wait < 60
    registry.promote(second)
    samples, rate = soundfile.read("audio/clip3.flac")
    soundfile.write("A/faint.wav", samples / 1000, rate, "FLOAT")
    (today, earlier), _ = history()
    assert earlier[2:5] == (3, 1, pytest.approx(20 / 3600)) and str(earlier.day) == "2024-05-01"
    assert earlier.events == sum(len(own.events) for own in result.table.values()) > 0
    assert (earlier.version.version, today.version.version) == (first, second)
    assert "level, dB" in today.drifted and "level, dB" not in earlier.drifted
    shutil.rmtree(registry.model(first))
    assert history()[0] == [today, earlier._replace(version=None, drifted=None)]


def test_a_scheduled_run_gives_up_its_turn_on_a_busy_output(tmp_path):
    class Impatient(Observer):
        def say(self, text):
            pytest.fail(text)

    out = tmp_path / "found.tsv"
    with (
        Executor(Observer()).turn(out),
        pytest.raises(BusyError),
        Executor(Impatient(), may_skip=True).turn(out),
    ):
        pytest.fail("two runs have the output")
