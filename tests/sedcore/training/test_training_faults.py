"""Ways in which a training could go wrong and say nothing."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from conftest import TINY

import seqsed
from sedcore.datasets.corpus import read_corpus
from sedcore.features.extract import build_front_end, store_features
from sedcore.features.settings import LogMelSettings
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.chance import against_chance
from sedcore.models.networks.base import build_network
from sedcore.training.job import plan_training
from sedcore.training.recipes.load import BUILT_IN, load_recipe
from sedcore.training.stages import prepared_fit


@pytest.fixture(scope="module")
def ordered(corpus):
    return read_corpus(corpus / "train/audio", [corpus / "train/sequence.tsv"])


@pytest.mark.parametrize("labels", ["strong.tsv", "sequence.tsv", "weak.tsv"])
def test_labels_of_other_clips_fail_and_leave_the_earlier_model(corpus, tiny_model, tmp_path, labels):
    table, out = read_labels(corpus / "train" / labels), tmp_path / "model"
    moved = list(table.values())
    write_labels(tmp_path / labels, dict(zip(table, moved[7:] + moved[:7], strict=True)), moved[0].kind)
    before = {path.name: path.read_bytes() for path in tiny_model.copy(out).iterdir()}
    brief = [*TINY, "training.epochs=2", "stages.aligner.training.epochs=1"]
    with pytest.raises(seqsed.SeqsedError, match=r"learned nothing.*each row names its own file"):
        seqsed.train(corpus / "train/audio", tmp_path / labels, out, changes=brief)
    assert before.items() <= {path.name: path.read_bytes() for path in out.iterdir()}.items()


@pytest.mark.parametrize(("right_share", "least", "most"), [(0, 0, 1), (0.35, 19, 20)])
def test_a_weak_model_beats_chance_and_a_guess_does_not(right_share, least, most):
    rng, passed = np.random.default_rng(0), 0
    for _ in range(20):
        true, guessed = rng.choice(list("abcdefgh"), (2, 60, 3))
        found = np.where(rng.random(true.shape) < right_share, true, guessed)
        clips = (
            [ClipLabels(LabelKind.SEQUENCE, tokens=tuple(row)) for row in rows] for rows in (true, found)
        )
        passed += against_chance(*clips).passed
    assert least <= passed <= most


def test_clips_that_all_have_the_same_labels_fail_only_a_model_that_finds_none():
    same, nothing = [ClipLabels(LabelKind.TAGS, tokens=("owl",))] * 20, [ClipLabels(LabelKind.TIMED)] * 20
    assert against_chance(same, same).passed and not against_chance(same, nothing).passed


@pytest.mark.parametrize("dither", [0, 1])
def test_padding_does_not_change_the_events(tiny_model, corpus, dither):
    model, rng = seqsed.load(tiny_model), np.random.default_rng(0)
    for path in sorted((corpus / "test/audio").iterdir())[:8]:
        samples, rate = soundfile.read(path)
        padded = np.append(samples, dither * rng.integers(-1, 2, 4 * rate) / 2**15)
        plain, found = (model.detect(own, rate, min_confidence=0.4).dropna() for own in (samples, padded))
        assert list(found.event_label) == list(plain.event_label)
        np.testing.assert_allclose(found.onset, plain.onset, atol=0.2)


def test_padded_clips_train_as_well_as_plain_ones(corpus, tmp_path):
    (tmp_path / "audio").mkdir()
    for path in (corpus / "train/audio").iterdir():
        samples, rate = soundfile.read(path)
        soundfile.write(tmp_path / "audio" / path.name, np.pad(samples, (0, 3 * rate)), rate)
    model = seqsed.train(tmp_path / "audio", corpus / "train/sequence.tsv", tmp_path / "model", changes=TINY)
    scores = seqsed.evaluate(corpus / "train/strong.tsv", model.detect(tmp_path / "audio"))
    assert scores["event"]["micro"]["f"] > 0.6


def test_events_in_digital_silence_keep_their_contrast():
    front_end, samples = build_front_end(LogMelSettings()), np.zeros(80_000, np.float32)
    samples[16_000:32_000] = np.sin(np.arange(16_000))
    np.testing.assert_array_equal(front_end.rows(samples), front_end(torch.from_numpy(samples)).half())


def test_a_copy_of_auto_adapts_but_for_what_its_author_changed(ordered, tmp_path):
    text, copy = BUILT_IN["auto"].read_text(encoding="utf-8"), tmp_path / "auto.yaml"
    copy.write_text(text, encoding="utf-8")
    auto, copied = (plan_training(ordered, tmp_path, recipe=name) for name in ("auto", str(copy)))
    assert copied == auto
    copy.write_text(text.replace("hop_ms: 16", "hop_ms: 10"), encoding="utf-8")
    changed = plan_training(ordered, tmp_path, recipe=str(copy)).recipe
    assert (changed.features.hop_ms, changed.training) == (10, auto.recipe.training)


def test_clips_of_one_recording_are_on_one_side(ordered, tmp_path):
    clips = [replace(clip, source=f"tape {index // 6}") for index, clip in enumerate(ordered.clips)]
    job = plan_training(replace(ordered, clips=clips), tmp_path)
    sources = {clip.source for clip in job.validation_clips}
    assert sources and job.validation_clips == [clip for clip in clips if clip.source in sources]


def test_an_overflow_in_one_optimisers_gradients_stops_both(corpus, tmp_path):
    data = read_corpus(corpus / "test/audio", [corpus / "test/strong.tsv"])
    job = plan_training(data, tmp_path, changes=TINY)
    store_features(job.clips, job.recipe.features, job.work)
    fit, training, _ = prepared_fit(job, 0, job.recipe.stages[0], torch.device("cpu"))
    fit.scaler = torch.GradScaler("cpu")
    fit.network.output.weight.register_hook(lambda gradient: gradient * torch.nan)
    fit.prepare(training)
    before, scale = [weights.clone() for weights in fit.network.parameters()], fit.scaler.get_scale()
    fit.train_epoch(1)
    assert all(map(torch.equal, before, fit.network.parameters(), strict=True))
    assert fit.scaler.get_scale() < scale


@pytest.mark.parametrize(("name", "inputs"), [("two-pass-mel-paper", 64), ("two-pass-cqt-paper", 84)])
def test_the_two_pass_systems_have_their_published_sizes(name, inputs):
    recipe = load_recipe(name)
    assert build_network(recipe.network, recipe.features.bands, 10).values.input_size == inputs
    assert [recipe.training_of(fit).batch_size for fit in recipe.fits] == [16, 128]
