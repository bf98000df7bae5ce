"""A stream in pieces, against the same audio as a file."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import seqsed
from sedcore.features.excerpts import Place
from sedcore.labels.table import ClipLabels, Event
from sedcore.models.joining import Committer

RATE, COLUMNS = 22_050, ["onset", "offset", "event_label"]


@pytest.fixture(scope="module")
def model(tiny_model):
    return seqsed.load(tiny_model)


@pytest.fixture(scope="module")
def samples(corpus):
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted((corpus / "test/audio").iterdir())]
    return soxr.resample(np.concatenate(clips), 16_000, RATE)


@settings(max_examples=12)
@given(
    latency=st.sampled_from([None, 1.8, 4]),
    cuts=st.lists(st.floats(0, 1), max_size=40),
    share=st.floats(0.001, 1),
)
def test_any_pieces_give_the_events_of_the_file(model, samples, latency, cuts, share):
    audio = samples[: int(share * len(samples) / (6 if latency else 1))]
    stream = model.stream(RATE, latency=latency)
    pieces = np.split(audio, sorted(int(cut * len(audio)) for cut in cuts))
    events = [event for piece in pieces for event in stream.push(piece)] + stream.finish()
    expected = model.detect(audio, RATE, latency=latency).dropna()
    assert sorted([event[c] for c in COLUMNS] for event in events) == sorted(
        expected[COLUMNS].to_numpy().tolist()
    )


def test_live_events_come_in_time_and_are_as_good_as_those_of_the_file(model, samples, corpus):
    stream, events, step = model.stream(RATE), [], RATE // 20
    for start in range(0, 60 * RATE, step):
        events += [
            event | {"delay": (start + step) / RATE - event["offset"]}
            for event in stream.push(samples[start : start + step])
        ]
    live = pd.DataFrame(events + stream.finish())
    assert len(live) > 8 and live.delay.max() < 2
    truth = seqsed.read_labels(corpus / "test/strong.tsv").dropna(subset="event_label")
    truth[["onset", "offset"]] = truth[["onset", "offset"]].add(
        5 * truth.filename.str[5:10].astype(int), axis=0
    )
    live_f, file_f = (
        seqsed.evaluate(truth.query("onset < 60")[COLUMNS], found[COLUMNS])["segment"]["micro"]["f"]
        for found in (live, model.detect(samples[: 60 * RATE], RATE))
    )
    assert live_f > max(0.6, file_f - 0.1)
    with pytest.raises(seqsed.InputError, match="has finished"):
        stream.push(samples)


def test_an_event_whose_end_wavers_comes_once_and_one_longer_than_an_excerpt_keeps_its_onset():
    def given(offsets):
        joiner, events = Committer(0.3, overlap=False), []
        for core, offset in enumerate(offsets):
            start = max(0, core - 3)
            found = ClipLabels.timed([Event(max(0, 0.5 - start), offset - start, "owl", 1)])
            events += joiner.add(Place(start, core, core + 1), found)
        return [event[:2] for event in events]

    assert given([1.1, 0.9, 0.9]) == [(0.5, 0.9)] == given([0.9, 1.1, 1.1])
    assert given([*range(2, 10), 8.5, 8.5]) == [(0.5, 8.5)]
