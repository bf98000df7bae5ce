"""A new front end, network, aligner or decoder needs its own code and one row in a table."""

import subprocess
import sys
from typing import Literal

import numpy as np
import pytest
import torch
from conftest import TINY, detected, train
from torch.nn import functional

from sedcore.alignment.aligners import ALIGNERS
from sedcore.base.errors import InputError
from sedcore.datasets.corpus import read_corpus
from sedcore.features.front_ends import FrontEnd
from sedcore.features.kinds import Kind
from sedcore.features.settings import FRONT_ENDS, FeatureSettings
from sedcore.labels.read import read_labels
from sedcore.metrics.evaluate import evaluate
from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.settings import DECODERS, DecoderSettings
from sedcore.models.decoding.spans import Decoded, Span, runs
from sedcore.models.model import Model
from sedcore.models.networks.base import FrameOutput, Network, against_floor
from sedcore.models.networks.settings import NETWORKS, NetworkSettings, OutputLayout
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.load import load_recipe

TOY_RECIPE = """
labels: timed
features: {kind: linear, bins_in_band: 8, bands: 32}
network: {kind: perceptron}
training: {epochs: 1, epoch_steps: 150, batch_size: 8, learning_rate: 0.01}
stages:
  - {kind: fit, name: detector, objective: {kind: sigmoid-frames, crop_frames: 32}}
decoder: {kind: winner, least: 0.4}
"""


class LinearSettings(FeatureSettings):
    kind: Literal["linear"]
    bins_in_band: int = 4


class Linear(FrontEnd):
    def power(self, samples):
        size = 2 * self.settings.bands * self.settings.bins_in_band
        frames = functional.pad(samples, (size // 2, size // 2)).unfold(-1, size, self.settings.hop)
        bins = torch.fft.rfft(frames * torch.hann_window(size))[..., 1:].abs().square()
        return bins.unflatten(-1, (self.settings.bands, -1)).sum(-1)


class PerceptronSettings(NetworkSettings):
    kind: Literal["perceptron"]
    stride: Literal[1] = 1


class Perceptron(Network):
    def __init__(self, settings, bands, outputs):
        super().__init__(settings)
        self.hidden, self.output = torch.nn.Linear(bands, 64), torch.nn.Linear(64, outputs)

    def forward(self, features):
        hidden = self.hidden(against_floor(features, self.normalisation)[:, 0]).relu()
        return FrameOutput(self.output(hidden), hidden)


class WinnerSettings(DecoderSettings):
    layouts = {OutputLayout.SIGMOID}
    kind: Literal["winner"]
    least: float = 0.5


class Winner(Decoder):
    def frame_scores(self, logits):
        return logits.sigmoid()

    def decode(self, output):
        best, labels = self.frame_scores(output.logits).max(-1)
        clips = torch.where(best > self.settings.least, labels, -1).numpy()
        return [Decoded([Span(*run, 1.0) for run in runs(clip) if run[2] >= 0]) for clip in clips]


def test_a_toy_front_end_network_and_decoder_train_and_detect(corpus, tmp_path, monkeypatch):
    monkeypatch.setitem(FRONT_ENDS, "linear", Kind(LinearSettings, Linear))
    monkeypatch.setitem(NETWORKS, "perceptron", Kind(PerceptronSettings, Perceptron))
    monkeypatch.setitem(DECODERS, "winner", Kind(WinnerSettings, Winner))
    (tmp_path / "toy.yaml").write_text(TOY_RECIPE)
    data = read_corpus(corpus / "train/audio", [corpus / "train/strong.tsv"])
    job = plan_training(data, tmp_path / "work", recipe=str(tmp_path / "toy.yaml"))
    train(TrainingJob.load(job.save()), tmp_path / "model")
    assert job.is_published_at(tmp_path / "model")

    model = Model.load(tmp_path / "model")
    assert (model.front_end.settings.bins_in_band, model.decoder.settings.least) == (8, 0.4)
    found = detected(model, corpus / "test/audio")
    assert evaluate(read_labels(corpus / "test/strong.tsv"), found)["segment"]["micro"]["f"] > 0.4
    strict = Model.load(tmp_path / "model", changes=["decoder.least=1"])
    assert not any(labels.events for labels in detected(strict, corpus / "test/audio").values())
    with pytest.raises(InputError, match="the winner decoder cannot align"):
        next(model.evidence(model.stored(job.clips, job.work)))


def test_a_toy_aligner_enters_the_contest(corpus, tmp_path, monkeypatch):
    def in_a_row(starts):
        return {
            index: clip.events(10 * np.arange(len(clip.labels))[:, None] + [0, 8])
            for index, clip in enumerate(starts.clips)
        }

    monkeypatch.setitem(ALIGNERS, "in-a-row", in_a_row)
    changes = [*TINY, "stages.alignment.starts=[in-a-row]", "stages.alignment.rounds=1", "must_learn=false"]
    for section in ("training", "stages.aligner.training", "stages.alignment.training"):
        changes += [f"{section}.epochs=1", f"{section}.epoch_steps=1"]
    data = read_corpus(corpus / "test/audio", [corpus / "test/sequence.tsv"])
    card = train(plan_training(data, tmp_path / "work", changes=changes), tmp_path / "model")
    assert "in-a-row" in {choice.setting: choice.reason for choice in card.choices}["alignment.start"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("features.kind=mfcc", "features: kind must be one of log-mel, cqt"),
        ("network.kind=[crnn]", "network: kind must be one of crnn, frame-net"),
        ("decoder={kind: threshold}", "frames needs the search decoder"),
        ("decoder.distance=pearson", "decoder.distance: no such setting"),
        ("stages.alignment.starts=[guess]", "must be one of timed, peaks-hmm"),
        ("stages.detector.objective={kind: ctc}", "ctc cannot train a frame-net"),
        ("network.windows.step=200", "longest_whole must be at least a window"),
    ],
)
def test_parts_that_are_unknown_or_do_not_fit_together_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        load_recipe("auto", [change])


def test_reading_a_recipe_imports_none_of_its_implementations():
    code = (
        "import sys, sedcore.models.card; from sedcore.training.recipes.load import load_recipe;"
        "load_recipe('auto'); print(sys.modules.keys() & {'torch', 'numba', 'sklearn', 'librosa'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
