"""The published systems: their shapes, and that each trains."""

import numpy as np
import pytest
import torch
from conftest import detected, train

from sedcore.base.errors import InputError
from sedcore.datasets.corpus import partly_labelled, read_corpus
from sedcore.features.extract import build_front_end
from sedcore.labels.read import read_labels
from sedcore.metrics.evaluate import evaluate
from sedcore.models.decoding.settings import ThresholdSettings
from sedcore.models.decoding.threshold import decode_by_threshold
from sedcore.models.model import Model
from sedcore.models.networks.base import build_network
from sedcore.training.examples import Example
from sedcore.training.job import plan_training
from sedcore.training.losses.tags import TagLoss, clip_probabilities
from sedcore.training.recipes.load import load_recipe
from sedcore.training.unlabelled import best_thresholds

SYSTEMS = ["ctc-cluster", "strong-crnn", "weak-attention", "two-pass-mel", "two-pass-cqt"]


def network_of(recipe, classes, stage=0):
    fit = recipe.fits[stage]
    return build_network(recipe.network_of(fit), recipe.features.bands, fit.objective.layout.width(classes))


def job_for(corpus, work, recipe, changes, clips=None):
    data = read_corpus(corpus / "train/audio", [corpus / "train/strong.tsv"])
    if clips:
        data = type(data)(
            data.clips[:clips], {clip.name: data.labels[clip.name] for clip in data.clips[:clips]}
        )
    if load_recipe(recipe).needs_unlabelled:
        data = partly_labelled(data, 0.6)
    return plan_training(data, work, recipe=recipe, changes=changes)


@pytest.mark.parametrize(
    ("name", "features", "kernels", "bottleneck", "grus", "outputs"),
    [
        ("ctc-cluster", (313, 64), [128] * 6, 64, [(64, 1)] * 2, 11),
        ("strong-crnn", (501, 40), [128] * 3, 2 * 128, [(32, 2)], 10),
        ("weak-attention", (313, 64), [128] * 8 + [256], 256, [(128, 1)] * 2, 20),
        ("two-pass-mel", (501, 64), [64] * 3, 64, [(64, 1)], 10),
        ("two-pass-cqt", (431, 84), [84] * 3, 84, [(84, 1)], 10),
    ],
)
def test_each_network_has_its_published_shape(name, features, kernels, bottleneck, grus, outputs):
    recipe = load_recipe(f"{name}-paper")
    ten_seconds = build_front_end(recipe.features)(torch.randn(1, 10 * recipe.features.sample_rate))
    network = network_of(recipe, 10, stage=-1).eval()
    logits, hidden = network(ten_seconds)
    assert ten_seconds.shape[1:] == features
    assert (logits.shape[1:], hidden.shape[1:]) == ((features[0], outputs), (features[0], bottleneck))
    convolutions = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [(layer.out_channels, layer.kernel_size) for layer in convolutions] == [
        (n, (3, 3)) for n in kernels
    ]
    recurrent = [
        layer for layer in network.modules() if isinstance(layer, torch.nn.GRU) and layer.bidirectional
    ]
    assert [(layer.hidden_size, layer.num_layers) for layer in recurrent] == grus


def test_hou_has_about_480_thousand_parameters():
    recipe = load_recipe("ctc-cluster-paper")
    count = sum(weights.numel() for weights in network_of(recipe, 41).parameters())
    assert count == pytest.approx(480_000, rel=0.02)


@pytest.mark.parametrize("name", SYSTEMS)
def test_each_published_size_trains_for_a_few_steps(corpus, tmp_path, name):
    brief = ["training.epochs=1", "training.epoch_steps=2", "training.batch_size=2", "must_learn=false"]
    job = job_for(corpus, tmp_path / "work", f"{name}-paper", brief, clips=30)
    card = train(job, tmp_path / "model")
    assert list(card.history) == [stage.name for stage in job.recipe.fits]
    assert all(0 < fit.epochs[0].training_loss < 100 for fit in card.history.values())


@pytest.mark.parametrize(
    ("name", "least"),
    [("ctc-cluster", 0.6), ("strong-crnn", 0.8), ("weak-attention", 0.4), ("two-pass-mel", 0.3)],
)
def test_each_small_size_learns(corpus, tmp_path, name, least):
    changes = ["training.epochs=1", f"training.epoch_steps={600 if name == 'ctc-cluster' else 250}"]
    changes.append("training.batch_size=8")
    train(job_for(corpus, tmp_path / "work", name, changes), tmp_path / "model")
    found = detected(Model.load(tmp_path / "model"), corpus / "test/audio")
    assert evaluate(read_labels(corpus / "test/strong.tsv"), found)["segment"]["micro"]["f"] > least


@pytest.mark.parametrize("name", [*SYSTEMS, *(f"{name}-paper" for name in SYSTEMS), "auto"])
@pytest.mark.parametrize("kind", ["log-mel", "cqt"])
def test_any_recipe_switches_features(name, kind):
    recipe = load_recipe(name, [f"features.kind={kind}"])
    features = build_front_end(recipe.features)(torch.randn(1, recipe.features.sample_rate))
    assert network_of(recipe, 3)(features).logits.isfinite().all()


def test_unlabelled_audio_is_required_or_refused(corpus, tmp_path):
    data = read_corpus(corpus / "train/audio", [corpus / "train/weak.tsv"])
    with pytest.raises(InputError, match="two-pass-cqt needs unlabelled audio"):
        plan_training(data, tmp_path, recipe="two-pass-cqt")
    with pytest.raises(InputError, match="weak-attention cannot use unlabelled audio"):
        plan_training(partly_labelled(data, 0.5), tmp_path, recipe="weak-attention")
    with pytest.raises(InputError, match="strong-crnn needs timed labels, but these are tags"):
        plan_training(data, tmp_path, recipe="strong-crnn")


def test_attention_weights_the_frames_inside_a_clip():
    scores = torch.tensor([[0.9, 0.5], [0.1, 0.3], [0.7, 0.7]])
    attention = torch.tensor([[0.75, 0.25], [0.25, 0.75], [0.5, 0.5]])
    logits, inside = (
        torch.cat([scores.logit(), attention.log()], 1)[None],
        torch.tensor([[True, True, False]]),
    )
    assert clip_probabilities(logits, inside, 2)[0].tolist() == pytest.approx([0.7, 0.35])
    assert clip_probabilities(logits[..., :2], inside, 2)[0].tolist() == pytest.approx([0.5, 0.4])


def test_balanced_batches_give_a_rare_class_its_turn(corpus):
    recipe = load_recipe("weak-attention")
    tags = list(read_labels(corpus / "train/weak.tsv").values())
    rare, common = (next(t for t in tags if t.tokens == (label,)) for label in ("bell", "horn"))
    examples = [Example({"x": np.zeros((8, 64), np.float16)}, "x", 8, t) for t in [rare] + [common] * 99]
    objective = TagLoss(recipe.fits[0].objective, recipe.training, ["bell", "horn"], recipe.features.clock, 1)
    objective.prepare(network_of(recipe, 2), examples)
    assert next(objective.training_batches(np.random.default_rng(0))).targets["tags"].sum(0).tolist() == [
        8,
        8,
    ]


def test_each_class_gets_the_threshold_with_the_best_f():
    probabilities = np.array([[0.3, 0.9, 0.1], [0.2, 0.7, 0.1], [0.1, 0.5, 0.2], [0.0, 0.1, 0.3]])
    tags = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    assert best_thresholds(probabilities, tags) == pytest.approx([0.25, 0.3, 0.5])


def test_the_median_filter_fills_gaps_and_drops_blips():
    scores = np.array([0, 0, 1, 0, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0], float)[:, None]
    settings = ThresholdSettings(kind="threshold", median_seconds=0.3)
    assert [span[:3] for span in decode_by_threshold(scores, settings, 0.1).spans] == [(6, 12, 0)]
