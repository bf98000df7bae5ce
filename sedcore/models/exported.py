"""An exported model on ONNX Runtime. It needs no torch, and gives events through the same decoder."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from sedcore.base.errors import InputError, library_errors
from sedcore.base.extras import import_onnxruntime
from sedcore.base.settings import parse_stored
from sedcore.features.silence import silence_filled
from sedcore.features.spectra import power_spectra
from sedcore.models.card import FORMAT_VERSION, ModelCard, with_changes
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.settings import SearchSettings
from sedcore.models.event_model import DecodedClip, EventModel, Features
from sedcore.models.networks.windows import window_batches

# Small batches keep memory low, and cost a CPU no time.
BATCH_WINDOWS = 2


def _session(graph: bytes, *, is_run: bool = True) -> Any:
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.log_severity_level, options.enable_cpu_mem_arena = 3, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not is_run:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class ExportedModel(EventModel):
    def __init__(self, path: Path, changes: Sequence[str] = ()) -> None:
        with library_errors(path, "an exported model"):
            about = _session(path.read_bytes(), is_run=False).get_modelmeta().custom_metadata_map
            if "filters" not in about:
                raise InputError(f"{path}: holds no model card; export the model again with this seqsed")
            super().__init__(
                with_changes(
                    parse_stored(ModelCard, json.loads(about["card"]), path, FORMAT_VERSION), changes
                )
            )
            self._durations = np.array(json.loads(about["durations"]), np.float32)
            self._filters = {
                name: np.array(own, np.float32) for name, own in json.loads(about["filters"]).items()
            }
            self._network = _session(base64.b64decode(about["network"]))

    def features(self, samples: np.ndarray) -> Features:
        settings = self.card.recipe.features
        # ONNX Runtime's Fourier transform would take longer than the network.
        spectra = power_spectra(samples, self._filters["window"], settings.hop)
        powers = ((block @ self._filters["mel"]).clip(min=settings.min_power) for block in spectra)
        rows = np.concatenate([(10 * np.log10(power)).astype(np.float16) for power in powers])
        rows = silence_filled(rows, samples, settings.hop, settings.window_samples, settings)
        return Features(rows, len(samples) / settings.sample_rate)

    def decoded(self, clips: Iterable[Features], with_scores: bool) -> Iterator[DecodedClip]:
        settings = cast(SearchSettings, self.card.recipe.decoder)
        for clip in clips:
            scores = FrameScores.of(self._packed_scores(clip.decibels))
            decoded = decode_events(Evidence(scores, self._durations, settings))
            yield decoded, clip.seconds, scores.probabilities if with_scores else None

    def _packed_scores(self, decibels: np.ndarray) -> np.ndarray:
        network = self.network_settings
        if len(decibels) <= network.longest_whole * network.stride:
            return self._run(decibels[None])[0]
        batches = window_batches(len(decibels), network.stride, network.windows, BATCH_WINDOWS)
        return np.concatenate(
            [
                window[core]
                for rows, cores in batches
                for window, core in zip(self._run(decibels[rows]), cores, strict=True)
            ]
        )

    def _run(self, batch: np.ndarray) -> np.ndarray:
        return self._network.run(["packed"], {"rows_of_decibels": batch.astype(np.float32)})[0]
