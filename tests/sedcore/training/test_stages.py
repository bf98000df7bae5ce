"""What a fit learns from, and what it hands to the model."""

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import TINY, train

from sedcore.base.clock import Clock
from sedcore.datasets.corpus import read_corpus
from sedcore.features.extract import store_features
from sedcore.labels.table import ClipLabels, Event
from sedcore.models.decoding.durations import fit_durations
from sedcore.models.model import Model
from sedcore.training import relabel
from sedcore.training.clip_aligner import ClipAligner
from sedcore.training.crops import Crops
from sedcore.training.examples import Example
from sedcore.training.job import plan_training
from sedcore.training.loop import Fit
from sedcore.training.stages import WEIGHTS, align_shard, prepared_fit, run_stage
from sedcore.training.targets import frame_targets

BRIEF = [*TINY, "training.epochs=1", "training.epoch_steps=1", "must_learn=false"]


def planned(corpus, work, labels, *changes):
    data = read_corpus(corpus / "test/audio", [corpus / "test" / labels])
    job = plan_training(data, work, changes=[*BRIEF, "training.validation_share=0.3", *changes])
    store_features(job.clips, job.recipe.features, job.work)
    return job


def test_no_validation_clip_is_trained_on(corpus, tmp_path):
    job = planned(corpus, tmp_path, "strong.tsv")
    _, *sides = prepared_fit(job, 0, job.recipe.stages[0], torch.device("cpu"))
    training, validation = ({example.digest for example in side} for side in sides)
    assert validation and validation == {clip.digest for clip in job.validation_clips}
    assert training == {clip.digest for clip in job.clips} - validation


def test_the_saved_decoder_has_the_lengths_of_the_training_events(corpus, tmp_path):
    job = planned(corpus, tmp_path / "work", "strong.tsv")
    train(job, tmp_path / "model")
    model = Model.load(tmp_path / "model", device="cpu")
    events = [e for name, labels in job.labels.items() if name not in job.validation for e in labels.events]
    frames = [(event.offset - event.onset) / model.clock.frame_seconds for event in events]
    expected = fit_durations([job.classes.index(event.label) for event in events], frames, len(job.classes))
    np.testing.assert_allclose(model.decoder.durations, expected, atol=1e-3)


def test_the_aligner_hands_on_the_priors_of_the_epoch_that_it_keeps(corpus, tmp_path, monkeypatch):
    losses, priors = iter([2, 1, 3]), []

    def validate(fit, _examples):
        priors.append(fit.objective.log_priors.clone())
        return next(losses)

    monkeypatch.setattr(Fit, "_validate", validate)
    stopping = ["stages.aligner.training.epoch_steps=2", "stages.aligner.training.patience=1"]
    job = planned(corpus, tmp_path, "sequence.tsv", *stopping)
    run_stage(job, 0, device="cpu")
    saved = safetensors.torch.load_file(job.stage_folder(0) / WEIGHTS)["decoder.log_priors"]
    assert [torch.equal(saved, own) for own in priors] == [False, True, False]


@pytest.mark.parametrize("rate", [0.7, 1, 1.4])
def test_a_crops_targets_stay_on_its_event_at_any_speed(rate):
    features, rng = np.zeros((400, 1), np.float16), np.random.default_rng(0)
    features[200:240] = 1
    example = Example({"x": features}, "x", 400, ClipLabels.timed([Event(1.995, 2.395, "a")]))
    crops = Crops([example], ["a"], Clock(100, 2), 2, 80)
    for crop in (crops.random(rng, rate) for _ in range(20)):
        sounding = frame_targets(crop.events, 80, 1)[:, 0]
        assert np.abs(sounding - crop.features[::2, 0]).sum() < 1.5


def test_workers_that_share_an_alignment_give_what_its_learner_would(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(relabel, "SAMPLE_FRAMES", 1000)
    monkeypatch.setattr(relabel, "CLIPS_A_SHARD", 6)
    brief = [f"stages.alignment.{change}" for change in ("rounds=1", "starts=[]", "training.epoch_steps=5")]
    shared, alone = (planned(corpus, tmp_path / name, "sequence.tsv", *brief) for name in "ab")
    run_stage(shared, 0, device="cpu")
    shards = run_stage(shared, 1, device="cpu", shares=True)
    assert len(shards) == 3 and not shared.is_done(1)
    for number in reversed(shards):
        align_shard(shared, 1, number)
    assert run_stage(shared, 1, device="cpu", shares=True) == []

    learned = []
    monkeypatch.setattr(ClipAligner, "save", lambda aligner, _: learned.append(aligner))
    monkeypatch.setattr(ClipAligner, "load", lambda *_: learned[0])
    for index in (0, 1):
        run_stage(alone, index, device="cpu")
    assert learned[0].refined and shared.labels_before(2) == alone.labels_before(2)
    assert all(own.events or not own.labels for own in shared.labels_before(2).values())
