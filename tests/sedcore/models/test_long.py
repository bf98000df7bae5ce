"""Recordings far longer than a clip."""

import itertools
import tracemalloc

import numpy as np
import pytest
import soundfile
import torch
from conftest import TINY, detected, mix_here
from hypothesis import given
from hypothesis import strategies as st

from sedcore.alignment.recordings import align_files
from sedcore.audio.find import find_audio
from sedcore.audio.probe import Clip
from sedcore.base.devices import cpu_threads
from sedcore.features.excerpts import overlapping
from sedcore.features.extract import build_front_end, feature_blocks
from sedcore.features.settings import FRONT_ENDS
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind, reduce_table
from sedcore.labels.write import write_labels
from sedcore.metrics.evaluate import evaluate
from sedcore.mixing.settings import MixSettings
from sedcore.models.card import read_card
from sedcore.models.decoding import lattice
from sedcore.models.decoding.settings import SearchLimits
from sedcore.models.joining import Stitcher
from sedcore.models.model import Model
from sedcore.models.recordings import detect_files
from sedcore.training.losses.alignment import chain_posteriors
from sedcore.training.parts import in_parts
from seqsed.api import functions as api
from seqsed.operations.steps.batch import Batch

NAME = "train_00000.wav"
lengths = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 90), st.sampled_from("ab")), max_size=15)


def in_a_row(spans):
    ends = itertools.accumulate(gap + length for gap, length, _ in spans)
    return [
        Event(end - length + 0.5, end + 0.5, label, 1)
        for end, (_, length, label) in zip(ends, spans, strict=True)
    ]


@pytest.fixture(scope="module")
def long(banks, tmp_path_factory):
    """A split with one recording of ten minutes."""
    out = tmp_path_factory.mktemp("long") / "mix"
    mix_here(*banks, out, MixSettings(clips=2, clip_seconds=603.337, min_events=150, max_events=150))
    return out / "train"


def f(reference, estimate, measure="segment"):
    return evaluate(reference, estimate)[measure]["micro"]["f"]


@given(lengths, st.integers(1, 70))
def test_events_across_any_edges_come_out_whole(spans, block):
    events = in_a_row(spans)
    rows = np.arange(int(events[-1].offset) + 5 if events else 5)
    parts = []
    stitcher = Stitcher()
    for values, place in overlapping(np.array_split(rows, block), 30, 4):
        assert values[0] == place.start
        seen = [
            (max(0, e.onset - place.start), min(len(values), e.offset - place.start), *e[2:]) for e in events
        ]
        parts.append((place, ClipLabels.timed(Event(*event) for event in seen if event[0] < event[1])))
    assert sorted(event[:3] for part in parts for event in stitcher.add(*part)) == [
        event[:3] for event in events
    ]


@given(lengths)
def test_parts_keep_every_second_of_every_event(spans):
    events = in_a_row(spans)
    clip = Clip("a.wav", None, events[-1].offset + 7 if events else 100, 16000, "digest")
    parts, table = in_parts([clip], {"a.wav": ClipLabels.timed(events)})
    assert sum(part.seconds for part in parts) == pytest.approx(clip.seconds)
    assert all(5 < part.seconds < 60 for part in parts)
    pieces = [(p.start + e.onset, p.start + e.offset) for p in parts for e in table[p.name].events]
    assert sum(end - start for start, end in pieces) == pytest.approx(sum(e.offset - e.onset for e in events))
    assert {event.onset for event in events} <= {round(start, 3) for start, _ in pieces}


@pytest.mark.parametrize("kind", ["log-mel", "cqt"])
def test_streamed_features_are_those_of_the_whole(kind):
    front_end = build_front_end(FRONT_ENDS[kind].settings())
    samples = np.random.default_rng(0).standard_normal(16000 * 150 + 77).astype(np.float32)
    streamed = np.concatenate(list(feature_blocks(front_end, np.array_split(samples, 7))))
    np.testing.assert_allclose(streamed, front_end(torch.from_numpy(samples)), atol=0.1)


@pytest.mark.parametrize("cells", [10**9, 5000])
def test_banded_posteriors_are_those_of_torchs_ctc(cells):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 4, 40).tolist()
    scores = rng.normal(-3, 1, (800, 4)).astype(np.float32)
    for index, step in enumerate(steps):
        scores[20 * index + 3 : 20 * index + 15, step] += 5
    ours = np.zeros_like(scores)
    bands = lattice.step_posteriors(scores, steps, 5, SearchLimits(coarse_cells=cells))
    for step, (chances, first) in zip(steps, bands, strict=True):
        ours[first : first + len(chances), step] += chances
    sizes = torch.tensor([40]), torch.tensor([800])
    exact = chain_posteriors(torch.from_numpy(scores)[None], torch.tensor([steps]) + 1, *sizes)
    np.testing.assert_allclose(ours, exact[0], atol=2e-3)


def test_a_long_recording_scores_as_clips_do_to_its_end(tiny_model, corpus, long):
    model, reference = Model.load(tiny_model), read_labels(long / "strong.tsv")
    apart = f(read_labels(corpus / "train/strong.tsv"), detected(model, corpus / "train/audio"), "event")
    found = detected(model, long / "audio")
    late = [{NAME: ClipLabels.timed(e for e in t[NAME].events if e.onset > 400)} for t in (reference, found)]
    assert min(f(reference, found, "event"), f(*late, "event")) > 0.8 * apart
    assert len(api.load(tiny_model).frame_scores(long / "audio" / NAME)) == model.clock.frame_count(603.337)


def test_the_number_of_cores_changes_no_event_and_no_order(tiny_model, corpus, long, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    paths = find_audio(corpus / "test/audio") | find_audio(tmp_path) | find_audio(long / "audio")
    model, results = Model.load(tiny_model), []
    for threads in (1, 3):
        with cpu_threads(threads):
            results.append([pair for pair in detect_files(model, paths) if pair[0] != "bad.wav"])
            assert torch.get_num_threads() == threads
    assert results[0] == results[1] and list(dict(results[0])) == [
        name for name in paths if name != "bad.wav"
    ]


def test_memory_does_not_grow_with_length(tiny_model, tmp_path):
    model, peaks = Model.load(tiny_model), []
    for minutes in (25, 75):
        soundfile.write(tmp_path / "long.wav", np.zeros(minutes * 60 * 4000, np.int16), 4000)
        tracemalloc.start()
        detected(model, tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("kind", [LabelKind.SEQUENCE, LabelKind.BOUNDARIES])
def test_a_long_sequence_is_aligned_in_stretches(tiny_model, long, kind):
    reference, paths = read_labels(long / "strong.tsv"), {NAME: long / "audio" / NAME}
    aligned, _ = align_files(Model.load(tiny_model), paths, reduce_table(reference, kind))
    assert aligned[NAME].labels == reference[NAME].labels
    assert f(reference, aligned) > 0.9


@pytest.mark.parametrize("kind", [LabelKind.TIMED, LabelKind.SEQUENCE])
def test_one_long_recording_is_enough_to_train_on(corpus, long, tmp_path, kind):
    write_labels(tmp_path / "labels.tsv", read_labels(long / "strong.tsv"), kind)
    api.train(long / "audio", tmp_path / "labels.tsv", tmp_path / "model", changes=TINY)
    found = detected(Model.load(tmp_path / "model"), corpus / "test/audio")
    assert f(read_labels(corpus / "test/strong.tsv"), found) > 0.6
    assert bool(read_card(tmp_path / "model").validation) == (kind is LabelKind.TIMED)


def test_an_interrupted_batch_resumes(tiny_model, corpus, tmp_path):
    paths = {path.name: path for path in sorted((corpus / "test/audio").iterdir())}
    batch = Batch.of(tiny_model, tmp_path / "found.tsv")

    def interrupt(done):
        if done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        batch.run(paths, on_progress=interrupt)
    pending = batch.pending(paths, batch.index())
    assert list(pending) == list(paths)[15:]
    other = Batch.of(tiny_model, tmp_path / "found.tsv", changes=["decoder.event_bonus=0"])
    assert len(other.pending(paths, other.index())) == 30
    batch.run(pending)
    found = {name: own.found for name, own in batch.outcome(paths, {}, batch.index()).results.items()}
    assert f(detected(Model.load(tiny_model), corpus / "test/audio"), found) > 0.99
