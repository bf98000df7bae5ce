"""A model as ONNX, from waveform to frame scores."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from sedcore.base.errors import InputError
from sedcore.base.extras import import_extra
from sedcore.base.outputs import Guard
from sedcore.models.model import Model

EXAMPLE_FRAMES = 200


class _WaveformToScores(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveform: Tensor) -> Tensor:
        # Rounded as in the feature store, which is what the network learned from.
        return self.model.frame_scores(self.model.network(self.model.front_end(waveform).half().float()))


def export_onnx(model: Model, path: Path, guard: Guard) -> None:
    """The graph maps `waveform`, shape (clips, samples), to `scores`, shape (clips, frames, classes)."""
    guard.check(path)
    recipe = model.card.recipe
    if not (model.card.network.exports_to_onnx and all(own.exports_to_onnx for own in recipe.front_ends)):
        raise InputError(
            f"only the auto recipe's models on log-mel features alone export; this is {recipe.name}"
        )
    import_extra("onnxscript", "onnx")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WaveformToScores(model).eval(),
            (torch.randn(2, EXAMPLE_FRAMES * model.clock.hop + 1),),
            input_names=["waveform"],
            output_names=["scores"],
            dynamic_shapes=[{0: "clips", 1: "samples"}],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        # Stack traces, with paths of this machine.
        del node.metadata_props[:]
    about = {"classes": model.card.classes, "sample_rate": model.clock.sample_rate}
    for key, value in (about | {"frame_seconds": model.clock.frame_seconds}).items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    guard.write(path, graph.SerializeToString())
