"""The GPU path, as far as it can be checked without one."""

import numpy as np
import pytest
import torch
from torch.fx.experimental import _config as symbolic
from torch.nn import functional

from sedcore.datasets.corpus import read_corpus
from sedcore.features.extract import build_front_end, store_features
from sedcore.features.settings import FRONT_ENDS
from sedcore.training.job import plan_training
from sedcore.training.losses.base import Batch
from sedcore.training.stages import prepared_fit

# Its tensors have shapes and no values. Like a GPU's, they refuse to mix with the CPU's.
ELSEWHERE, CPU = torch.device("meta"), torch.device("cpu")


def planned(corpus, work, recipe, labels, changes=()):
    job = plan_training(
        read_corpus(corpus / "test/audio", [corpus / "test" / labels]), work, recipe=recipe, changes=changes
    )
    store_features(job.clips, job.recipe.features, job.work)
    return job


@pytest.mark.parametrize(
    ("recipe", "labels"),
    [
        ("auto", "strong.tsv"),
        ("auto", "boundaries.tsv"),
        ("auto", "weak.tsv"),
        ("ctc-cluster", "sequence.tsv"),
        ("strong-crnn", "strong.tsv"),
        ("weak-attention", "weak.tsv"),
    ],
)
def test_a_training_step_stays_on_its_device(corpus, tmp_path, monkeypatch, recipe, labels):
    # The one needs values, and the other knows nothing of this device.
    monkeypatch.setattr(functional, "ctc_loss", lambda scores, *_, **__: scores.sum())
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
    job = planned(corpus, tmp_path, recipe, labels)
    fit, training, _ = prepared_fit(job, 0, job.recipe.stages[0], CPU)
    network, objective = fit.network.to(ELSEWHERE), fit.objective.to(ELSEWHERE)
    objective.prepare(network, training)
    features, targets = next(objective.training_batches(np.random.default_rng(0)))
    moved = Batch(features.float().to(ELSEWHERE), {name: t.to(ELSEWHERE) for name, t in targets.items()})
    with symbolic.patch(meta_nonzero_assume_all_nonzero=True):
        objective.loss(network, moved).backward()
    assert {weights.grad.device for weights in network.parameters()} == {ELSEWHERE}


@pytest.mark.parametrize("kind", ["log-mel", "cqt"])
def test_features_stay_on_their_device(kind):
    front_end = build_front_end(FRONT_ENDS[kind].settings()).to(ELSEWHERE)
    assert front_end(torch.zeros(16_000, device=ELSEWHERE)).device == ELSEWHERE
