"""The one training loop."""

import copy
import io
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sedcore.base.devices import half_precision, mixed_precision
from sedcore.base.errors import SeqsedError
from sedcore.base.files import write_bytes
from sedcore.models.history import Epoch, Progress
from sedcore.models.networks.base import Network
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch, Objective
from sedcore.training.optimisers import build_optimisers
from sedcore.training.settings import TrainingSettings

CHECKPOINT = "checkpoint.pt"
MIN_EPOCH_STEPS = 50
MAX_GRADIENT_NORM = 2.0
WARM_UP_SHARE = 0.05
DECAY_SHARE = 0.7
REPORT_SECONDS = 1.0


class Fit:
    """Fits `network` in place, and resumes from the last epoch checkpointed in `folder`."""

    def __init__(
        self,
        network: Network,
        objective: Objective[Any],
        settings: TrainingSettings,
        folder: Path,
        device: torch.device,
    ) -> None:
        self.network, self.objective = network.to(device), objective.to(device)
        self.settings, self.folder, self.device = settings, folder, device
        self.optimisers = build_optimisers(network, settings)
        self.scaler = torch.GradScaler(device.type, enabled=half_precision(device) is torch.float16)
        self.progress = Progress()
        # The objective holds the decoder's priors, which must be of the same epoch as the network.
        self._fitted = torch.nn.ModuleDict({"network": network, "objective": objective})
        self.kept: dict[str, torch.Tensor] = {}

    def prepare(self, training: Sequence[Example]) -> None:
        self.objective.prepare(self.network, training)
        self._resume()
        self._started = time.monotonic() - self.progress.seconds

    def run(self, training: Sequence[Example], validation: Sequence[Example]) -> Progress:
        self.prepare(training)
        one_pass = math.ceil(len(training) / self.settings.batch_size)
        steps = self.settings.epoch_steps or max(MIN_EPOCH_STEPS, one_pass)
        while not self.progress.stopped_by:
            training_loss = self.train_epoch(steps)
            validation_loss = self._validate(validation) if validation else None
            if not math.isfinite(training_loss + (validation_loss or 0)):
                raise SeqsedError("the loss is no longer finite; lower training.learning_rate")
            self._end_epoch(training_loss, validation_loss)
        self._fitted.load_state_dict(self.kept)
        self.network.eval()
        return self.progress

    def train_epoch(self, steps: int) -> float:
        epoch = len(self.progress.epochs)
        # Seeding each epoch makes a resumed run the same as an unbroken one.
        rng = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(int(rng.integers(2**62)))
        self.network.train()
        self.objective.train()
        losses, reported = [], 0.0
        for step, batch in enumerate(self._fed(islice(self.objective.training_batches(rng), steps))):
            self._advance((epoch + (step + 0.5) / steps) / self.settings.epochs)
            losses.append(self._step(batch))
            if self.progress.done >= 1:
                break
            if self.progress.seconds - reported > REPORT_SECONDS:
                self.progress.write(self.folder)
                reported = self.progress.seconds
        return float(torch.stack(losses).mean())

    def _advance(self, share_of_steps: float) -> None:
        """Progress follows steps or the time budget, whichever runs out first, and so does the schedule."""
        self.progress.seconds = time.monotonic() - self._started
        share_of_time = self.progress.seconds / (60 * (self.settings.max_minutes or math.inf))
        done = self.progress.done = min(1.0, max(share_of_steps, share_of_time))
        if self.settings.schedule == "decay":
            for group in (group for optimiser in self.optimisers for group in optimiser.param_groups):
                group["lr"] = self.settings.learning_rate * min(
                    done / WARM_UP_SHARE, 1, (1 - done) / DECAY_SHARE
                )

    def _step(self, batch: Batch) -> torch.Tensor:
        with mixed_precision(self.device):
            loss = self.objective.loss(self.network, batch)
        self.network.zero_grad()
        self.scaler.scale(loss).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        # Clipping spreads an fp16 overflow to every gradient, so then no optimiser may step.
        if not self.scaler.is_enabled() or norm.isfinite():
            for optimiser in self.optimisers:
                self.scaler.step(optimiser)
        self.scaler.update()
        return loss.detach()

    @torch.no_grad()
    def _validate(self, examples: Sequence[Example]) -> float:
        self.network.eval()
        self.objective.eval()
        total, count = 0.0, 0
        for batch in self._fed(self.objective.validation_batches(examples)):
            with mixed_precision(self.device):
                total += float(self.objective.loss(self.network, batch)) * len(batch.features)
            count += len(batch.features)
        return total / count

    def _fed(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Batches on the device. For a GPU, a thread readies the next one while this one runs."""
        if self.device.type == "cpu":
            yield from (Batch(batch.features.float(), batch.targets) for batch in batches)
            return

        def upload(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.pin_memory().to(self.device, non_blocking=True)

        uploaded = (
            Batch(upload(features).float(), {name: upload(value) for name, value in targets.items()})
            for features, targets in batches
        )
        yield from read_ahead(uploaded)

    def _end_epoch(self, training_loss: float, validation_loss: float | None) -> None:
        progress, patience = self.progress, self.settings.patience
        is_best = all((validation_loss or 0) < (epoch.validation_loss or 0) for epoch in progress.epochs)
        progress.epochs.append(
            Epoch(training_loss=training_loss, validation_loss=validation_loss, seconds=progress.seconds)
        )
        if is_best or patience is None:
            progress.kept_epoch = len(progress.epochs)
            self.kept = copy.deepcopy(self._fitted.state_dict())
        if progress.done >= 1:
            progress.stopped_by = "time budget"
        elif len(progress.epochs) == self.settings.epochs:
            progress.stopped_by = "last epoch"
        elif patience is not None and len(progress.epochs) - progress.kept_epoch >= patience:
            progress.stopped_by = "early stopping"
        state = {name: part.state_dict() for name, part in self._parts().items()}
        # Through memory, because torch turns a full disk into an error that does not say so.
        content = io.BytesIO()
        torch.save({**state, "kept": self.kept, "progress": progress.model_dump()}, content)
        write_bytes(self.folder / CHECKPOINT, content.getbuffer())
        progress.write(self.folder)

    def _parts(self) -> dict[str, Any]:
        optimisers = {type(optimiser).__name__: optimiser for optimiser in self.optimisers}
        return {"network": self.network, "objective": self.objective, "scaler": self.scaler, **optimisers}

    def _resume(self) -> None:
        if (self.folder / CHECKPOINT).exists():
            state = torch.load(
                io.BytesIO((self.folder / CHECKPOINT).read_bytes()), self.device, weights_only=True
            )
            for name, part in self._parts().items():
                if state[name]:
                    part.load_state_dict(state[name])
            self.kept, self.progress = state["kept"], Progress.model_validate(state["progress"])


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, batches, None)
        while (batch := upcoming.result()) is not None:
            upcoming = thread.submit(next, batches, None)
            yield batch
