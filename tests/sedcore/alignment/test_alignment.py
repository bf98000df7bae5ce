"""The aligner's parts on drawn spectrograms, and all of it on synthetic audio."""

from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from conftest import TINY, detected, train

from sedcore.alignment.agreement import agreement
from sedcore.alignment.aligners import ALIGNERS
from sedcore.alignment.boundaries import labelling_habits, snapped, with_habits
from sedcore.alignment.clips import OrderedClip
from sedcore.alignment.priors import Priors
from sedcore.alignment.starts import Starts
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import evaluate
from sedcore.models.decoding.alignment import align_clip
from sedcore.models.decoding.durations import fit_durations
from sedcore.models.decoding.events import Evidence, FrameScores
from sedcore.models.decoding.settings import FITTED_DECODER_VALUES, SearchSettings
from sedcore.models.model import Model
from sedcore.training.contest import refine
from sedcore.training.decoder_fit import fit_decoder
from sedcore.training.job import plan_training

BANDS, CLASSES, RATE = 32, 3, 8000
CONTEST = [
    *TINY,
    "stages.aligner.training.epochs=1",
    "stages.aligner.training.epoch_steps=1",
    "stages.alignment.rounds=1",
    "stages.alignment.network={channels: [8, 8, 16], width: 32, dilations: [1]}",
    "stages.alignment.training.epoch_steps=50",
]


def drawn(gaps, *, rise=20.0, width=8, count=6, clips=30, extra=lambda decibels, events, rng: None):
    """Each class raises its own bands. Returns the clips and their true events."""
    rng, made, truth = np.random.default_rng(0), [], []
    for _ in range(clips):
        labels = np.cumsum(rng.integers(1, CLASSES, count)) % CLASSES
        lengths = rng.integers(12, 26, count)
        ends = 10 + np.cumsum(lengths + rng.integers(*gaps, count))
        events = np.column_stack([ends - lengths, ends, labels])
        decibels = rng.normal(0, 2, (ends[-1] + 10, BANDS))
        for start, end, label in events:
            decibels[start:end, 8 * label : 8 * label + width] += rise
        extra(decibels, events, rng)
        made.append(OrderedClip(decibels.astype(np.float32), labels))
        truth.append(events)
    return made, truth


def accuracy(start, clips, truth):
    found = Starts(clips, CLASSES).align(start)
    return agreement(((events, truth[index]) for index, events in found.items()), exactly=True)


@pytest.mark.parametrize(("start", "gaps"), [("even-hmm", (0, 1)), ("peaks", (200, 400))])
def test_sound_may_fill_a_clip_or_little_of_it(start, gaps):
    assert accuracy(start, *drawn(gaps)) > 0.8


def test_a_faint_sound_in_one_band_is_found_under_louder_noise():
    def breathe(decibels, _events, rng):
        decibels[:, 24:] += 15 + 15 * np.sin(np.arange(len(decibels)) / 40 + 6 * rng.random())[:, None]

    assert accuracy("peaks-hmm", *drawn((15, 40), rise=8, width=3, extra=breathe)) > 0.8


def test_unlabelled_sounds_go_to_the_background_and_easy_clips_teach_the_others():
    def intrude(decibels, events, rng):
        for _, end, _ in events[:-1][rng.random(len(events) - 1) < 0.12]:
            decibels[end + 12 : end + 28, 4:] += 30

    clips, truth = drawn((40, 60), extra=intrude)
    assert accuracy("peaks-hmm", clips, truth) > 0.85
    assert len(Starts(clips, CLASSES).align("peaks")) < len(clips)


@pytest.mark.parametrize("start", ALIGNERS)
@pytest.mark.parametrize("frames", [4, 9, 300])
def test_every_start_takes_silent_empty_and_crowded_clips(start, frames):
    clips = [
        OrderedClip(np.zeros((frames, 8), np.float32), np.array(own, int)) for own in ([0, 1, 0], [], [1])
    ]
    for index, events in Starts(clips, 2).align(start).items():
        assert events[:, 2].tolist() == clips[index].labels.tolist()
        assert (events[:, 0] <= events[:, 1]).all() and events[:, :2].max(initial=0) <= frames


def test_a_long_clip_is_aligned_in_stretches():
    assert accuracy("peaks-hmm", *drawn((15, 40), count=150, clips=2)) > 0.85


def scores_of(events, frames, *, odds=4.0, edge=-1.0):
    chances = np.full((frames, CLASSES), 0.01, np.float32)
    for start, end, label in events:
        chances[start:end, label] = 1 / (1 + np.exp(-odds))
    active, edges = chances.max(axis=1), np.full((2, frames), -8.0)
    edges[0, [event[0] for event in events]] = edges[1, [event[1] - 1 for event in events]] = edge
    class_logits = np.log(chances / chances.sum(axis=1, keepdims=True))
    return FrameScores(class_logits, np.log(active / (1 - active)), 0 * active, *edges, chances)


def test_an_event_that_is_not_heard_keeps_a_length():
    squeezed, usual = np.array([[5, 6, 0]]), np.array([[5, 25, 0]])
    priors = Priors([squeezed] * 20 + [usual] * 30, CLASSES)
    assert priors.is_sound(usual) and not priors.is_sound(squeezed)
    evidence = Evidence(scores_of([], 100), priors.durations, SearchSettings(frame_bonus=0))
    (span,) = align_clip(evidence, ClipLabels(LabelKind.SEQUENCE, tokens=("a",)), "abc").decoded.spans
    assert span.end - span.start >= 4


def test_a_bark_during_a_vacuum_cleaner_stays_where_it_is():
    events, durations = [(0, 100, 0), (40, 60, 1)], fit_durations([0, 1], [100, 20], CLASSES)
    evidence = Evidence(scores_of(events, 100), durations, SearchSettings(align_overlap=True))
    aligned = align_clip(evidence, ClipLabels(LabelKind.SEQUENCE, tokens=("a", "b")), "abc")
    assert [span[:3] for span in aligned.decoded.spans] == events and aligned.confidence > 0.9


def test_boundaries_move_to_the_change_and_then_as_the_labeller_would_have_them():
    (clip, *_), truth = drawn((15, 40))
    assert snapped(clip.decibels, truth[0] + [1, -2, 0]).tolist() == truth[0].tolist()
    labelled = [events + np.outer(events[:, 2] + 1, [-1, 2, 0]) for events in truth]
    habits = labelling_habits(truth[1:6], labelled[1:6], CLASSES)
    assert with_habits(truth[0], habits).tolist() == labelled[0].tolist()


def test_the_decoder_is_fitted_only_in_the_fields_left_open():
    events = np.array([(5, 12, 0), (8, 15, 1), (40, 47, 0), (43, 50, 2)])
    durations = fit_durations(events[:, 2], [7] * 4, CLASSES)
    evidence = [Evidence(scores_of(events, 80, odds=1, edge=-3), durations, SearchSettings())] * 10
    fitted, before, after = fit_decoder(evidence, [events] * 10, FITTED_DECODER_VALUES)
    assert fitted.overlap and before < 0.5 and after > 0.95
    assert not fit_decoder(evidence, [events] * 10, ["event_bonus"])[0].overlap


@pytest.mark.parametrize(("fits", "kept"), [([0.6, 0.7, 0.65], 2), ([0.4], 1), ([0.6, 0.7, 0.8, 0.9], 5)])
def test_refining_keeps_the_best_round_unless_it_was_still_gaining(fits, kept):
    rounds, later = iter(range(1, 9)), iter(fits)
    candidate = SimpleNamespace(fit=0.5, realign=lambda: next(rounds), learn=lambda: None)
    candidate.judge = lambda: vars(candidate).update(dict.fromkeys(["fit", "score"], next(later)))
    assert refine(candidate, 5, lambda: None) == kept


@pytest.mark.parametrize(("hz", "window_ms"), [(150, 32), (700, 16), (3000, 8)])
def test_lower_sounds_get_a_longer_window(tmp_path, hz, window_ms):
    rng, time = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    for name in "abcd":
        beeps = 0.3 * np.sin(2 * np.pi * hz * time) * (time % 0.5 < 0.1)
        soundfile.write(tmp_path / f"{name}.wav", beeps + rng.normal(0, 0.001, len(time)), RATE)
    (tmp_path / "order.tsv").write_text(
        "filename\tsequence\n" + "".join(f"{n}.wav\tx,x,x,x\n" for n in "abcd")
    )
    job = plan_training(read_corpus(tmp_path, [tmp_path / "order.tsv"]), tmp_path / "work")
    assert job.recipe.features.window_ms == window_ms


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """Three tones, always in one order. The labeller starts each 40 ms early."""
    folder, rng, table = tmp_path_factory.mktemp("song"), np.random.default_rng(0), {}
    (folder / "audio").mkdir()
    for index in range(24):
        samples, events, end = rng.normal(0, 0.01, 3 * RATE), [], 0.0
        for step in range(rng.integers(3), rng.integers(5, 8)):
            start = end + rng.uniform(0.12, 0.2)
            time = np.arange(round(start * RATE), round((end := start + 0.2) * RATE))
            samples[time] += 0.2 * np.sin(2 * np.pi * (600 + 900 * (step % 3)) * time / RATE)
            events.append(Event(start - 0.04, end, "abc"[step % 3]))
        soundfile.write(folder / f"audio/{index}.wav", samples, RATE)
        table[f"{index}.wav"] = ClipLabels.timed(events)
    write_labels(folder / "strong.tsv", table)
    write_labels(folder / "few.tsv", dict(list(table.items())[:3]))
    write_labels(folder / "sequence.tsv", table, LabelKind.SEQUENCE)
    return folder


def trained_on(song, out, labels, changes):
    corpus = read_corpus(song / "audio", [song / name for name in labels])
    card = train(plan_training(corpus, song / "work", changes=[*CONTEST, *changes]), out)
    found, reference = detected(Model.load(out), song / "audio"), read_labels(song / "strong.tsv")
    return card, lambda collar: evaluate(reference, found, ScoringSettings(collar=collar))["event"]["micro"][
        "f"
    ]


def test_a_good_start_wins_over_an_untrained_network_with_no_times(song, tmp_path):
    changes = ["stages.alignment.starts=[peaks-hmm]", "decoder.event_bonus=1.5"]
    card, f = trained_on(song, tmp_path, ["sequence.tsv"], changes)
    assert {choice.setting: choice.value for choice in card.choices}["alignment.start"] == "peaks-hmm"
    assert card.recipe.decoder.event_bonus == 1.5
    assert f(0.07) > 0.9 and f(0.02) < 0.5


def test_a_few_timed_clips_give_all_clips_the_labellers_habit(song, tmp_path):
    _, f = trained_on(song, tmp_path, ["sequence.tsv", "few.tsv"], ["stages.alignment.starts=[timed, peaks]"])
    assert f(0.02) > 0.85
