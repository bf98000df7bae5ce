"""A network's graph in 8-bit integers, with ranges taken from real audio."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sedcore.audio.read import stream_audio
from sedcore.base.extras import import_extra, import_onnxruntime
from sedcore.features.excerpts import overlapping
from sedcore.models.event_model import EventModel

SAMPLED_FILES, SAMPLED_WINDOWS = 100, 400


def _windows(model: EventModel, paths: Sequence[Path]) -> Iterator[np.ndarray]:
    """Decibels, shape (1, rows, bands), from the starts of files spread over `paths`."""
    sampled = paths[:: -(-len(paths) // SAMPLED_FILES)]
    length = model.network_settings.windows.length * model.clock.hop
    for path in sampled:
        pieces = overlapping(stream_audio(path, sample_rate=model.clock.sample_rate), length, 0)
        for samples, _ in islice(pieces, SAMPLED_WINDOWS // len(sampled)):
            yield model.features(samples).decibels[None].astype(np.float32)


def quantised(graph: Any, model: EventModel, paths: Sequence[Path]) -> Any:
    """`graph` is `model`'s network. Its first convolution stays as it is: its input is not bounded."""
    import_onnxruntime()
    tools, onnx = import_extra("onnxruntime.quantization", "onnx"), import_extra("onnx", "onnx")
    name, windows = graph.graph.input[0].name, _windows(model, paths)

    class Reader:
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({name: window} for window in windows), None)

    _, *convolutions = (node.name for node in graph.graph.node if node.op_type == "Conv")
    activations = [node.name for node in graph.graph.node if node.op_type == "Relu"][1:]
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)
        try:
            tools.quantize_static(
                graph,
                Path(folder, "int8.onnx"),
                Reader(),
                nodes_to_quantize=[*convolutions, *activations],
                per_channel=True,
                # Without VNNI, x86 adds products in 16 bits, which full-range weights would overflow.
                reduce_range=True,
                activation_type=tools.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(Path(folder, "int8.onnx"))
