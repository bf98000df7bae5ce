"""A training step and detection on a GPU, beside a plain loop."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.speed.timing import Inputs, Row, faster, seconds_of, span
from sedcore.audio.find import find_audio
from sedcore.datasets.corpus import read_corpus
from sedcore.features.extract import store_features
from sedcore.models.model import Model
from sedcore.models.recordings import detect_files
from sedcore.training.job import plan_training
from sedcore.training.step_timing import step_seconds

STEPS = 100


def gpu(inputs: Inputs) -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row(
            "a training step, and detection, on a GPU", "not run: no GPU", "a plain fp32 loop", "", "≥ 3×"
        )
        return
    split = inputs.mix41 / "train"
    for recipe, labels in [("ctc-cluster-paper", "sequence.tsv"), ("auto", "strong.tsv")]:
        with tempfile.TemporaryDirectory(dir=inputs.out) as work:
            job = plan_training(read_corpus(split / "audio", [split / labels]), Path(work), recipe=recipe)
            store_features(job.clips, job.recipe.features, job.work)
            ours, plain = step_seconds(job, torch.device("cuda"), STEPS)
        work = f"a GPU step of `{recipe}`: {job.recipe.training.batch_size / ours:,.0f} clips a second"
        yield faster(work, ours, plain, "a plain fp32 loop", 3)
    model, paths = Model.load(inputs.model, device="cuda"), find_audio(split / "audio")
    seconds = seconds_of(lambda: list(detect_files(model, paths)))
    yield Row("detection of 3,000 clips on a GPU", span(seconds), "", f"{30_000 / seconds:,.0f}× real time")
