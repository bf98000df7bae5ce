"""How long a training step takes, beside the loop that one would write first."""

from collections.abc import Callable, Iterator
from itertools import islice
from timeit import timeit

import numpy as np
import torch

from sedcore.training.job import TrainingJob
from sedcore.training.loop import Fit
from sedcore.training.stages import prepared_fit

WARM_UP_STEPS = 10


def first_fit(job: TrainingJob, device: torch.device) -> Fit:
    """The job's first stage, ready for its first step."""
    job.stage_folder(0).mkdir(parents=True, exist_ok=True)
    fit, training, _ = prepared_fit(job, 0, job.recipe.fits[0], device)
    fit.prepare(training)
    return fit


def step_seconds(job: TrainingJob, device: torch.device, steps: int) -> tuple[float, float]:
    """Of our loop, and of fp32 with plain Adam on batches that a DataLoader feeds."""
    fit = first_fit(job, device)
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

    def timed(loop: Callable[[int], float]) -> float:
        loop(min(steps, WARM_UP_STEPS))
        return timeit(lambda: loop(steps), number=1) / steps

    return timed(fit.train_epoch), timed(plain)
