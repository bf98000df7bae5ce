"""A model as ONNX: a graph from waveform to frame scores, and all that `ExportedModel` needs for events."""

import base64
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sedcore.base.errors import InputError
from sedcore.base.extras import import_extra
from sedcore.base.outputs import Guard
from sedcore.models.decoding.semi_markov import packed_scores
from sedcore.models.model import Model
from sedcore.models.quantisation import quantised

EXAMPLE_FRAMES = 200
LARGEST_WEIGHT = 2**26


class _Step(nn.Module):
    def __init__(self, model: Model, step: Callable[[Tensor], tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model, self.step = model, step

    def forward(self, values: Tensor) -> tuple[Tensor, ...]:
        return self.step(values)


def export_onnx(model: Model, path: Path, guard: Guard, int8_audio: Sequence[Path] = ()) -> None:
    """The graph maps `waveform`, shape (clips, samples), to `scores`, shape (clips, frames, classes).

    Its metadata holds the card, the filters and the network alone, since detection fills silence and cuts
    windows before the network.
    With `int8_audio`, the network computes in integers, over the ranges that it reaches in those recordings.
    """
    guard.check(path)
    recipe = model.card.recipe
    if not (model.card.network.exports_to_onnx and all(own.exports_to_onnx for own in recipe.front_ends)):
        raise InputError(
            f"only the auto recipe's models on log-mel features alone export; this is {recipe.name}"
        )
    import_extra("onnxscript", "onnx")
    compose = import_extra("onnx.compose", "onnx")

    def features(waveform: Tensor) -> tuple[Tensor, ...]:
        # Rounded as in the feature store, which is what the network learned from.
        return (model.front_end(waveform).half().float(),)

    def scores(decibels: Tensor) -> tuple[Tensor, ...]:
        output = model.network(decibels)
        return model.frame_scores(output), packed_scores(
            output.logits, model.decoder.get_buffer("log_priors")
        )

    waveform = torch.randn(2, EXAMPLE_FRAMES * model.clock.hop + 1)
    front_end = _graph(_Step(model, features), waveform, "samples", ["waveform", "decibels"])
    network = _graph(
        _Step(model, scores), features(waveform)[0], "rows", ["rows_of_decibels", "scores", "packed"]
    )
    if int8_audio:
        network = quantised(network, model, int8_audio)
    apart = compose.add_prefix(front_end, "front_end/", rename_inputs=False, rename_outputs=False)
    graph = compose.merge_models(apart, network, [("decibels", "rows_of_decibels")], outputs=["scores"])
    card = model.card.model_dump(mode="json")
    card["data"]["suspected_label_noise"] = []
    about = {
        "classes": model.card.classes,
        "sample_rate": model.clock.sample_rate,
        "frame_seconds": model.clock.frame_seconds,
        "card": card,
        "durations": model.decoder.get_buffer("durations").tolist(),
        "filters": {name: values.tolist() for name, values in model.front_end.named_buffers()},
        "network": base64.b64encode(network.SerializeToString()).decode(),
    }
    for key, value in about.items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    guard.write(path, graph.SerializeToString())


def _graph(step: _Step, example: Tensor, length: str, names: list[str]) -> Any:
    """`names` are those of the input and the outputs, and `length` that of the input's second axis."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            step.eval(),
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=[{0: "clips", 1: length}],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # Weights must be constants, with batch norm folded in, to be quantised.
    import_extra("onnxscript.optimizer", "onnx").optimize(
        program.model, input_size_limit=LARGEST_WEIGHT, output_size_limit=LARGEST_WEIGHT
    )
    graph = program.model_proto
    for node in graph.graph.node:
        # Stack traces, with paths of this machine.
        del node.metadata_props[:]
    return graph
