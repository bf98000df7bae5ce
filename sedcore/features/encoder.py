"""The front end that runs a frozen, pretrained encoder, with the code of `transformers` alone."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional

from sedcore.base.devices import mixed_precision
from sedcore.base.errors import library_errors
from sedcore.base.extras import import_extra
from sedcore.base.files import read_json
from sedcore.features.excerpts import overlapping
from sedcore.features.front_ends import FrontEnd
from sedcore.features.pretrained import FAMILIES, encoder_folder
from sedcore.features.settings import EncoderSettings, FeatureSettings

SHORTEST_SECONDS = 0.2


class Family(nn.Module):
    """A kind of encoder, cut after `depth` layers. Frame `i` is centred on `first + i * step` seconds."""

    first: float
    step: float

    def __init__(self, model: Any, extractor: Any, depth: int) -> None:
        super().__init__()
        self.model, self.extractor, self.rate = self.cut(model, depth), extractor, extractor.sampling_rate

    def cut(self, model: Any, depth: int) -> Any:
        raise NotImplementedError

    def hidden_states(self, samples: np.ndarray) -> Sequence[Tensor]:
        """Each layer's output, shape (frames, width)."""
        raise NotImplementedError

    def inputs(self, samples: np.ndarray, **options: Any) -> Tensor:
        made = self.extractor(samples, sampling_rate=self.rate, return_tensors="pt", **options)
        return made[self.extractor.model_input_names[0]].to(self.model.device)


class Whisper(Family):
    first, step = 0.0, 0.02

    def cut(self, model: Any, depth: int) -> Any:
        del model.encoder.layers[depth:]
        return model.encoder

    def hidden_states(self, samples: np.ndarray) -> Sequence[Tensor]:
        # Its own `forward` pads to 30 s. Cutting the table of positions to fit does the same job sooner.
        frames = functional.gelu(self.model.conv1(self.inputs(samples, padding="longest")))
        frames = functional.gelu(self.model.conv2(frames)).mT
        positions, states = self.model.embed_positions.weight[: frames.shape[1]], []
        frames = frames + positions
        for layer in self.model.layers:
            frames = layer(frames, None)
            states.append(frames[0] - positions)
        return states


class Ast(Family):
    """The Audio Spectrogram Transformer. Its patches are averaged over frequency."""

    def cut(self, model: Any, depth: int) -> Any:
        del model.layers[depth:]
        self.first, self.step = 0.0075 + 0.005 * model.config.patch_size, 0.01 * model.config.time_stride
        return model

    def hidden_states(self, samples: np.ndarray) -> Sequence[Tensor]:
        states = self.model(self.inputs(samples), output_hidden_states=True).hidden_states[1:]
        grid = self.model.embeddings.get_shape(self.model.config)
        return [state[0, 2:].unflatten(0, grid).mean(0) for state in states]


class Waveform(Family):
    """wav2vec 2.0 and its relatives."""

    first = 0.0125

    def cut(self, model: Any, depth: int) -> Any:
        del model.encoder.layers[depth:]
        self.step = model.config.inputs_to_logits_ratio / 16_000
        return model

    def hidden_states(self, samples: np.ndarray) -> Sequence[Tensor]:
        states = self.model(self.inputs(samples), output_hidden_states=True).hidden_states[1:]
        return [state[0] for state in states]


# A worker runs many shards with one encoder.
@lru_cache(1)
def _loaded(folder: Path, revision: str, depth: int) -> Family:
    transformers = import_extra("transformers", "encoder")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    data_only = {"trust_remote_code": False, "local_files_only": True}
    with library_errors(folder, "an encoder"):
        is_wavlm = read_json(folder / "config.json")["model_type"] == "wavlm"
        # Naming the attention keeps a config from asking for a kernel from the hub.
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **data_only,
            attn_implementation="eager" if is_wavlm else "sdpa",
        )
        if missing := [key for key in report["missing_keys"] if key != "masked_spec_embed"]:
            raise ValueError(f"its weights lack {min(missing)}")
        extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **data_only)
    kinds = {kind.__name__: kind for kind in (Whisper, Ast, Waveform)}
    return kinds[FAMILIES[model.config.model_type][0]](model, extractor, depth).eval()


class Encoder(FrontEnd):
    """Gives the hidden states of some layers, each normalised, at the frames of `settings.clock`."""

    settings: EncoderSettings

    def __init__(self, settings: FeatureSettings, filters: Mapping[str, Tensor] | None = None) -> None:
        super().__init__(own := cast(EncoderSettings, settings), filters)
        self.family = _loaded(encoder_folder(own), own.revision, max(own.layers))

    def rows(self, samples: np.ndarray) -> np.ndarray:
        settings, hop = self.settings, self.settings.hop
        margin = hop * int(settings.margin_seconds * settings.sample_rate / hop)
        core = hop * max(1, round(settings.window_seconds * settings.sample_rate - 2 * margin) // hop + 1)
        windows = overlapping([samples], core, margin)
        return np.concatenate([self._window_rows(window)[place.core(hop)] for window, place in windows])

    @torch.inference_mode()
    def _window_rows(self, samples: np.ndarray) -> np.ndarray:
        settings, family = self.settings, self.family
        audio = soxr.resample(samples - samples.mean(), settings.sample_rate, family.rate)
        audio = np.pad(audio, (0, max(0, round(SHORTEST_SECONDS * family.rate) - len(audio))))
        with mixed_precision(family.model.device):
            states = family.hidden_states(audio * (settings.level_rms / max(float(audio.std()), 1e-8)))
        chosen = (states[layer - 1].float() for layer in settings.layers)
        joined = torch.cat([functional.layer_norm(state, state.shape[-1:]) for state in chosen], -1)
        # Each of our frames is a triangular mean of the encoder's, which interpolates if ours are finer.
        times = torch.arange(len(samples) // settings.hop + 1) * settings.clock.frame_seconds
        places = ((times - family.first) / family.step).clamp(0, len(joined) - 1)
        reach = max(1.0, settings.clock.frame_seconds / family.step)
        weights = (1 - (places[:, None] - torch.arange(len(joined))).abs() / reach).clamp(min=0)
        return (functional.normalize(weights, p=1).to(joined.device) @ joined).half().numpy(force=True)
