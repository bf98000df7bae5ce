"""A training step and detection on a GPU, beside a plain loop."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.timing import Inputs, Row, faster, seconds_of, span
from sedcore.audio.find import find_audio
from sedcore.datasets.corpus import read_corpus
from sedcore.features.extract import store_features
from sedcore.models.model import Model
from sedcore.models.recordings import detect_files
from sedcore.training.job import TrainingJob, plan_training
from sedcore.training.recipes.schema import FitStage
from sedcore.training.stages import prepared_fit

STEPS, WARM_UP_STEPS = 100, 10


def step_seconds(job: TrainingJob, device: torch.device, steps: int) -> tuple[float, float]:
    """Of our loop, and of fp32 with plain Adam on batches that a DataLoader feeds."""
    stage = job.recipe.stages[0]
    assert isinstance(stage, FitStage)
    job.stage_folder(0).mkdir(parents=True, exist_ok=True)
    fit, training, _ = prepared_fit(job, 0, stage, device)
    fit.prepare(training)
    adam = torch.optim.Adam(fit.network.parameters())

    class Batches(torch.utils.data.IterableDataset[object]):
        def __iter__(self) -> Iterator[object]:
            return fit.objective.training_batches(np.random.default_rng())

    # Forked workers share the memory-mapped features, which cannot be pickled.
    loader = iter(
        torch.utils.data.DataLoader(
            Batches(), None, num_workers=2, pin_memory=device.type == "cuda", multiprocessing_context="fork"
        )
    )

    def plain(count: int) -> float:
        for batch in islice(loader, count):
            targets = {name: value.to(device) for name, value in batch.targets.items()}
            loss = fit.objective.loss(
                fit.network, batch._replace(features=batch.features.to(device).float(), targets=targets)
            )
            adam.zero_grad()
            loss.backward()
            adam.step()
        return loss.item()

    fit.train_epoch(min(steps, WARM_UP_STEPS))
    plain(min(steps, WARM_UP_STEPS))
    return seconds_of(lambda: fit.train_epoch(steps)) / steps, seconds_of(lambda: plain(steps)) / steps


def gpu(inputs: Inputs) -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield Row(
            "a training step, and detection, on a GPU", "not run: no GPU", "a plain fp32 loop", "", "≥ 2×"
        )
        return
    split = inputs.mix41 / "train"
    for recipe, labels in [("ctc-cluster-paper", "sequence.tsv"), ("auto", "strong.tsv")]:
        with tempfile.TemporaryDirectory(dir=inputs.out) as work:
            job = plan_training(read_corpus(split / "audio", [split / labels]), Path(work), recipe=recipe)
            store_features(job.clips, job.recipe.features, job.work)
            ours, plain = step_seconds(job, torch.device("cuda"), STEPS)
        work = f"a GPU step of `{recipe}`: {job.recipe.training.batch_size / ours:,.0f} clips a second"
        yield faster(work, ours, plain, "a plain fp32 loop", 2)
    model, paths = Model.load(inputs.model, device="cuda"), find_audio(split / "audio")
    seconds = seconds_of(lambda: list(detect_files(model, paths)))
    yield Row("detection of 3,000 clips on a GPU", span(seconds), "", f"{30_000 / seconds:,.0f}× real time")
