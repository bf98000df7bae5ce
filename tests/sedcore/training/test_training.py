import json
import shutil

import pytest
import torch
from conftest import detected, train

from sedcore.base.devices import first_free_slot, physical_card
from sedcore.base.errors import InputError
from sedcore.datasets.corpus import read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.models.event_model import Features
from sedcore.models.model import Model
from sedcore.training.job import plan_training
from sedcore.training.loop import Fit, read_ahead
from sedcore.training.recipes.load import load_recipe

BRIEF = ["training.epochs=3", "training.epoch_steps=3", "training.batch_size=4", "must_learn=false"]


def plan(corpus, work, labels="sequence.tsv", recipe="ctc-cluster", changes=()):
    folder = corpus / "train"
    data = read_corpus(folder / "audio", [folder / labels])
    return plan_training(data, work, recipe=recipe, changes=[*BRIEF, *changes])


def test_a_model_folder_needs_nothing_else(corpus, tmp_path):
    card = train(plan(corpus, tmp_path / "work", changes=["features.kind=cqt"]), tmp_path / "model")
    shutil.rmtree(tmp_path / "work")
    assert {path.suffix for path in (tmp_path / "model").glob("[!.]*")} == {".json", ".safetensors"}
    assert len(card.classes) == 8 and "token_error_rate" in card.validation["sequence"]
    found = detected(Model.load(tmp_path / "model"), corpus / "test/audio/test_00000.wav")
    assert list(found) == ["test_00000.wav"]


def test_an_interrupted_fit_resumes_to_the_same_weights(corpus, tmp_path, monkeypatch):
    unbroken = train(plan(corpus, tmp_path / "a"), tmp_path / "unbroken")
    step, steps = Fit._step, []

    def failing_step(fit, batch):
        steps.append(batch)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return step(fit, batch)

    monkeypatch.setattr(Fit, "_step", failing_step)
    with pytest.raises(KeyboardInterrupt):
        train(plan(corpus, tmp_path / "b"), tmp_path / "resumed")
    assert train(plan(corpus, tmp_path / "b"), tmp_path / "resumed").weights == unbroken.weights
    assert len(steps) == 5 + 6
    reseeded = train(plan(corpus, tmp_path / "b", changes=["training.seed=1"]), tmp_path / "resumed")
    assert reseeded.weights != unbroken.weights and len(list(tmp_path.glob("resumed/*.safetensors"))) == 1


def test_early_stopping_keeps_the_best_epoch(corpus, tmp_path, monkeypatch):
    losses, weights = iter([3, 1, 2, 2, 0]), []

    def validate(fit, _examples):
        weights.append(fit.network.output.weight.detach().clone())
        return next(losses)

    monkeypatch.setattr(Fit, "_validate", validate)
    job = plan(corpus, tmp_path / "work", changes=["training.epochs=9", "training.patience=2"])
    fit = train(job, tmp_path / "model").history["tagger"]
    assert (len(fit.epochs), fit.kept_epoch, fit.stopped_by) == (4, 2, "early stopping")
    assert torch.equal(Model.load(tmp_path / "model", device="cpu").network.output.weight, weights[1])


def test_the_time_budget_ends_training_with_a_model(corpus, tmp_path):
    job = plan(
        corpus, tmp_path / "work", changes=["training.epoch_steps=100000", "training.max_minutes=0.01"]
    )
    assert train(job, tmp_path / "model").history["tagger"].stopped_by == "time budget"


@pytest.mark.parametrize("recipe", ["ctc-cluster", "auto"])
def test_a_batch_with_no_events_at_all_trains(corpus, tmp_path, recipe):
    table = read_labels(corpus / "train/sequence.tsv")
    first = next(name for name, labels in table.items() if labels.tokens)
    write_labels(
        tmp_path / "few.tsv",
        {n: t for n, t in table.items() if n == first or not t.tokens},
        LabelKind.SEQUENCE,
    )
    changes = (
        ["stages.aligner.training.epoch_steps=1", "stages.alignment.training.epoch_steps=1"]
        if recipe == "auto"
        else []
    )
    card = train(plan(corpus, tmp_path / "work", tmp_path / "few.tsv", recipe, changes), tmp_path / "model")
    assert all(0 < epoch.training_loss < 100 for fit in card.history.values() for epoch in fit.epochs)


def test_an_order_recipe_drops_times_before_any_stage(corpus, tmp_path):
    job = plan(corpus, tmp_path, labels="strong.tsv")
    assert not any(labels.events for labels in job.labels.values())
    assert job.stage_folder(0) == plan(corpus, tmp_path).stage_folder(0)


def test_only_what_a_stage_depends_on_names_its_folder(corpus, tmp_path):
    folder = plan(corpus, tmp_path).stage_folder(0)
    assert plan(corpus, tmp_path, changes=["decoder.distance=euclidean"]).stage_folder(0) == folder
    assert plan(corpus, tmp_path, changes=["network.dropout=0.3"]).stage_folder(0) != folder


def test_validation_clips_stay_put_as_data_grows(corpus, tmp_path):
    rows = (corpus / "train/sequence.tsv").read_text().splitlines()
    (tmp_path / "few.tsv").write_text("\n".join(rows[:81]))
    few, every = plan(corpus, tmp_path, labels=tmp_path / "few.tsv"), plan(corpus, tmp_path)
    assert few.validation and few.validation == [name for name in every.validation if name in few.labels]


def test_a_sequence_that_cannot_fit_is_refused_by_name(corpus, tmp_path):
    (tmp_path / "long.tsv").write_text(
        "filename\tevent_sequence\ntrain_00003.wav\t" + ",".join(["bell"] * 30)
    )
    with pytest.raises(InputError, match=r"long.tsv:2: the 30 labels of 'train_00003.wav' need 59 frames"):
        plan(corpus, tmp_path, labels=tmp_path / "long.tsv")


def test_damaged_and_later_models_are_refused(corpus, tmp_path):
    card = train(plan(corpus, tmp_path / "work"), tmp_path / "model")
    (tmp_path / "model" / card.weights).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "model")
    (tmp_path / "model/card.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        Model.load(tmp_path / "model")


def test_a_recipe_file_extends_another_and_names_its_slips(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: ctc-cluster\ntraining: {epochs: 7}\n")
    recipe = load_recipe(str(path), ["network.blocks.0.channels=8"])
    assert (recipe.name, recipe.training.epochs, recipe.training.batch_size) == ("mine", 7, 16)
    assert recipe.network.blocks[0].channels == 8
    with pytest.raises(InputError, match=r"training\.epoch: no such setting"):
        load_recipe(str(path), ["training.epoch=5"])
    path.write_text("extends: ctc-cluster\n\ttraining: 3\n")
    with pytest.raises(InputError, match=r"mine\.yaml:2: not valid YAML"):
        load_recipe(str(path))


def test_reading_ahead_keeps_every_batch_in_order():
    assert list(read_ahead(iter(range(5)))) == list(range(5))


def test_two_trainings_never_hold_one_card(tmp_path):
    locks = [tmp_path / "a", tmp_path / "b"]
    with first_free_slot(locks) as first, first_free_slot(locks) as second:
        assert (first, second) == (0, 1)
    with first_free_slot(locks) as again:
        assert again == 0


def test_workers_that_each_see_one_card_lock_different_ones(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert physical_card(1) == "1"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 1")
    assert [physical_card(index) for index in (0, 1)] == ["3", "1"]


@pytest.mark.gpu
def test_a_model_trained_on_cuda_runs_on_the_cpu(corpus, tmp_path):
    train(plan(corpus, tmp_path / "work"), tmp_path / "model", device="cuda")
    features = [Features((torch.randn(200, 64) * 10).numpy(), 0)]
    outputs = [
        Model.load(tmp_path / "model", device=name).frame_outputs(features) for name in ("cpu", "cuda")
    ]
    torch.testing.assert_close(outputs[0].logits, outputs[1].logits, atol=0.2, rtol=0.05)
