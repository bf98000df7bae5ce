"""A trained model, and the one path from audio to events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sedcore.audio.survey import Clip
from sedcore.base.devices import pick_device
from sedcore.base.errors import InputError, refuse
from sedcore.base.files import claim_folder, file_digest, json_bytes, write_bytes
from sedcore.base.outputs import Guard
from sedcore.features.extract import Extractor
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.models.card import CARD_FILE, ModelCard, read_card
from sedcore.models.decoding.alignment import align_clip
from sedcore.models.decoding.events import Evidence, FrameScores, decode_events
from sedcore.models.decoding.spans import Decoded
from sedcore.models.networks.base import FrameOutput, Network
from sedcore.models.networks.build import build_network
from sedcore.models.networks.frame_net import FrameNet, Heads
from sedcore.models.networks.inference import frame_outputs
from sedcore.training.recipes.load import apply_changes
from sedcore.training.recipes.schema import Recipe
from seqsed.storage.registry import model_folder

BATCH_CLIPS, BATCH_ROWS = 16, 80_000


class Features(NamedTuple):
    decibels: Tensor
    seconds: float


class Model(nn.Module):
    def __init__(self, card: ModelCard, extractor: Extractor, network: Network) -> None:
        super().__init__()
        self.card, self.extractor, self.network = card, extractor, network
        self.clock = card.recipe.features.clock.strided(network.stride)
        self._is_precise = False
        self.eval()

    @classmethod
    def load(cls, folder: Path, *, device: str = "auto", changes: Sequence[str] = ()) -> Model:
        """A model or a registry's champion. `changes` may touch the decoder only."""
        folder = model_folder(folder)
        card = read_card(folder)
        if changes:
            refuse(
                [
                    f"--set {c}: only decoder settings can change"
                    for c in changes
                    if not c.startswith("decoder.")
                ]
            )
            recipe = Recipe.parse(apply_changes(card.recipe.model_dump(), changes), "--set")
            card = card.model_copy(update={"recipe": recipe})
        try:
            weights = safetensors.torch.load_file(folder / card.weights)
            prefix = "extractor."
            filters = {
                name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)
            }
            network = build_network(card.recipe, card.recipe.fits[-1], len(card.classes))
            model = cls(card, Extractor(card.recipe.features, filters), network)
            model.load_state_dict(weights)
        except OSError, RuntimeError, safetensors.SafetensorError:
            raise InputError(f"{folder / card.weights}: is missing, damaged or not this card's") from None
        return model.to(pick_device(device))

    def save(self, folder: Path) -> ModelCard:
        """The card names its weights and is written last, so a crash leaves the earlier model whole."""
        unnamed = claim_folder(folder) / ".weights"
        save_weights(unnamed, weights_of(self))
        weights = unnamed.replace(folder / f"weights-{file_digest(unnamed)[:12]}.safetensors")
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

    def features(self, samples: np.ndarray) -> Tensor:
        """Decibels, shape (frames, bands), of mono samples at the model's rate, rounded as in the store."""
        return torch.from_numpy(self.extractor.rows(samples))

    def frame_outputs(self, features: Sequence[Tensor]) -> FrameOutput:
        """The network's outputs for clips of one length, on the CPU."""
        return frame_outputs(self.network, torch.stack(list(features)), precise=self._is_precise)

    def batched_outputs(self, clips: Iterable[Features]) -> Iterator[tuple[FrameOutput, list[float]]]:
        # Padding would make a result depend on the other clips, so only equal lengths share a batch.
        for rows, equal in groupby(clips, key=lambda clip: len(clip.decibels)):
            for batch in batched(equal, min(BATCH_CLIPS, max(1, BATCH_ROWS // rows))):
                yield self.frame_outputs([clip.decibels for clip in batch]), [clip.seconds for clip in batch]

    def detect(
        self, clips: Iterable[Features], *, with_scores: bool = False
    ) -> Iterator[tuple[ClipLabels, Tensor | None]]:
        """Each clip's events and, if asked, its frame scores."""
        for output, seconds in self.batched_outputs(clips):
            scores = list(self.frame_scores(output)) if with_scores else [None] * len(seconds)
            yield from zip(map(self.labels, self.decode(output), seconds, strict=True), scores, strict=True)

    def align(self, clips: Iterable[Features], given: Iterable[ClipLabels]) -> Iterator[ClipLabels]:
        """Each clip's given labels with times, and a confidence that they are right."""
        for (evidence, seconds), labels in zip(self.evidence(clips), given, strict=False):
            alignment = align_clip(evidence, labels, self.card.classes)
            yield replace(self.labels(alignment.decoded, seconds), confidence=alignment.confidence)

    def evidence(self, clips: Iterable[Features]) -> Iterator[tuple[Evidence, float]]:
        """What the search decoder reads of each clip, with the clip's length."""
        for output, seconds in self.batched_outputs(clips):
            yield from zip(map(self._evidence, output.logits), seconds, strict=True)

    def stored(self, clips: Sequence[Clip], work: Path) -> Iterator[Features]:
        settings = self.card.recipe.features
        store = settings.store(work)
        return (Features(torch.tensor(settings.rows_of(clip, store)), clip.seconds) for clip in clips)

    def decode(self, output: FrameOutput) -> list[Decoded]:
        decoder = self.card.recipe.decoder
        # SciPy and scikit-learn are slow to import, which the default decoder need not wait for.
        match decoder.kind:
            case "search":
                return [decode_events(self._evidence(logits)) for logits in output.logits]
            case "cluster":
                from sedcore.models.decoding.clustering import decode_by_clustering

                return decode_by_clustering(output, decoder)
            case "threshold":
                from sedcore.models.decoding.threshold import decode_by_threshold

                clips = self.frame_scores(output).numpy()
                return [decode_by_threshold(scores, decoder, self.clock.frame_seconds) for scores in clips]

    def frame_scores(self, output: FrameOutput) -> Tensor:
        """Each class's probability in each frame, shape (clips, frames, classes)."""
        match self.card.recipe.decoder.kind:
            case "search":
                return Heads.of(output.logits).class_probabilities()
            case "cluster":
                return output.logits.softmax(-1)[..., 1:]
            case "threshold":
                return output.logits[..., : len(self.card.classes)].sigmoid()

    def _evidence(self, logits: Tensor) -> Evidence:
        decoder = self.card.recipe.decoder
        if not (isinstance(self.network, FrameNet) and decoder.kind == "search"):
            raise InputError(f"a {self.card.recipe.name} model cannot align; train one with --recipe auto")
        return Evidence(
            FrameScores.of(logits, self.network), self.network.durations.numpy(force=True), decoder
        )

    def labels(self, decoded: Decoded, seconds: float) -> ClipLabels:
        classes = self.card.classes
        events = []
        for span in sorted(decoded.spans, key=lambda span: span.start):
            onset, offset = self.clock.span(span.start, span.end, seconds)
            events.append(Event(round(onset, 6), round(offset, 6), classes[span.label], span.confidence))
        spikes = tuple(classes[spike.label] for spike in decoded.spikes)
        return ClipLabels(LabelKind.TIMED, tuple(events), spikes)


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}


def save_weights(path: Path, weights: Mapping[str, Tensor]) -> None:
    write_bytes(path, safetensors.torch.save(dict(weights)))
