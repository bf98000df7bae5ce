import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import events, tables

from sedcore.base.clock import Clock
from sedcore.base.errors import InputError
from sedcore.labels.checks import lookalike_labels, misfit, rows_without_audio
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind, boundary_fault, reduce_table
from sedcore.labels.write import write_labels

CLEAN = {
    "a.wav": ClipLabels.timed([Event(0.5, 2.1, "dog"), Event(3.0, 4.25, "NA")]),
    "b.wav": ClipLabels.timed([]),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "labels.tsv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_labels(path, **options)

    return read


@given(tables, st.sampled_from(LabelKind), st.sampled_from(["t.tsv", "t.csv", "t.json"]))
def test_every_kind_makes_a_round_trip(tmp_path_factory, table, kind, name):
    path = tmp_path_factory.getbasetemp() / name
    write_labels(path, table, kind)
    assert read_labels(path) == reduce_table(table, kind)


@given(st.lists(events, max_size=8))
def test_boundaries_pair_up_and_keep_the_order(found):
    timed = ClipLabels.timed(found)
    boundaries = timed.reduced_to(LabelKind.BOUNDARIES)
    assert boundary_fault(boundaries.tokens) is None
    assert boundaries.labels == timed.labels
    assert boundaries.events == ()


@pytest.mark.parametrize(
    "text",
    [
        "filename\tonset\toffset\tevent_label\na.wav\t0.5\t2.1\tdog\na.wav\t3\t4.25\tNA\nb.wav\n",
        "\ufeffFile;Onset;Offset;Event Label\r\na.wav;0,5;2,1;dog\r\n;;;\r\na.wav;3;4,25;NA\r\nb.wav;;;\r\n",
        "Mine,,,\n\nevent_label,onset,offset,filename\n dog , 0.5, 2.1, a.wav\nNA,3,4.25,./a.wav\n,,,b.wav",
        "a.wav\t3\t4.25\tNA\nb.wav\na.wav\t0.5\t2.1\tdog\n",
        "filename onset offset event_label\na.wav 0.5  2.1 dog\na.wav 3 4.25 NA\nb.wav\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("row", "tokens"),
    [
        ("a.wav\tdog, bell ,dog", ("dog", "bell", "dog")),
        ('a.wav\t"dog,bell"', ("dog", "bell")),
        ('a.wav\t"Chirp, tweet",dog', ("Chirp, tweet", "dog")),
        ('a.wav\t"Chirp, tweet"\nb.wav\tdog,"Chirp, tweet"', ("Chirp, tweet",)),
        ("a.wav\tdog\tbell", ("dog", "bell")),
    ],
)
def test_list_cells(read, row, tokens):
    assert read(f"filename\tevent_sequence\n{row}\n")["a.wav"].tokens == tokens


def test_a_kind_is_inferred_only_where_certain(read):
    assert read("a.wav\tdog_s,dog_e\n")["a.wav"].kind is LabelKind.BOUNDARIES
    assert read("a.wav\tsyllable_a,syllable_e,syllable_a\n")["a.wav"].kind is LabelKind.SEQUENCE
    assert read("a.wav\tdog,bell\n", kind=LabelKind.TAGS)["a.wav"].tokens == ("bell", "dog")
    with pytest.raises(InputError, match="--label-kind"):
        read("a.wav\tdog,bell\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename,onset,offset,event_label\n\na.wav,x,1,dog", r"labels.tsv:3: onset is 'x'"),
        ("filename,onset,offset,event_label\na.wav,2,1,dog", r":2: times must be"),
        ("filename,onset,offset,event_label\na.wav,nan,1,dog", r":2: onset is 'nan'"),
        ("filename,onset,offset,event_label\na.wav,0,1,\na.wav,1,2,dog", r":2: .* no label"),
        ("filename,onset,offset,event_label\na.wav,0,1,Chirp, tweet", r":2: more cells"),
        ("filename;onset;offset;event_label\na.wav;0.5;1,234;dog", r":2: offset '1,234' has a comma"),
        ("filename,onset,event_label\na.wav,0,dog", "lacks offset"),
        ("filename\tevent_boundaries\na.wav\tdog_s", r":2: 'dog_s' has no 'dog_e'"),
        ("filename\tevent_sequence\na.wav\tdog\na.wav\tcat", r":3: .* already has other labels at .*:2"),
        (b"filename\tevent_sequence\na.wav\t\x81\x8d", "save it as UTF-8"),
        ('filename\tevent_sequence\na.wav\t"dog\ncat"', r":2: a label cannot hold a line break"),
        ('filename\tevent_sequence\na.wav\t"dog\nb.wav\tcat', r":2: a quote is not closed"),
        ("filename\tevent_sequence\na.wav\tdog\0", r":2: holds a control character"),
        ("\n", "empty"),
    ],
)
def test_bad_tables_name_the_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_sequence_too_long_to_align_is_refused():
    labels = ClipLabels(LabelKind.SEQUENCE, tokens=("a", "b") * 1000, origin="order.tsv:2")
    assert misfit("x.wav", labels, 60, Clock(1000, 4)) is None
    assert misfit("x.wav", labels, 600, Clock(1000, 4)) is None
    assert "order.tsv:2: 'x.wav' is too long to align" in misfit("x.wav", labels, 3600, Clock(1000, 4))
    assert "1.7 minutes" in misfit("x.wav", labels, 600, Clock(1000, 4), whole=True)


def test_written_cells_are_not_formulas(tmp_path):
    write_labels(tmp_path / "t.tsv", {"=a.wav": ClipLabels.timed([Event(0, 1, "=SUM(A1)")])})
    assert (tmp_path / "t.tsv").read_text().splitlines()[1] == "./=a.wav\t0.000\t1.000\t'=SUM(A1)"


def test_slips_come_with_the_likely_fix(read):
    table = read("filename\tevent_sequence\nA.WAV\tdog,dog,a,A\nb.wav\tDog\n")
    (missing,) = rows_without_audio(table, ["a.wav", "b.wav"], "audio")
    assert missing.endswith(":2: no audio file 'A.WAV' in audio; did you mean 'a.wav'?")
    (lookalike,) = lookalike_labels(table)
    assert ":3: the label 'Dog' differs from 'dog'" in lookalike
