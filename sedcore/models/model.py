"""A trained model in torch."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sedcore.audio.probe import Clip
from sedcore.base.devices import cpu_threads, pick_device
from sedcore.base.errors import InputError
from sedcore.base.files import claim_folder, digest_of, json_bytes, write_bytes
from sedcore.base.outputs import Guard
from sedcore.features.extract import build_front_end
from sedcore.features.front_ends import FrontEnd
from sedcore.features.pretrained import encoder_folder
from sedcore.labels.table import ClipLabels
from sedcore.models.card import CARD_FILE, ModelCard, read_card
from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.events import Evidence
from sedcore.models.decoding.settings import DECODERS, DecoderSettings
from sedcore.models.decoding.spans import Decoded
from sedcore.models.event_model import DecodedClip, EventModel, Features
from sedcore.models.migration import migrated_name
from sedcore.models.networks.base import FrameOutput, build_network
from sedcore.models.networks.inference import frame_outputs

BATCH_CLIPS, BATCH_ROWS = 16, 80_000
# More would only queue for the interpreter.
MOST_THREADS = 8


class Model(EventModel, nn.Module):
    """A front end, a network and a decoder, built from a card and weights whose names start with theirs.

    A front end with no weights designs its filters.
    """

    def __init__(self, card: ModelCard, weights: Mapping[str, Tensor]) -> None:
        nn.Module.__init__(self)
        EventModel.__init__(self, card)
        features, decoder, class_count = card.recipe.features, card.recipe.decoder, len(card.classes)
        self.front_end = build_front_end(features, _part(weights, "front_end.") or None)
        self.network = build_network(card.network, features.bands, card.layout.width(class_count))
        self.network.load_state_dict(_part(weights, "network."))
        self.decoder: Decoder[DecoderSettings] = DECODERS[decoder.kind].build(
            decoder, class_count, self.clock, _part(weights, "decoder.")
        )
        self.probe = None
        if (encoder := card.recipe.encoder) and card.recipe.probe:
            self.probe = build_network(card.recipe.probe, encoder.bands, card.layout.width(class_count))
            self.probe.load_state_dict(_part(weights, "probe."))
        self._is_precise = False
        self.eval()

    @cached_property
    def encoder(self) -> FrontEnd | None:
        """Its weights stay where they came from, and are loaded only to read audio."""
        settings = self.card.recipe.encoder
        return build_front_end(settings).to(self.device) if settings else None

    @classmethod
    def load(cls, folder: Path, *, device: str = "auto", changes: Sequence[str] = ()) -> Model:
        """Open a saved model.

        Args:
            folder: Holds `card.json` and the weights.
            device: `auto`, or a device as torch names it.
            changes: Overrides of the decoder's settings.

        Example:
            >>> model = Model.load(Path("model"), changes=["decoder.event_bonus=4"])
        """
        card = read_card(folder, changes)
        try:
            weights = load_weights(folder / card.weights)
            model = cls(card, {migrated_name(name): tensor for name, tensor in weights.items()})
        except OSError, RuntimeError, AttributeError, safetensors.SafetensorError:
            raise InputError(f"{folder / card.weights}: is missing, damaged or not this card's") from None
        if card.recipe.encoder:
            encoder_folder(card.recipe.encoder)
        return model.to(pick_device(device))

    def tune_decoder(self, settings: DecoderSettings) -> None:
        """Decode with other settings of the same kind, and record them in the card."""
        self.decoder.settings = settings
        recipe = self.card.recipe.model_copy(update={"decoder": settings})
        self.card = self.card.model_copy(update={"recipe": recipe})

    def save(self, folder: Path) -> ModelCard:
        """The card names its weights and is written last, so a crash leaves the earlier model whole."""
        content = weights_bytes(self.state_dict())
        weights = claim_folder(folder) / f"weights-{digest_of(io.BytesIO(content))[:12]}.safetensors"
        write_bytes(weights, content)
        self.card = self.card.model_copy(update={"weights": weights.name})
        # The caller has checked the folder. Recorded as it is written, the card stays ours after a crash.
        Guard(overwrite=True).within(folder).write(folder / CARD_FILE, json_bytes(self.card, indent=2))
        for stale in set(folder.glob("weights-*.safetensors")) - {weights}:
            stale.unlink()
        return self.card

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @contextmanager
    def in_full_precision(self) -> Iterator[None]:
        self._is_precise = True
        try:
            yield
        finally:
            self._is_precise = False

    @contextmanager
    def side_by_side(self) -> Iterator[int]:
        """A batch for each core: torch's own threads share only the convolutions, and wait for each other."""
        # An encoder is large enough to share, and its library is not safe in threads.
        threads = 1 if self.card.recipe.encoder else min(torch.get_num_threads(), MOST_THREADS)
        with cpu_threads(torch.get_num_threads() // threads):
            yield threads

    def features(self, samples: np.ndarray) -> Features:
        embeddings = self.encoder.rows(samples) if self.encoder else None
        return Features(self.front_end.rows(samples), len(samples) / self.clock.sample_rate, embeddings)

    def frame_outputs(self, clips: Sequence[Features]) -> FrameOutput:
        """The network's outputs for clips of one length, on the CPU."""
        output = frame_outputs(
            self.network,
            torch.from_numpy(np.stack([clip.decibels for clip in clips])),
            precise=self._is_precise,
        )
        if self.probe is None or (settings := self.card.recipe.probe) is None:
            return output
        # A part of a file starts on a row of each store, so the two may differ by a frame.
        frames = np.arange(output.logits.shape[1])
        embeddings = [own[frames.clip(max=len(own) - 1)] for _, _, own in clips if own is not None]
        logits = frame_outputs(
            self.probe, torch.from_numpy(np.stack(embeddings)), precise=self._is_precise
        ).logits
        weights = torch.full(logits.shape[-1:], settings.timing_weight)
        weights[: len(self.card.classes)] = settings.class_weight
        return output._replace(logits=output.logits.lerp(logits, weights))

    def batched_outputs(self, clips: Iterable[Features]) -> Iterator[tuple[FrameOutput, list[float]]]:
        # Padding would make a result depend on the other clips, so only equal lengths share a batch.
        for rows, equal in groupby(clips, key=lambda clip: len(clip.decibels)):
            for batch in batched(equal, min(BATCH_CLIPS, max(1, BATCH_ROWS // rows))):
                yield self.frame_outputs(batch), [clip.seconds for clip in batch]

    def decoded(self, clips: Iterable[Features], with_scores: bool) -> Iterator[DecodedClip]:
        for output, seconds in self.batched_outputs(clips):
            scores = list(self.frame_scores(output).numpy()) if with_scores else [None] * len(seconds)
            yield from zip(self.decode(output), seconds, scores, strict=True)

    def align(self, clips: Iterable[Features], given: Iterable[ClipLabels]) -> Iterator[ClipLabels]:
        """Forced alignment: each clip's `given` labels with times, and a confidence that they are right."""
        # It imports numba, which detection in a few clips does without.
        from sedcore.models.decoding.alignment import align_clip

        for (evidence, seconds), labels in zip(self.evidence(clips), given, strict=False):
            alignment = align_clip(evidence, labels, self.card.classes)
            yield replace(self.labels(alignment.decoded, seconds), confidence=alignment.confidence)

    def evidence(self, clips: Iterable[Features]) -> Iterator[tuple[Evidence, float]]:
        """What the search decoder reads of each clip, with the clip's length."""
        for output, seconds in self.batched_outputs(clips):
            yield from zip(map(self.decoder.evidence, output.logits), seconds, strict=True)

    def stored(self, clips: Sequence[Clip], work: Path) -> Iterator[Features]:
        """The clips' features, from the store under `work`."""
        stores = [(settings, settings.store(work)) for settings in self.card.recipe.front_ends]
        for clip in clips:
            decibels, *embeddings = (settings.rows_of(clip, store) for settings, store in stores)
            yield Features(decibels, clip.seconds, *embeddings)

    def decode(self, output: FrameOutput) -> list[Decoded]:
        return self.decoder.decode(output)

    def frame_scores(self, output: FrameOutput) -> Tensor:
        """Each class's probability in each frame, shape (clips, frames, classes)."""
        return self.decoder.frame_scores(output.logits)


def _part(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def weights_bytes(weights: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in weights.items()})


def load_weights(path: Path) -> dict[str, Tensor]:
    return safetensors.torch.load(path.read_bytes())
