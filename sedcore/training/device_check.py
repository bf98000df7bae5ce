"""Whether a device, in one precision, trains and detects as the CPU does in fp32."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sedcore.audio.probe import Clip
from sedcore.base.devices import PRECISION
from sedcore.labels.table import ClipLabels
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import evaluate
from sedcore.models.model import Model
from sedcore.models.recordings import detect_files
from sedcore.training.job import TrainingJob
from sedcore.training.publish import run_job
from sedcore.training.step_timing import first_fit, step_seconds

COMPARED_STEPS, TIMED_STEPS = 20, 30
# Each device draws its own dropout, so even a sound one only comes near the CPU's loss.
LOSS_TOLERANCE, SCORE_TOLERANCE, F_TOLERANCE = 0.1, 0.1, 0.05


class Comparison(NamedTuple):
    """Each pair is the device's figure, and then its reference's.

    `loss` is over the same first steps. `segment_f` is of one model that the device trained, and `score_gap`
    the largest difference in that model's frame scores. The reference for `step_seconds` is a plain loop.
    """

    loss: tuple[float, float]
    segment_f: tuple[float, float]
    score_gap: float
    step_seconds: tuple[float, float]

    @property
    def faults(self) -> list[str]:
        agrees = {
            "loss": np.isclose(*self.loss, rtol=LOSS_TOLERANCE, atol=0),
            "frame scores": self.score_gap <= SCORE_TOLERANCE,
            "events": np.isclose(*self.segment_f, rtol=0, atol=F_TOLERANCE),
        }
        return [f"the CPU gives other {name}" for name, is_close in agrees.items() if not is_close]


def cpu_loss(job: TrainingJob) -> float:
    with PRECISION.set(torch.float32):
        return first_fit(job, torch.device("cpu")).train_epoch(COMPARED_STEPS)


def compare_with_cpu(
    job: TrainingJob,
    test: Mapping[Clip, ClipLabels],
    out: Path,
    device: torch.device,
    precision: torch.dtype,
    reference_loss: float,
) -> Comparison:
    """Train `job`, of which only the features may be stored yet, into `out`, and detect in `test`."""
    with PRECISION.set(precision):
        loss = first_fit(job, device).train_epoch(COMPARED_STEPS)
        seconds = step_seconds(job, device, TIMED_STEPS)
        run_job(job, out, device=str(device))
        own_f, own_scores = _detected(Model.load(out, device=str(device)), test)
    with PRECISION.set(torch.float32):
        cpu_f, cpu_scores = _detected(Model.load(out, device="cpu"), test)
    gap = float(np.abs(own_scores - cpu_scores).max())
    return Comparison((loss, reference_loss), (own_f, cpu_f), gap, seconds)


def _detected(model: Model, test: Mapping[Clip, ClipLabels]) -> tuple[float, np.ndarray]:
    """Segment F, and all the frame scores."""
    scores, found = list[np.ndarray](), dict[str, ClipLabels]()
    paths = {clip.name: clip.path for clip in test}
    for name, result in detect_files(model, paths, lambda _name, own, _seconds: scores.append(own)):
        if isinstance(result, Exception):
            raise result
        found[name] = result.found
    reference = {clip.name: labels for clip, labels in test.items()}
    return evaluate(reference, found, ScoringSettings())["segment"]["micro"]["f"], np.concatenate(scores)
