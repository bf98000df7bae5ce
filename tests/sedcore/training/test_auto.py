"""`auto` learns, from each kind of label. The networks here are small, to keep it quick."""

import importlib.util
import json
import shutil

import numpy as np
import pytest
import soundfile
from conftest import detected, mix_here, seqsed, train

from sedcore.alignment.recordings import align_files
from sedcore.audio.find import find_audio
from sedcore.audio.read import read_audio
from sedcore.base.errors import InputError
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import evaluate
from sedcore.mixing.settings import MixSettings
from sedcore.models.model import Model
from sedcore.training.job import plan_training

SMALL = [
    "features.bands=32",
    "network.channels=[8,16,32]",
    "network.width=48",
    "training.epochs=2",
    "training.epoch_steps=130",
]
QUICK = [
    *SMALL,
    "stages.alignment.rounds=0",
    "stages.aligner.training.epochs=1",
    "stages.aligner.training.epoch_steps=220",
]


def learned(corpus, folder, *labels, changes=QUICK, unlabelled=()):
    files = [corpus / "train" / name for name in labels]
    data = read_corpus(corpus / "train/audio", files, unlabelled=unlabelled)
    train(plan_training(data, folder / "work", changes=changes), folder / "model")
    return Model.load(folder / "model")


def scores(model, corpus, settings=None):
    found = detected(model, corpus / "test/audio")
    return evaluate(read_labels(corpus / "test/strong.tsv"), found, settings), found


@pytest.fixture(scope="module")
def from_order(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("order")
    return learned(corpus, folder, "sequence.tsv"), folder / "model"


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """Syllables of 80 ms at 32 kHz. Where one is repeated, the two touch."""
    folder, rng, rate = tmp_path_factory.mktemp("song"), np.random.default_rng(0), 32_000
    time = np.arange(2560) / rate
    voices = {"up": 3000 * time + 20_000 * time**2, "down": 9500 * time - 15_000 * time**2}
    for split, count in [("train", 40), ("test", 10)]:
        (folder / split / "audio").mkdir(parents=True)
        table = {}
        for index in range(count):
            samples, events, start = 0.003 * rng.standard_normal(rate), [], 0
            for label in rng.choice(list(voices), 5).tolist():
                start += 0 if events and events[-1].label == label else int(rng.uniform(0.04, 0.1) * rate)
                samples[start : start + len(time)] += 0.3 * np.sin(2 * np.pi * voices[label])
                events.append(Event(start / rate, (start := start + len(time)) / rate, label))
            soundfile.write(folder / split / f"audio/{index}.wav", samples, rate)
            table[f"{index}.wav"] = ClipLabels.timed(events)
        write_labels(folder / split / "strong.tsv", table)
        write_labels(folder / split / "sequence.tsv", table, LabelKind.SEQUENCE)
    return folder


def test_order_alone_gives_times(from_order, corpus):
    found_scores, found = scores(from_order[0], corpus)
    assert found_scores["event"]["micro"]["f"] > 0.85
    assert all(0 < event.confidence <= 1 for labels in found.values() for event in labels.events)


def test_the_level_of_a_recording_does_not_matter(from_order, corpus):
    model = from_order[0]
    for path in sorted((corpus / "test/audio").iterdir())[:10]:
        samples = read_audio(path, sample_rate=model.card.recipe.features.sample_rate)
        (loud, _), (quiet, _) = model.detect(model.features(samples * gain) for gain in (1, 0.001))
        assert loud.labels == quiet.labels


def test_a_long_recording_scores_as_its_clips_do(from_order, corpus):
    model, reference = from_order[0], read_labels(corpus / "test/strong.tsv")
    rate = model.card.recipe.features.sample_rate
    samples = np.concatenate(
        [read_audio(corpus / "test/audio" / name, sample_rate=rate) for name in reference]
    )
    ((found, _),) = model.detect([model.features(samples[: -rate // 7])])
    joined = ClipLabels.timed(
        Event(event.onset + 5 * index, event.offset + 5 * index, event.label)
        for index, labels in enumerate(reference.values())
        for event in labels.events
    )
    assert evaluate({"all": joined}, {"all": found})["event"]["micro"]["f"] > 0.75


def test_silence_and_very_short_audio_hold_no_events(from_order):
    model = from_order[0]
    clips = [model.features(np.zeros(length, np.float32)) for length in (1, 80_000)]
    assert [labels.events for labels, _ in model.detect(clips)] == [(), ()]


def test_align_times_the_labels_and_puts_wrong_ones_first(from_order, corpus, tmp_path):
    table = read_labels(corpus / "test/sequence.tsv")
    wrong = [name for name, labels in table.items() if len(set(labels.tokens)) == 2][:3]
    for name, change in zip(wrong, [lambda t: t[::-1], lambda t: t[:1], lambda t: ()], strict=True):
        table[name] = ClipLabels(LabelKind.SEQUENCE, tokens=change(table[name].tokens))
    write_labels(tmp_path / "order.tsv", table, LabelKind.SEQUENCE)
    given = ["--labels", tmp_path / "order.tsv", "--out", tmp_path / "timed.tsv"]
    result = seqsed("align", from_order[1], corpus / "test/audio", *given)
    aligned = read_labels(tmp_path / "timed.tsv")
    assert set(list(aligned)[:3]) == set(wrong) and all(name in result.stdout for name in wrong)
    assert {name: labels.labels for name, labels in aligned.items()} == {
        n: t.tokens for n, t in table.items()
    }
    assert evaluate(read_labels(corpus / "test/strong.tsv"), aligned)["event"]["micro"]["f"] > 0.8


def test_detect_writes_frame_scores_that_give_psds(from_order, corpus, tmp_path):
    if not importlib.util.find_spec("sed_scores_eval"):
        pytest.skip("needs the psds extra")
    found, frames = tmp_path / "found.tsv", ("--scores", tmp_path / "scores")
    seqsed("detect", from_order[1], corpus / "test/audio", "--out", found, *frames)
    result = json.loads(seqsed("evaluate", corpus / "test/strong.tsv", found, *frames, "--json").stdout)
    assert all(0.6 < value <= 1 for value in result["psds"].values()) and len(result["psds"]) == 2


def test_align_refuses_a_class_that_the_model_lacks(from_order, corpus):
    labels = {"test_00000.wav": ClipLabels(LabelKind.SEQUENCE, tokens=("owl",), origin="mine.tsv:2")}
    with pytest.raises(InputError, match=r"mine\.tsv:2: the model does not know the class 'owl'"):
        align_files(from_order[0], find_audio(corpus / "test/audio"), labels)


def test_tags_and_a_few_timed_clips_train_together(corpus, tmp_path):
    write_labels(tmp_path / "few.tsv", dict(list(read_labels(corpus / "train/strong.tsv").items())[:10]))
    model = learned(corpus, tmp_path, "weak.tsv", tmp_path / "few.tsv")
    assert model.card.data.label_kinds == {LabelKind.TIMED: 10, LabelKind.TAGS: 110}
    assert scores(model, corpus)[0]["segment"]["micro"]["f"] > 0.85


def test_unlabelled_audio_is_labelled_and_learned_from(corpus, tmp_path):
    write_labels(tmp_path / "few.tsv", dict(list(read_labels(corpus / "train/strong.tsv").items())[:50]))
    changes = [*SMALL, "stages.student.training.epoch_steps=100"]
    model = learned(
        corpus, tmp_path, tmp_path / "few.tsv", changes=changes, unlabelled=[corpus / "train/audio"]
    )
    assert (model.card.data.unlabelled_clips, list(model.card.history)) == (70, ["detector", "student"])
    (handed_on,) = tmp_path.glob("work/stages/labelling-*/labels.json")
    assert len(json.loads(handed_on.read_text())) > 100
    assert scores(model, corpus)[0]["segment"]["micro"]["f"] > 0.85


def test_boundary_sequences_give_overlapping_events(banks, tmp_path):
    corpus = tmp_path / "corpus"
    mix_here(*banks, corpus, MixSettings(clips=200, clip_seconds=5, min_events=1, max_events=3, overlap=True))
    found_scores, found = scores(learned(corpus, tmp_path, "boundaries.tsv"), corpus)
    assert found_scores["segment"]["micro"]["f"] > 0.8
    overlaps = [
        a.offset - b.onset for c in found.values() for a, b in zip(c.events, c.events[1:], strict=False)
    ]
    assert sum(seconds > 0.3 for seconds in overlaps) >= 5


@pytest.mark.parametrize(
    ("labels", "changes"),
    [("sequence.tsv", QUICK), pytest.param("strong.tsv", SMALL, marks=pytest.mark.slow)],
)
def test_short_syllables_that_touch_stay_apart(song, tmp_path, labels, changes):
    model = learned(song, tmp_path, labels, changes=changes)
    assert model.clock.frame_seconds == 0.004 and model.card.recipe.features.sample_rate == 24_000
    assert ("aligner" in model.card.history) == (labels == "sequence.tsv")
    assert scores(model, song, ScoringSettings(collar=0.015))[0]["event"]["micro"]["f"] > 0.9


def test_short_faint_sounds_get_frames_as_long_as_the_window(song, tmp_path):
    audio, rng = shutil.copytree(song / "train/audio", tmp_path / "audio"), np.random.default_rng(0)
    for path in audio.iterdir():
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples / 2 + rng.normal(0, 0.15, len(samples)), rate)

    def frame_ms(folder):
        recipe = plan_training(read_corpus(folder, [song / "train/strong.tsv"]), tmp_path).recipe
        return recipe.features.hop_ms * recipe.network.stride

    assert (frame_ms(song / "train/audio"), frame_ms(audio)) == (4, 8)


def test_the_choices_are_recorded_unless_the_user_overrules_them(from_order):
    card = json.loads((from_order[1] / "card.json").read_text())
    chosen = {choice["setting"]: choice["value"] for choice in card["choices"]}
    assert chosen["features.hop_ms"] == card["recipe"]["features"]["hop_ms"]
    assert "features.bands" not in chosen and card["recipe"]["features"]["bands"] == 32


def test_only_a_short_budget_gets_the_small_networks(corpus, tmp_path):
    data = read_corpus(corpus / "train/audio", [corpus / "train/sequence.tsv"])

    def sizes(*changes):
        network = plan_training(data, tmp_path, changes=changes).recipe.network
        return network.width, len(network.channels)

    assert sizes() == sizes("training.max_minutes=5") == (192, 5)
    assert sizes("training.max_minutes=0.2") == (96, 4)
    assert sizes("training.max_minutes=0.2", "network.width=40") == (40, 4)


def test_the_mixers_times_cannot_reach_a_model_that_learns_from_order(banks, up, tmp_path):
    """Run `seqsed run`, then train again from nothing but its audio and its order: the weights are equal."""
    brief = [*SMALL, "training.epoch_steps=5", "stages.aligner.training.epoch_steps=2", "must_learn=false"]
    brief += ["stages.alignment.training.epoch_steps=2", "stages.alignment.rounds=2"]
    options = ["--workers", "1", "--device", "cpu", *(f"--set={change}" for change in brief)]
    seqsed(
        "run",
        "--events",
        banks[0],
        "--scenes",
        banks[1],
        "--out",
        tmp_path / "run",
        "--clips",
        30,
        *options,
        env=up.env,
    )
    for name in ("audio", "sequence.tsv"):
        (tmp_path / "run/mix/train" / name).rename(tmp_path / name)
    in_run = json.loads((tmp_path / "run/model/card.json").read_text())
    shutil.rmtree(tmp_path / "run")
    seqsed("train", "audio", "--labels", "sequence.tsv", "--out", "model", *options, cwd=tmp_path, env=up.env)
    blind = json.loads((tmp_path / "model/card.json").read_text())
    assert all(in_run[part] == blind[part] for part in ("weights", "recipe", "choices", "data", "validation"))
