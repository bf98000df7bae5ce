"""`seqsed label`, in a real browser, and the files that it edits."""

import io
import os
import shutil

import httpx
import numpy as np
import pytest
import soundfile
from conftest import SET_TINY, eventually, press, seqsed, served
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from strategies import labels as label_names

from sedcore.base.errors import InputError
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.models.card import read_card
from seqsed.storage.label_project import Project
from seqsed.storage.table_file import TableFile

HOSTILE = "<img src=x>, =1"


def order(*tokens):
    return ClipLabels(LabelKind.SEQUENCE, tokens=tokens)


def serving(audio, labels, *options):
    return served("label", audio, "--labels", labels, *options)


def saved(path, name, *tokens):
    return eventually(lambda: path.exists() and read_labels(path).get(name) == order(*tokens), 20, 0.05)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a.wav", "=b.wav", "c d.wav"]), st.none() | st.lists(label_names, max_size=3)
        )
    ),
    st.sampled_from(["\t", ";", ","]),
)
def test_any_edits_leave_the_other_lines_and_cells_alone(tmp_path_factory, edits, separator):
    path = tmp_path_factory.getbasetemp() / "edited.csv"
    kept = "\ufeffMy labels\r\n\r\nWho|File|Event Sequence|Note\r\nx|old.wav| dog |007\r\n".replace(
        "|", separator
    )
    path.write_bytes(f"{kept}y{separator}own.wav{separator}dog{separator}faint".encode())
    file, expected = TableFile(path, LabelKind.SEQUENCE), read_labels(path)
    for name, tokens in [*edits, ("own.wav", ["owl"])]:
        file.save({name: None if tokens is None else order(*tokens)})
        expected = {n: c for n, c in expected.items() if n != name} | (
            {} if tokens is None else {name: order(*tokens)}
        )
    assert file.table == expected == read_labels(path)
    assert path.read_bytes().startswith((kept + "y|own.wav|owl|faint\r\n".replace("|", separator)).encode())


def test_a_table_of_another_kind_is_not_touched(corpus):
    with pytest.raises(InputError, match="not a table of sequence labels"):
        TableFile(corpus / "test/weak.tsv", LabelKind.SEQUENCE).save({"a.wav": order("dog")})


def test_labelling_by_keyboard_survives_a_reload_a_second_tab_and_a_killed_server(corpus, opened, tmp_path):
    audio, labels = tmp_path / "audio", tmp_path / "labels.tsv"
    audio.mkdir()
    for index in range(4):
        shutil.copy(corpus / f"test/audio/test_0000{index}.wav", audio / f"<i>{index} #%.wav")
    with serving(audio, labels) as (address, server):
        page = opened(address)
        first = page.inner_text("#name")
        press(page, "ArrowUp", "ArrowDown", "/dog", f"/{HOSTILE}")
        expect(page.locator("#note")).to_contain_text("Its key is 2")
        assert not labels.exists()
        press(page, "/dog", "2", "1", "2", "Backspace", "/DOG", "Delete")
        assert saved(labels, first, "dog", HOSTILE, "dog")
        expect(page.locator(".viewer-clock")).not_to_contain_text("0:00.0 /")
        page.reload()
        expect(page.locator("#sequence .chip")).to_have_text(["dog", HOSTILE, "dog"])
        assert not page.locator("img[src=x], i").count()

        other = opened(page.url)
        press(other, "2")
        assert saved(labels, first, "dog", HOSTILE, "dog", HOSTILE)
        press(page, "1")
        assert saved(labels, first, "dog", HOSTILE, "dog", HOSTILE, "dog")

        press(page, "Enter", "ArrowRight", "-")
        eventually(lambda: len(read_labels(labels)) == 2)
        assert saved(labels, third := page.inner_text("#name"))
        expect(page.locator("#counted")).to_have_text("2 of 4 labelled")
        server.kill()
        press(page, "1")
        expect(page.locator("#saved")).to_contain_text("Not saved yet")
    with serving(audio, labels, f"--port={httpx.URL(address).port}"):
        assert saved(labels, third, "dog")
        expect(page.locator("#classes button").first).to_have_text("1 dog4")


def test_a_next_clip_that_fails_to_load_is_reported_and_tried_again(corpus, opened, tmp_path):
    with serving(corpus / "test/audio", tmp_path / "labels.tsv") as (address, _):
        page = opened(address)
        first = page.inner_text("#name")
        page.route(
            "**/api/recording*",
            lambda route: route.continue_() if first in route.request.url else route.abort(),
        )
        with page.expect_event("requestfailed"):
            page.reload()
        press(page, "ArrowRight")
        expect(page.locator("#message")).to_contain_text("does not answer")
        page.unroute_all()
        press(page, "ArrowRight")
        expect(page.locator("#name")).not_to_have_text(first)


def test_a_model_proposes_aligns_ranks_and_is_retrained(corpus, tiny_model, opened, tmp_path):
    audio, labels, truth = (
        corpus / "train/audio",
        tmp_path / "labels.tsv",
        read_labels(corpus / "train/sequence.tsv"),
    )
    lines = (corpus / "train/sequence.tsv").read_text().splitlines()
    wrong = next(name for name, given in truth.items() if len(given.tokens) == 2)
    labels.write_text(
        "\n".join(f"{wrong}\t{'bell,horn,' * 3}" if wrong in line else line for line in lines[:41])
    )
    name = next(name for name, given in reversed(truth.items()) if len(set(given.tokens)) == 2)
    options = [
        "--model",
        tiny_model,
        *SET_TINY,
        "--set=training.epochs=1",
        "--set=stages.aligner.training.epochs=1",
    ]
    with serving(audio, labels, *options) as (address, _):
        page = opened(f"{address}#{name}")
        proposed = page.locator("#proposal .chip").all_inner_texts()
        press(page, "=")
        assert proposed and saved(labels, name, *proposed)
        expect(page.locator(".handle")).to_have_count(2 * len(proposed))
        aligned = httpx.post(f"{address}api/align", params={"name": name}, json={"sequence": proposed}).json()
        handle, stage = (
            page.locator(".handle.offset").first.bounding_box(),
            page.locator(".viewer-stage").bounding_box(),
        )
        page.mouse.move(handle["x"] + 6, handle["y"] + 80)
        page.mouse.down()
        page.mouse.move(handle["x"] + 6 - stage["width"] / 25, handle["y"] + 80, steps=3)
        page.mouse.up()
        timed = tmp_path / "labels-timed.tsv"
        events = eventually(lambda: timed.exists() and read_labels(timed))[name].events
        assert events[0][:2] == pytest.approx(
            (aligned["times"][0][0], aligned["times"][0][1] - 0.2), abs=0.01
        )
        press(page, "-")
        eventually(lambda: not read_labels(timed))
        press(page, "Backspace")
        assert eventually(lambda: read_labels(timed))[name].events == events

        def ranked(which):
            status = httpx.get(f"{address}api/status", params={"order": which}).json()
            return not status["unranked"] and status["queue"]

        doubts = [doubt for _, doubt in eventually(lambda: ranked("uncertain"))]
        assert doubts == sorted(doubts, reverse=True) and ranked("worst")[0][0] == wrong
        httpx.post(f"{address}api/skip", params={"name": wrong, "order": "uncertain"})
        assert ranked("worst")[0][0] == wrong
        worth = {label for clip, _ in ranked("timing") for label in truth[clip].tokens}
        assert len(worth | set(proposed)) >= 7

        page.get_by_text("Listened to, no events").click()
        press(page, "Shift+T")
        expect(page.locator("#trained")).to_be_visible()
        press(page, "Shift+P")
        expect(page.locator("#training")).to_have_text("Training was cancelled", timeout=30_000)
        press(page, "Shift+T")
        expect(page.locator("#training")).to_contain_text("Now using", timeout=150_000)
        assert read_card(tmp_path / "labels-model").data.label_kinds == {"sequence": 40, "timed": 1}
        assert httpx.get(f"{address}api/status").json()["model"] == 2


def test_the_server_keeps_to_its_own_pages_and_files(corpus, tmp_path):
    with serving(corpus / "test/audio", tmp_path / "labels.tsv") as (address, server):
        change = {"before": {"sequence": None, "times": None}, "after": {"sequence": ["dog"]}}

        def put(name="test_00000.wav", body=change, **headers):
            return httpx.put(
                f"{address}api/answer", params={"name": name}, json=body, headers=headers
            ).status_code

        assert put(origin="https://seqsed.example") == put(host="seqsed.example") == 403
        assert put(body=change | {"after": {"sequence": ["two\nlines"]}}) == 422
        for outside in ("../../train/audio/train_00000.wav", str(corpus / "train/audio/train_00000.wav")):
            assert (
                put(outside) == httpx.get(f"{address}api/sound", params={"name": outside}).status_code == 404
            )
        assert httpx.get(f"{address}%2e%2e/server.py").status_code == 404
        assert not (tmp_path / "labels.tsv").exists() and put() == 200
        taken = f"--port={httpx.URL(address).port}"
        assert "in use" in seqsed("label", corpus, "--labels", tmp_path / "l.tsv", taken, status=2).stderr
    assert server.returncode == 0


def test_a_row_keeps_its_place_notes_name_and_encoding_while_it_has_no_label(tmp_path):
    text = 'filename;event_sequence;notes\r\nA;owl;"très\r\nloin"\r\nb.wav;fox;\r\nc.wav;fox;\r\n'
    (path := tmp_path / "l.csv").write_bytes(text.encode("cp1252"))
    file = TableFile(path, LabelKind.SEQUENCE, ["a.wav", "b.wav", "c.wav"])
    for name in ("a.wav", "b.wav"):
        file.save({name: None})
    assert list(read_labels(path)) == ["c.wav"] and "loin" in path.read_text("cp1252")
    for name, label in [("b.wav", "fox"), ("a.wav", "owl")]:
        file.save({name: order(label)})
    assert path.read_bytes() == text.encode("cp1252")


def test_new_classes_never_make_the_table_ambiguous(tmp_path):
    (path := tmp_path / "l.csv").write_text(
        "filename,event_sequence,notes\n0.wav,car horn,\nx.wav,bell,rain\n"
    )
    file = TableFile(path, LabelKind.SEQUENCE)
    for name, label in [("1.wav", "car"), ("2.wav", "horn"), ("3.wav", "rain"), ("4.wav", "(to do)")]:
        file.save({name: order(label)})
        assert read_labels(path) == file.table and file.table["0.wav"] == order("car horn")


def test_the_page_asks_about_blank_rows_undoes_only_its_clip_and_sets_a_lost_change_aside(workspace, opened):
    labels, names = workspace / "l.csv", [f"clip{number}.flac" for number in range(1, 5)]
    labels.write_text("filename,site,event_sequence\n" + "".join(f"{name},pond,\n" for name in names))
    with serving("audio", labels) as (address, server):
        page = opened(f"{address}#{names[0]}")
        expect(page.locator("#blanks")).to_contain_text("4 rows with no labels")
        page.get_by_text("Still to do").click()
        expect(page.locator("#counted")).to_have_text("0 of 4 labelled")
        press(page, "/car horn", "/car", "1", "2")
        page.keyboard.type("/ho")
        press(page, "Tab")
        assert saved(labels, names[0], "car horn", "car", "car horn")
        press(page, "Enter", "Backspace")
        expect(page.locator("#message")).to_contain_text("Nothing to undo")
        press(page, "-")
        assert saved(labels, page.inner_text("#name"))
        page.reload()
        press(page, *["Backspace"] * 4)
        expect(page.locator("#message")).to_contain_text("Nothing to undo")
        expect(page.locator("#counted")).to_have_text("2 of 4 labelled")
        assert (
            saved(labels, names[0], "car horn", "car", "car horn") and labels.read_text().count("pond") == 4
        )
        assert not Project(workspace / "audio", labels).unsettled()
        server.kill()
        press(page, "1")
        expect(page.locator("#saved")).to_contain_text("Not saved yet")
    shutil.copytree("audio", "other")
    with serving("other", other := workspace / "other.tsv", f"--port={httpx.URL(address).port}"):
        expect(page.locator("#aside")).to_contain_text("(car horn). The server now has another folder")
        expect(page.locator("#counted")).to_have_text("0 of 4 labelled")
        press(page, "/owl", "1")
        assert saved(other, page.inner_text("#name"), "owl") and len(read_labels(other)) == 1


def test_any_label_and_any_class_can_be_mended_by_keyboard(workspace, opened):
    labels = workspace / "l.tsv"
    labels.write_text(
        "filename\tevent_sequence\nclip1.flac\towl,fox,owl\nclip2.flac\towel\nclip3.flac\tfox\n"
    )
    with serving("audio", labels) as (address, _):
        page = opened(f"{address}#clip1.flac")
        press(page, "Home", "1", ".", "2", ".", ".", "Delete")
        assert saved(labels, "clip1.flac", "fox", "owel", "owl")
        press(page, "Backspace", "Backspace", "Control+z", "Shift+Backspace")
        assert saved(labels, "clip1.flac", "fox", "owl", "fox", "owl")
        page.focus("#order")
        press(page, "Escape", "Shift+G")
        page.keyboard.type("OWEL\n")
        expect(page.locator("#name")).to_have_text("clip2.flac")
        before = labels.read_bytes()
        for label, keys, expected in [("owel", "Owl\n", ("owl",)), ("fox", "\t\t\n", ("owel",))]:
            press(page, "Shift+C")
            page.select_option("#renamed", label)
            page.focus("#new-name")
            for key in keys:
                page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))
            expect(page.locator("#classes button")).to_have_count(2)
            assert saved(labels, "clip2.flac", *expected) and label not in labels.read_text()
            press(page, "Shift+U")
            expect(page.locator("#classes button")).to_have_count(3)
            assert labels.read_bytes() == before


def test_events_are_drawn_moved_and_resized_late_in_a_long_ultrasonic_recording(opened, tmp_path):
    rate, labels, timed = 250_000, tmp_path / "l.tsv", tmp_path / "l-timed.tsv"
    samples = np.random.default_rng(0).integers(-30, 30, 64 * rate, np.int16)
    samples[48 * rate : 49 * rate] = 9000 * np.sin(2 * np.pi * 60_000 * np.arange(rate) / rate)
    soundfile.write(tmp_path / "bats.wav", samples, rate)

    def events(*spans):
        def match():
            found = read_labels(timed)["bats.wav"].events if timed.exists() else ()
            return [time for event in found for time in event[:2]] == pytest.approx(spans, abs=0.06)

        return eventually(match, 20, 0.05)

    with serving(tmp_path / "bats.wav", labels) as (address, _):
        page = opened(address)
        press(page, "/bat", "Shift+X", "Shift+W", "Shift+D", "Shift+D", "Shift+W")
        expect(page.locator(".viewer-times")).to_contain_text("0:42")
        stage = page.locator(".viewer-stage").bounding_box()

        def drag(start, end, height):
            page.mouse.move(stage["x"] + stage["width"] * (start - 40) / 16, stage["y"] + height)
            page.mouse.down()
            page.mouse.move(stage["x"] + stage["width"] * (end - 40) / 16, stage["y"] + height, steps=3)
            page.mouse.up()

        with page.expect_request("**/api/sound?*") as heard:
            drag(48, 49, 100)
        played, player_rate = soundfile.read(io.BytesIO(httpx.get(heard.value.url).content))
        assert np.abs(np.fft.rfft(played)).argmax() * player_rate / len(played) == pytest.approx(6000, abs=5)
        press(page, "1")
        assert events(48, 49)
        drag(49, 51, 100)
        assert events(48, 51)
        drag(50, 52, 8)
        assert events(50, 53)
        press(page, "Escape", "1")
        expect(page.locator("#message")).to_contain_text("first drag over the sound")
        drag(42, 43, 100)
        press(page, "1", "]", "]", *["Shift+ArrowRight"] * 10)
        assert events(42, 43.32, 50, 53) and saved(labels, "bats.wav", "bat", "bat")
        expect(page.locator("#message")).to_be_empty()


@pytest.mark.parametrize(
    ("row", "kept"), [("owl,jay,owl", [0, 2, 4]), ("fox,owl", [2, 4]), ("owl,fox,jay,owl", [])]
)
def test_a_hand_edit_of_a_timed_clips_row_is_followed(workspace, row, kept):
    events = ClipLabels.timed(Event(at, at + 1, label) for at, label in [(0, "owl"), (2, "fox"), (4, "owl")])
    TableFile(workspace / "l-timed.tsv", LabelKind.TIMED).save({"clip1.flac": events})
    os.utime("l-timed.tsv", (0, 0))
    (workspace / "l.tsv").write_text(f"filename\tevent_sequence\nclip1.flac\t{row}\n")
    (project := Project(workspace / "audio", workspace / "l.tsv")).follow_hand_edits()
    answer = project.answer("clip1.flac")
    assert answer.sequence == row.split(",") and [onset for onset, _ in answer.times or ()] == kept
    assert kept or read_labels(workspace / "l-timed-old.tsv")["clip1.flac"] == events
