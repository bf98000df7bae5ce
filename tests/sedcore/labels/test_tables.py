"""A table means what its maker meant, or is refused with the cause and the remedy."""

import codecs
import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import xlsxwriter
from conftest import invoke
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid
from pympi.Elan import Eaf

import seqsed
from sedcore.base.errors import InputError
from sedcore.labels.names import matched
from sedcore.labels.read import read_labels, read_labels_for
from sedcore.labels.table import ClipLabels, Event, Format, LabelKind, reduce_table
from sedcore.labels.write import ENDINGS, write_labels

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
BOX = "1\tSpectrogram 1\t1\t1\t2\t300\t900"
ORDER = "filename,event_sequence\n"
OWL = [(1, 2, "owl")]


def plain(table):
    return {name: [event[:3] for event in c.events] or list(c.tokens) for name, c in table.items()}


@pytest.fixture
def read(tmp_path):
    def read(text, name="x.txt", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return plain(read_labels(tmp_path / name, **options))

    return read


READ = {
    "classes with spaces": (
        f"{ORDER}a.wav,car horn\nb.wav,car\nc.wav,Pica pica",
        {"a.wav": ["car horn"], "b.wav": ["car"], "c.wav": ["Pica pica"]},
    ),
    "a comma after a lone class": (
        f'{ORDER}a.wav,"owl;old,"\nb.wav,owl',
        {"a.wav": ["owl;old"], "b.wav": ["owl"]},
    ),
    "Python's lists": (
        f"{ORDER}a.wav,\"['owl', 'car horn']\"\nb.wav,['owl']\nc.wav,[]",
        {"a.wav": ["owl", "car horn"], "b.wav": ["owl"], "c.wav": []},
    ),
    "NumPy's and R's lists": (
        f'{ORDER}a.wav,[\'owl\' \'fox\']\nb.wav,"c(""fox"", ""owl"")"',
        {"a.wav": ["owl", "fox"], "b.wav": ["fox", "owl"]},
    ),
    "a class in brackets": (f"{ORDER}a.wav,[noise]", {"a.wav": ["[noise]"]}),
    "a column for each event": (
        "File,Call 1,Call 2,Call 3,Notes\na.wav,owl,fox,owl,wet\nb.wav,fox,,,",
        {"a.wav": ["owl", "fox", "owl"], "b.wav": ["fox"]},
    ),
    "a row to do": (f"{ORDER}a.wav,(to do)\nb.wav,", {"b.wav": []}),
    "a note of two lines": (
        'filename,event_sequence,notes\na.wav,owl,"far,\n\nfaint"\nb.wav,fox,',
        {"a.wav": ["owl"], "b.wav": ["fox"]},
    ),
    "sorted with its header": (
        f"a.wav,owl\nb.wav,\n{ORDER}g.wav,fox",
        {"a.wav": ["owl"], "b.wav": [], "g.wav": ["fox"]},
    ),
    "a header far down": (
        "".join(f"a{i}.wav,owl\n" for i in range(60)) + ORDER,
        {f"a{i}.wav": ["owl"] for i in range(60)},
    ),
    "times sorted with their header": ("1,2,owl\nstart,end,label\n", {"x": OWL}),
    "Windows-1252": (f"{ORDER}é.wav,chèvre".encode("cp1252"), {"é.wav": ["chèvre"]}),
    "UTF-16": (f"{ORDER}é.wav,鳥\r\n".encode("utf-16"), {"é.wav": ["鳥"]}),
    "R's write.csv": (
        '"","filename","onset","offset","event_label"\n"1","a.wav",1,2,"NA"\n"2","b.wav",NA,NA,NA',
        {"a.wav": [(1, 2, "NA")], "b.wav": []},
    ),
    "R's write.table": ('"sound.files" "start" "end" "species"\n"1" "a.wav" 1 2 "owl"', {"a.wav": OWL}),
    "warbleR": (
        "sound.files,channel,selec,start,end,bottom.freq,top.freq,sel.comment\na.wav,1,1,1,2,2.2,8.6,c24",
        {"a.wav": [(1, 2, "event")]},
    ),
    "crowsetta": (
        "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation\nowl,1,2,a.wav,a.mat,0,0\nowl,1,2,b.wav,b.mat,0,1",
        {"a.wav": OWL, "b.wav": OWL},
    ),
    "crowsetta with no audio": (
        "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation\nowl,1,2,,a.csv,0,0\nowl,1,2,,b.csv,0,1",
        {"a": OWL, "b": OWL},
    ),
    "a column of recordings": ("recording,start,end,label\nr1,1,2,owl\nr2,1,2,owl", {"r1": OWL, "r2": OWL}),
    "audio under any heading": (
        "wav,start,end,label\na.wav,1,2,owl\nb.wav,1,2,owl",
        {"a.wav": OWL, "b.wav": OWL},
    ),
    "one name at two sites": (
        "site,filename,start,end,label\nN,a.wav,1,2,owl\nS,a.wav,1,2,owl",
        {"N/a.wav": OWL, "S/a.wav": OWL},
    ),
    "one name in two folders": (
        "path,file,start,end,label\nN,a.wav,1,2,owl\nS,a.wav,1,2,owl",
        {"N/a.wav": OWL, "S/a.wav": OWL},
    ),
    "DAS": ("name,start_seconds,stop_seconds\nowl,1,2\nfox,nan,nan\nbat,,", {"x": OWL}),
    "Raven over two sites": (
        f"{RAVEN}\tBegin File\tBegin Path\tFile Offset (s)\tSpecies\n"
        f"{BOX}\ta.wav\tC:\\N\\a.wav\t1\towl\n{BOX}\ta.wav\tC:\\S\\a.wav\t1\towl",
        {"C:/N/a.wav": OWL, "C:/S/a.wav": OWL},
    ),
    "Raven with numbers for classes": (f"{RAVEN}\tSyllable\tAnnotator\n{BOX}\t7\tAB", {"x": [(1, 2, "7")]}),
    "Raven's tags": (f"{RAVEN}\tTags\tPeak Power (dB)\n{BOX}\towl\t70", {"x": OWL}),
    "Raven with no labels": (f"{RAVEN}\n{BOX}", {"x": [(1, 2, "event")]}),
    "ELAN": ("calls\t\t1.0\t2.0\t1.0\towl", {"x": OWL}),
    "ELAN in two units": (
        "calls\tAB\t00:00:01.000\t1.0\t00:00:02.000\t2.0\t00:00:01.000\t1.0\t7",
        {"x": [(1, 2, "7")]},
    ),
    "ELAN with a header": (
        "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tbirds\n1.0\t2.0\t1.0\towl",
        {"x": OWL},
    ),
    "BirdNET's nocall": (
        f"{RAVEN}\tCommon Name\tSpecies Code\tBegin Path\tFile Offset (s)\n"
        f"{BOX}\tnocall\tnocall\t/d/a.wav\t0",
        {"a.wav": []},
    ),
    "BirdNET for Audacity": (
        "1.0\t2.0\tStrix aluco, Tawny Owl\t0.9000",
        {"x": [(1, 2, "Strix aluco, Tawny Owl")]},
    ),
    "BirdNET for R": (
        "filepath,start,end,scientific_name,common_name,confidence,lat,week\n/d/a.wav,1,2,Strix,owl,0.9,-1,-1",
        {"/d/a.wav": OWL},
    ),
    "BirdNET for Kaleidoscope": (
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name\n"
        "/d,N,a.wav,1,1,Strix,owl\n/d,S,a.wav,1,1,Strix,owl",
        {"N/a.wav": OWL, "S/a.wav": OWL},
    ),
    "minutes": ("filename,onset,offset,label\na.wav,1:01.5,1:00:03,owl", {"a.wav": [(61.5, 3603, "owl")]}),
    "minutes with no header": ("a.wav\t0:01\t0:02\towl", {"a.wav": OWL}),
    "units": ("label,start,end\n,(s),(s)\nowl,1 s,2 s\n", {"x": OWL}),
    "a row of totals": ("label,start,end\nowl,1,2\nowl,1,2\nTotal,2,4", {"x": 2 * OWL}),
    "certain thousands": ("start;end;label\n1.200,5;1 201;owl", {"x": [(1200.5, 1201, "owl")]}),
    "a label like a header": ("1\t2\towl\n3\t4\tsong start end", {"x": [*OWL, (3, 4, "song start end")]}),
    "a title like a header": ("Calls with start and end\nstart\tend\tlabel\n1\t2\towl", {"x": OWL}),
}
REFUSED = {
    "spaces": (
        f"{ORDER}a.wav,owl fox owl\nb.wav,fox",
        r":2: 'owl fox owl' may be several labels or one; put commas",
    ),
    "spaces, and no lone label": (f"{ORDER}a.wav,owl fox\nb.wav,fox owl", ":3: .* may be several"),
    "semicolons": (f"{ORDER}a.wav,owl;fox", "may be several"),
    "letters": (f"{ORDER}a.wav,iiabccd\nb.wav,iabcd", "may be several"),
    "a label among the notes": (
        "filename,event_sequence,notes\na.wav,owl,fox\nb.wav,fox,",
        ":2: 'fox' is a class, .* in quotes",
    ),
    "a row for each event": (f"{ORDER}a.wav,owl\na.wav,owl", ":3: .* one row, with commas"),
    "R's NA": ('"filename","event_sequence"\n"a.wav",NA', ":2: the labels are R's NA"),
    "thousands": ('filename,onset,offset,label\na.wav,"2,400","2,403",owl', "'2,400' may mean 2400 or 2.4 s"),
    "a row or a title": (f"a1,owl\n{ORDER}g1,fox", ":1: may be a row or a title"),
    "label and class": ("start,end,label,class\n1,2,owl,bird", "'label' or 'class'; pass --label-column"),
    "only notes": (f"{RAVEN}\tNotes\n{BOX}\towl", "'Notes'; pass --label-column"),
    "only a rating": (f"{RAVEN}\tQuality\n{BOX}\t3", "'Quality'; pass --label-column"),
    "ELAN's milliseconds": ("calls\t\t1000\t2000\t1000\towl", "milliseconds"),
    "ELAN's tiers": ("calls\t\t1.0\t2.0\towl\nweather\t\t0.0\t9.0\train", "'calls' or 'weather'"),
}


@pytest.mark.parametrize("case", READ)
def test_what_is_certain_is_read(read, case):
    assert read(READ[case][0]) == READ[case][1]


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_ambiguous_is_refused(read, case):
    with pytest.raises(InputError, match=REFUSED[case][1]):
        read(REFUSED[case][0])


def test_the_label_column_can_be_chosen(read, tmp_path):
    assert read(REFUSED["only notes"][0], column="none") == {"x": [(1, 2, "event")]}
    assert read(REFUSED["ELAN's tiers"][0], column="calls") == {"x": OWL}
    assert read('file,heard\na.wav,"owl,fox,owl"', column="Heard") == {"a.wav": ["owl", "fox", "owl"]}
    with pytest.raises(InputError, match="has no column 'clas', only start, end, label, class"):
        read(REFUSED["label and class"][0], column="clas")
    assert "\tbird\n" in invoke("convert", tmp_path / "x.txt", "--label-column=class", "--out=-").stdout


def test_a_workbook_is_read_with_its_numbers_and_times(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Spring survey")
        (sheet := book.add_worksheet()).write_row(2, 1, ["File", "Start", "End", "Label"])
        sheet.write_row(3, 1, ["é.wav", 0.5, None, 1])
        sheet.write_datetime(
            3, 3, datetime.time(0, 1, 2, 500_000), book.add_format({"num_format": "mm:ss.0"})
        )
    assert plain(table := read_labels(tmp_path / "a.xlsx")) == {"é.wav": [(0.5, 62.5, "1")]}
    assert table["é.wav"].origin.endswith("a.xlsx:4")


def test_a_folder_has_its_tiers_read_and_a_recorders_notes_ignored(tmp_path):
    grid, document = textgrid.Textgrid(), Eaf()
    grid.addTier(textgrid.IntervalTier("calls", OWL, 0, 9))
    grid.save(tmp_path / "a.TextGrid", "short_textgrid", includeBlankSpaces=True)
    document.add_annotation("default", 1000, 2000, "owl")
    document.to_file(tmp_path / "b.eaf")
    (tmp_path / "CONFIG.TXT").write_text("Device ID   : 24F319\r\nGain        : Medium\r\n")
    (tmp_path / "S4A_Summary.txt").write_text(
        "DATE,TIME,LAT,,LON,,POWER(V)\n2024-May-01,05:00:00,5.1,N,0.1,W,5.9\n"
    )
    (tmp_path / "log.txt").write_text("1\t2\towl\n")
    (tmp_path / "c_annotations.csv").write_text(READ["DAS"][0])
    (tmp_path / "d.BirdNET.results.txt").write_text("1.0\t2.0\towl\t0.9000\n")
    assert plain(read_labels(tmp_path)) == dict.fromkeys(["a", "b", "c", "d", "log"], OWL)

    grid.addTier(textgrid.PointTier("clicks", [(3, "bat")], 0, 9))
    grid.save(path := tmp_path / "a.TextGrid", "long_textgrid", includeBlankSpaces=True)
    with pytest.raises(InputError, match="tier 'calls' or 'clicks'"):
        read_labels(path)
    assert plain(read_labels(path, column="calls,clicks")) == {"a": [*OWL, (3, 3, "bat")]}
    path.write_text(path.read_text().partition("intervals [2]")[0])
    with pytest.raises(InputError, match="lacks some of its tiers or intervals"):
        read_labels(path)


@pytest.mark.parametrize(
    ("names", "audio", "meant"),
    [
        (["site/A1", "mésange"], ["site/A1.WAV", "mésange.wav"], None),
        (["site/a1.wav", "Mésange.wav"], ["site/A1.WAV", "mésange.wav"], None),
        (["/data/N/a.wav", "/data/S/a.wav"], ["N/a.wav", "S/a.wav"], None),
        (["/data/N/a.wav"], ["a.wav"], None),
        (["a.wav"], ["N/a.wav"], None),
        (["a.wav"], ["N/a.wav", "S/a.wav"], ["a.wav"]),
        (["S/a.wav"], ["N/a.wav"], ["S/a.wav"]),
        (["a.flac"], ["a.wav"], ["a.flac"]),
        (["N/a.wav", "S/a.wav"], ["a.wav"], ["N/a.wav", "S/a.wav"]),
        (["N/a.wav", "S/a.wav"], {"a.wav": Path("/audio/S/a.wav")}, ["N/a.wav", "a.wav"]),
        (["a.wav", "A.wav"], ["a.wav"], ["a.wav", "A.wav"]),
        (["old/a.wav", "a.wav"], ["old/a.wav"], ["old/a.wav", "a.wav"]),
    ],
)
def test_a_name_finds_its_only_match_and_no_two_recordings_merge(names, audio, meant):
    assert list(matched(dict.fromkeys(names, ClipLabels.timed([])), audio)) == (meant or audio)


def test_a_path_from_one_site_is_not_taken_for_the_others_file(tmp_path):
    (path := tmp_path / "t.txt").write_text(f"{RAVEN}\tBegin Path\tSpecies\n{BOX}\t/d/S/a.wav\towl")
    assert list(read_labels_for(["2024/N/a.wav", "2024/S/a.wav"], [path])) == ["2024/S/a.wav"]
    assert list(read_labels_for(["N/a.wav"], [path])) == ["/d/S/a.wav"]


def test_a_track_is_not_scored_against_another_recording(workspace):
    Path("found.tsv").write_text(
        "filename\tonset\toffset\tevent_label\nclip1.flac\t1\t2\towl\n", encoding="utf-8"
    )
    for name in ("monday.txt", "clip1_labels.txt"):
        Path(name).write_text("1\t2\towl\n", encoding="utf-8")
    assert "the reference is about 'monday'" in invoke("evaluate", "monday.txt", "found.tsv", status=2).stderr
    for reference in (["clip1_labels.txt"], ["monday.txt", "--audio=audio/clip1.flac"]):
        assert (
            json.loads(invoke("evaluate", *reference, "found.tsv", "--json").stdout)["event"]["micro"]["f"]
            == 1
        )


@pytest.mark.parametrize(
    ("table", "seconds", "cause"),
    [
        ("filename,onset,offset,label\na.wav,4.5,570,owl", 10, "lasts 10.00 s, but has an event until 570 s"),
        ("filename,event_labels\na.wav,owl", 3600, "too long to align"),
    ],
)
def test_check_and_train_give_the_same_verdict(tmp_path, table, seconds, cause):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 1000 * seconds), 1000)
    (tmp_path / "l.csv").write_text(table)
    given = tmp_path / "a.wav", "--labels", tmp_path / "l.csv"
    assert cause in invoke("check", *given, status=2).stdout
    assert cause in invoke("train", *given, "--out", tmp_path / "model", status=2).stderr


def test_whole_numbers_in_a_dataframe_stay_whole(tmp_path):
    rows = {"filename": ["a.wav", "b.wav"], "onset": [1, None], "offset": [2, None], "event_label": [1, None]}
    seqsed.write_labels(pd.DataFrame(rows), tmp_path / "t.tsv")
    assert plain(read_labels(tmp_path / "t.tsv")) == {"a.wav": [(1, 2, "1")], "b.wav": []}


def test_a_csv_with_accents_tells_excel_its_encoding(tmp_path):
    for label in ("owl", "=chèvre"):
        write_labels(tmp_path / "t.csv", {"a.wav": ClipLabels.timed([Event(1, 2, label)])})
        assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8) != label.isascii()
    assert (tmp_path / "t.csv").read_text("utf-8").endswith(",'=chèvre\n")


def test_raven_to_raven_keeps_every_column(tmp_path):
    rows = f"{RAVEN}\tSpecies\tCall Type\tPeak (dB)\tNotes\n"
    rows += "7\tSpectrogram 1\t2\t1\t2\t310.5\t920\towl\thoot\t-31.5\t=far\n"
    (tmp_path / "a.txt").write_text(rows)
    invoke(
        "convert", tmp_path / "a.txt", "--label-column=Species", "--out", out := tmp_path / "a.selections.txt"
    )
    header, row = (line.split("\t") for line in out.read_text().splitlines())
    assert header[7:] == ["Annotation", "Confidence", "Call Type (other)", "Peak (dB)", "Notes"]
    assert row == [
        "7",
        "Spectrogram 1",
        "2",
        "1.000000",
        "2.000000",
        "310.5",
        "920",
        "owl",
        "",
        "hoot",
        "-31.5",
        "'=far",
    ]
    assert invoke("convert", out, "--out=-", "--format=raven").stdout == out.read_text()
    invoke("convert", out, "--out", tmp_path / "track.txt", "--format=audacity")
    assert invoke("convert", tmp_path / "track.txt", "--out=-", "--format=audacity").stdout.endswith(
        "\\\t310.5\t920\n"
    )


AWKWARD = [
    "owl",
    "fox",
    "owl fox",
    "NA",
    "1",
    "0.5",
    "1.0",
    "nocall",
    "[]",
    "['a']",
    "(to do)",
    "a.wav",
    "start",
    "end",
]
words = st.sampled_from(AWKWARD) | st.text("ab é鳥,;|\"'=-[]\\/#:1", min_size=1, max_size=6).map(
    str.strip
).filter(bool)
times = st.integers(0, 5) | st.integers(0, 10**9).map(lambda ticks: ticks / 10**6)
events = st.builds(lambda a, b, label: Event(min(a, b), max(a, b), label), times, times, words)
names = st.sampled_from(
    ["a.wav", "a.flac", "N/a.wav", "S/A.wav", "é b.wav", "-x.wav", "=y,z.wav", "12.wav", "log.wav"]
)


@pytest.mark.parametrize("form", Format)
@settings(max_examples=80)
@given(
    st.dictionaries(names, st.lists(events, max_size=4).map(ClipLabels.timed), min_size=1, max_size=4),
    st.data(),
)
def test_any_labels_in_any_format_read_back_the_same(tmp_path_factory, form, table, data):
    kind = LabelKind.TIMED if form in ENDINGS else data.draw(st.sampled_from(LabelKind))
    path = tmp_path_factory.mktemp("round") / ("labels" if form in ENDINGS else f"labels.{form}")
    write_labels(path, table, kind, form)
    assert read_labels_for(table, [path]) == reduce_table(table, kind)
