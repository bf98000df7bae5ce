"""Other tools' label files, in and out, and the commands around them."""

import csv
import json
import shutil

import crowsetta
import jams
import pandas as pd
import pytest
import sed_eval
from conftest import seqsed
from hypothesis import given
from hypothesis import strategies as st
from strategies import tables

from sedcore.base.errors import InputError
from sedcore.labels.names import matched
from sedcore.labels.read import read_labels, read_labels_for
from sedcore.labels.table import ClipLabels, Event, Format, LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.evaluate import evaluate

EVENTS = [(0.5, 2.125, "dog"), (3.0, 4.25, "Chirp, tweet")]
TABLE = {"a.wav": ClipLabels.timed(Event(*event, 0.75) for event in EVENTS)}
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def events_of(table):
    return {name: [event[:3] for event in labels.events] for name, labels in table.items()}


def read(tmp_path, text, name="a.txt"):
    (tmp_path / name).write_text(text)
    return events_of(read_labels(tmp_path / name))


@given(tables, st.sampled_from([Format.AUDACITY, Format.RAVEN, Format.JAMS, Format.TEXTGRID]))
def test_a_file_to_each_recording_makes_a_round_trip(tmp_path_factory, table, form):
    folder = tmp_path_factory.mktemp("round") / "labels"
    write_labels(folder, table, form=form)
    assert read_labels_for(table, [folder]) == table


INDEPENDENT = {
    "tsv": lambda p: [
        (e.onset, e.offset, e.event_label)
        for e in sed_eval.io.load_event_list(str(p), file_format="CSV", delimiter="\t")
    ],
    "csv": lambda p: [
        (float(r["onset"]), float(r["offset"]), r["event_label"]) for r in csv.DictReader(p.open())
    ],
    "json": lambda p: list(
        pd.read_json(p)[["onset", "offset", "event_label"]].itertuples(index=False, name=None)
    ),
    "audacity": lambda p: [
        (s.onset_s, s.offset_s, s.label) for s in crowsetta.formats.seq.AudSeq.from_file(p).to_seq().segments
    ],
    "raven": lambda p: [
        (b.onset, b.offset, b.label) for b in crowsetta.formats.bbox.Raven.from_file(p).to_bbox()
    ],
    "textgrid": lambda p: [
        (one.xmin, one.xmax, one.text) for one in crowsetta.formats.seq.TextGrid.from_file(p).tiers[0]
    ],
    "jams": lambda p: [(o.time, o.time + o.duration, o.value) for o in jams.load(str(p)).annotations[0].data],
}


@pytest.mark.parametrize("form", Format)
def test_an_independent_reader_agrees(tmp_path, form):
    path = (
        tmp_path
        / f"a.{form if form in ('json', 'jams', 'csv') else 'TextGrid' if form == 'textgrid' else 'txt'}"
    )
    write_labels(path, TABLE, form=form)
    assert INDEPENDENT[form](path) == EVENTS
    (own,) = read_labels(path).values()
    assert own.events[0].confidence == (None if form in ("audacity", "textgrid") else 0.75)


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t2.125\tdog\n\\\t100.0\t900.0\n3\t4.25\tChirp, tweet\n",
        'My labels\r\n0,5;2,125;dog\r\n3;4,25;"Chirp, tweet"\r\n',
        "a\t0.5\t2.125\tdog\na\t3\t4.25\tChirp, tweet\n",
        "a\tstreet\t0.5\t2.125\tdog\tmixture\ta1\na\tstreet\t3\t4.25\tChirp, tweet\tmixture\ta1\n",
        "Start\tEnd\tSpecies\tNotes\n0.5\t2.125\tdog\tfaint\n3\t4.25\tChirp, tweet\t\n",
        f"{RAVEN}\tSound\n"
        + "".join(
            f"{n}\t{view} 1\t1\t{onset}\t{offset}\t0\t900\t{label}\n"
            for n, (onset, offset, label) in enumerate(EVENTS, 1)
            for view in ("Waveform", "Spectrogram")
        ),
    ],
)
def test_other_layouts(tmp_path, text):
    assert read(tmp_path, text) == {"a": EVENTS}


def test_a_raven_table_over_several_files_uses_each_files_own_times(tmp_path):
    rows = "1\tS\t1\t1\t2\t0\t9\ta.wav\t1\tdog\n2\tS\t1\t63\t65\t0\t9\tb.wav\t3\towl\n"
    (tmp_path / "all.txt").write_text(f"{RAVEN}\tBegin File\tFile Offset (s)\tAnnotation\n{rows}")
    table = read_labels_for(["x/a.wav", "y/b.wav"], [tmp_path / "all.txt"])
    assert events_of(table) == {"x/a.wav": [(1, 2, "dog")], "y/b.wav": [(3, 5, "owl")]}
    with pytest.raises(InputError, match="File Offset"):
        read(tmp_path, f"{RAVEN}\tBegin File\tPeak\tAnnotation\n{rows}")
    with pytest.raises(InputError, match="'Bird' or 'Tree'"):
        read(tmp_path, f"{RAVEN}\tBird\tTree\n1\tS\t1\t1\t2\t0\t9\towl\toak\n")


def test_label_files_find_their_recordings_only_where_it_is_certain(tmp_path):
    for name in ("x/a.txt", "B.Table.1.selections.txt", "c.txt", "y/d.txt", "README.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1\t2\tdog\n")
    audio = ["x/a.wav", "y/a.wav", "deep/b.FLAC", "x/c.wav", "y/c.wav", "x/d.wav"]
    assert set(matched(read_labels(tmp_path), audio)) == {"x/a.wav", "deep/b.FLAC", "c", "y/d"}
    assert (
        evaluate(read_labels(tmp_path / "c.txt"), read_labels(tmp_path / "x/a.txt"))["event"]["micro"]["f"]
        == 1
    )


def test_no_name_leads_out_of_the_output_folder(tmp_path):
    with pytest.raises(InputError, match="outside"):
        write_labels(tmp_path / "out", {"../a.wav": TABLE["a.wav"]}, form=Format.AUDACITY)


def test_every_published_label_file_loads(real_data):
    folder = real_data / "annotations"
    for path in folder.glob("*/*"):
        if path.name in ("unlabel_in_domain.csv", "dcase2019t4_meta.csv"):
            with pytest.raises(InputError):
                read_labels(path)
            continue
        table = read_labels(path)
        if path.suffix == ".jams":
            count = sum(o.value["role"] == "foreground" for o in jams.load(str(path)).annotations[0].data)
        elif any(labels.kind is not LabelKind.TIMED for labels in table.values()):
            assert len(table) == 1578
            continue
        else:
            lines = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("\\")]
            count = sum(sum(cell.replace(".", "").isdigit() for cell in cells) >= 2 for cells in lines)
        assert sum(len(labels.events) for labels in table.values()) == count, path
    assert "Traffic noise, roadway noise" in read_labels(folder / "audacity")["a003_annotations_BD"].labels
    assert events_of(read_labels(folder / "raven"))["Recording_1_Segment_02"][0] == (
        154.387792767,
        154.911598217,
        "EATO",
    )


def test_check_lists_every_problem_at_once(corpus, tmp_path):
    audio = shutil.copytree(corpus / "test/audio", tmp_path / "audio")
    assert "No problems" in seqsed("check", audio, "--labels", corpus / "test/sequence.tsv").stdout
    (audio / "test_00004.wav").write_bytes((audio / "test_00004.wav").read_bytes()[:999])
    rows = ["00.wav,0,1,dog", "00.wav,2,3,dog", "01.wav,x,1,dog", "02_b.wav,0,1,dog", "03.wav,9,10,Dog"]
    (tmp_path / "l.csv").write_text("\ntest_000".join(["filename,onset,offset,event_label", *rows]))
    found = json.loads(seqsed("check", audio, "--labels", tmp_path / "l.csv", "--json", status=2).stdout)
    causes = [
        ":4: onset is 'x'",
        "did you mean 'test_00002.wav'",
        "'Dog' differs",
        "truncated",
        "event at 9 s",
    ]
    assert all(cause in problem for cause, problem in zip(causes, found["problems"], strict=True))
    assert found["classes"]["dog"] == {"events": 2, "files": 1, "seconds": 2, "rare": True}
    assert found["hours"] == pytest.approx(29 * 5 / 3600)


def test_convert_goes_between_formats_and_only_to_poorer_kinds(corpus, tmp_path):
    split = corpus / "test"
    seqsed("convert", split / "strong.tsv", "--out", tmp_path / "raven", "--format", "raven")
    seqsed(
        "convert",
        tmp_path / "raven",
        "--out",
        tmp_path / "order.tsv",
        "--kind=sequence",
        "--audio",
        split / "audio",
    )
    assert (tmp_path / "order.tsv").read_text() == (split / "sequence.tsv").read_text()
    refusal = seqsed("convert", split / "weak.tsv", "--out", tmp_path / "x.tsv", "--kind=timed", status=2)
    assert "these are tags labels" in refusal.stderr and not (tmp_path / "x.tsv").exists()


def test_detect_writes_tracks_and_a_page_that_plays(tiny_model, corpus, browser, tmp_path):
    model, hostile = shutil.copytree(tiny_model, tmp_path / "model"), "=<img src=x>'"
    (model / "card.json").write_text((model / "card.json").read_text().replace('"bell"', json.dumps(hostile)))
    given = ["--out", tmp_path / "found", "--format=raven", "--min-confidence=0.5", "--report"]
    seqsed("detect", model, corpus / "test/audio", *given)
    events = [event for labels in read_labels(tmp_path / "found").values() for event in labels.events]
    assert len(list((tmp_path / "found").glob("*.txt"))) == 30 and min(e.confidence for e in events) >= 0.5
    assert not any("\t=" in path.read_text() for path in (tmp_path / "found").iterdir())
    page = browser.new_page()
    page.goto((tmp_path / "found.html").as_uri())
    assert page.inner_text(".tiles b") == str(len(events))
    assert hostile in page.locator(".timeline a").all_inner_texts() and not page.locator("img[src=x]").count()
    assert page.locator(".timeline rect").count() == len(events)
    (mark := page.locator(".timeline rect").first).dispatch_event("click")
    assert page.inner_text("#caption").endswith(mark.text_content()) and "test_000" in mark.text_content()
    page.wait_for_function("() => document.querySelector('#viewer audio').currentTime > 0")


def test_a_tracks_slips_are_mended_or_named(tmp_path):
    (tmp_path / "a.txt").write_text("0.5\t1\tdog\xa0bark\n2\t3\tdog bark\n")
    assert read_labels(tmp_path / "a.txt")["a"].labels == ("dog bark", "dog bark")
    (tmp_path / "a.txt").write_text("n/a\t1\tdog\n2\t3\tdog\n")
    with pytest.raises(InputError, match=r"a\.txt:1: onset is 'n/a'"):
        read_labels(tmp_path / "a.txt")
