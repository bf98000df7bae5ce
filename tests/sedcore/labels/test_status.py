"""Partial labels: the status column, and scores that leave out unchecked time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import seqsed
from sedcore.audio.probe import Clip
from sedcore.base.clock import Clock
from sedcore.base.errors import InputError
from sedcore.labels.coverage import known_time
from sedcore.labels.read import read_labels, read_labels_for
from sedcore.labels.table import ClipLabels, Event, LabelKind, Mark, Status
from sedcore.labels.write import write_labels
from sedcore.training.losses.frames import frame_loss
from sedcore.training.parts import in_parts
from sedcore.training.targets import SILENT_BESIDE, coverage_rows, known_frames

HEADER = "filename,onset,offset,event_label,Status\n"
STRETCHES = st.tuples(st.integers(0, 90), st.integers(1, 30)).map(lambda pair: (pair[0], sum(pair)))
EVENTS = st.lists(
    st.builds(lambda at, label: Event(*at, label), STRETCHES, st.sampled_from("ab")), max_size=4
)
MARKS = st.lists(
    st.builds(
        lambda at, label, status: Mark(*at, label, status),
        STRETCHES,
        st.sampled_from(["", "a", "b"]),
        st.sampled_from([Status.ABSENT, Status.UNSURE, Status.CHECKED]),
    ),
    max_size=4,
)
LABELS = st.builds(
    lambda events, marks, is_partial: ClipLabels.timed(
        events, "", marks, is_partial or any(mark.status is not Status.UNSURE for mark in marks)
    ),
    EVENTS,
    MARKS,
    st.booleans(),
)


def table(folder, rows, name="labels.csv"):
    (folder / name).write_text(HEADER + rows, "utf-8")
    return folder / name


def test_each_status_is_read_in_any_case(tmp_path):
    rows = "a.wav,1,2,owl,Confirmed\na.wav,3,4,owl,ABSENT\na.wav,5,9,,checked\n"
    rows += "b.wav,1,2,owl,\nb.wav,3,4,,unsure\n"
    read = read_labels(table(tmp_path, rows + "c.wav,,,owl,absent\n"))
    assert read["a.wav"].is_partial and not read["b.wav"].is_partial
    assert read["a.wav"].events == read["b.wav"].events == (Event(1, 2, "owl"),)
    assert known_time(read["a.wav"], "owl").joined == [(1, 2), (3, 4), (5, 9)]
    assert known_time(read["a.wav"], "fox").joined == [(1, 2), (5, 9)]
    assert known_time(read["b.wav"], "owl").joined == [(0, 3), (4, np.inf)]
    assert known_time(read["c.wav"], "owl").share_of(0, 3600) == 1


def test_a_misspelt_status_is_refused_but_another_programs_column_is_not_one(tmp_path):
    with pytest.raises(InputError, match=r"labels.csv:3: the status 'absnet' is none of confirmed"):
        read_labels(table(tmp_path, "a.wav,1,2,owl,confirmed\na.wav,3,4,owl,absnet\n"))
    with pytest.raises(InputError, match="'rejected'"):
        read_labels(table(tmp_path, "a.wav,3,4,owl,rejected\n"))
    assert read_labels(table(tmp_path, "a.wav,1,2,owl,uploaded\n"))["a.wav"] == ClipLabels.timed(
        [Event(1, 2, "owl")]
    )


@given(labels=st.lists(LABELS, min_size=1, max_size=3), ending=st.sampled_from(["tsv", "csv", "json"]))
def test_partial_labels_read_back_the_same(tmp_path_factory, labels, ending):
    written = {f"{index}.wav": own for index, own in enumerate(labels)}
    write_labels(path := tmp_path_factory.mktemp("status") / f"labels.{ending}", written)
    assert read_labels(path) == written


def test_a_status_survives_a_dataframe_and_is_never_dropped_in_silence(tmp_path):
    path = table(tmp_path, "a.wav,1,2,owl,confirmed\na.wav,3,4,owl,absent\n")
    seqsed.write_labels(seqsed.read_labels(path), tmp_path / "again.tsv")
    assert read_labels(tmp_path / "again.tsv") == read_labels(path)
    with pytest.raises(InputError, match="has no status"):
        seqsed.write_labels(path, tmp_path / "tracks", format="audacity")
    with pytest.raises(InputError, match=r"labels.csv:2: .*only partly labelled"):
        write_labels(tmp_path / "order.tsv", read_labels(path), LabelKind.SEQUENCE)


def test_a_review_amends_full_labels_and_joins_another_review(tmp_path):
    full = table(tmp_path, "a.wav,1,2,owl,\na.wav,5,6,owl,\nb.wav,1,2,owl,confirmed\n", "full.csv")
    review = table(tmp_path, "a.wav,4.9,6,owl,absent\na.wav,8,9,fox,confirmed\nb.wav,3,4,owl,absent\n")
    for paths in ([full, review], [review, full]):
        joined = read_labels_for(["a.wav", "b.wav"], paths)
        assert joined["a.wav"] == ClipLabels.timed([Event(1, 2, "owl"), Event(8, 9, "fox")])
        assert known_time(joined["b.wav"], "owl").joined == [(1, 2), (3, 4)]


def test_scores_count_only_checked_time(tmp_path):
    reference = table(
        tmp_path, "a.wav,1,2,owl,confirmed\na.wav,4,6,owl,absent\na.wav,10,20,,checked\na.wav,15,16,,unsure\n"
    )
    right, unjudged, wrong = (
        "a.wav,1,2,owl,\n",
        "a.wav,7,9,owl,\na.wav,4,5,fox,\na.wav,15,16,owl,\n",
        "a.wav,4,5,owl,\na.wav,11,12,fox,\n",
    )
    for rows, precision in [(right + unjudged, 1), (right + unjudged + wrong, 1 / 3)]:
        scores = seqsed.evaluate(reference, table(tmp_path, rows, "found.csv"))
        for measure in ("event", "segment"):
            assert (scores[measure]["micro"]["precision"], scores[measure]["micro"]["recall"]) == (
                precision,
                1,
            )


def test_parts_of_a_long_recording_keep_their_marks_in_place_and_unknown_ones_go():
    marks = [Mark(55, 65, "owl", Status.ABSENT), Mark(100, 110, "", Status.UNSURE)]
    labels = ClipLabels.timed([], "", marks, is_partial=True)
    parts, table = in_parts([Clip("a.wav", None, 120, 8000, "digest")], {"a.wav": labels})
    assert [(part.start, table[part.name].marks[0][:2]) for part in parts] == [(30, (25, 30)), (60, (0, 5))]


def test_unknown_frames_teach_nothing_and_an_absent_class_only_that_it_is_absent():
    logits, known = torch.zeros(1, 3, 6, requires_grad=True), torch.tensor([[[0, 0], [1, 0], [1, 1]]]).bool()
    frame_loss(logits, torch.zeros(1, 3, 4), known, 0.1).backward()
    unknown, first_absent, background = logits.grad[0]
    assert not unknown.any() and first_absent[0] > 0 > first_absent[1] and background[2] > first_absent[2] > 0


@given(LABELS)
def test_training_knows_the_time_that_scoring_does_and_the_frames_beside_events(labels):
    clock = Clock(100, 1)
    times = np.arange(125) + 0.5
    known = known_frames(
        coverage_rows(labels, {"a": 0, "b": 1}, clock), np.array([clock.position(t) for t in times]), 2
    )
    assert SILENT_BESIDE * clock.frame_seconds < 0.5
    assert known.tolist() == [[known_time(labels, c).share_of(t, t) > 0 for c in "ab"] for t in times]
