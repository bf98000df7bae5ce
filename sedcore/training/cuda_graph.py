"""A training step as a CUDA graph. A small network's kernels take longer to launch than to run."""

from collections.abc import Callable

import torch
from torch import Tensor

from sedcore.training.losses.base import Batch

# Optimisers and cuDNN set themselves up in their first steps, which a graph must not repeat.
STEPS_BEFORE_CAPTURE = 3


def _tensors(batch: Batch) -> list[Tensor]:
    return [batch.features, *batch.targets.values()]


class GraphedStep:
    """Captures `step` for the first shape of batch that keeps coming. Other shapes take the plain step."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self._step, self._graph = step, torch.cuda.CUDAGraph()
        self._shapes: list[torch.Size] = []
        self._repeats = 0
        self._captured: tuple[Batch, Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        shapes = [tensor.shape for tensor in _tensors(batch)]
        if self._captured is None:
            self._repeats, self._shapes = self._repeats + 1 if shapes == self._shapes else 0, shapes
            if self._repeats == STEPS_BEFORE_CAPTURE:
                self._capture(batch)
        if self._captured is None or shapes != self._shapes:
            return self._step(batch)
        inputs, loss = self._captured
        for own, given in zip(_tensors(inputs), _tensors(batch), strict=True):
            own.copy_(given)
        self._graph.replay()
        return loss.clone()

    def _capture(self, batch: Batch) -> None:
        # The mode lets another thread upload the next batch meanwhile.
        with (
            torch.cuda.device(batch.features.device),
            torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"),
        ):
            self._captured = batch, self._step(batch)
