"""A trained model, and the one path from audio to events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sedcore.audio import Clip
from sedcore.card import CARD_FILE, ModelCard, read_card
from sedcore.decoding.spans import Decoded
from sedcore.devices import mixed_precision, pick_device
from sedcore.errors import InputError, refuse
from sedcore.features.extract import Extractor
from sedcore.files import atomic, claim_folder, file_digest, write_json
from sedcore.labels.table import ClipLabels, Event, LabelKind, LabelTable
from sedcore.networks.base import FrameOutput, Network
from sedcore.networks.build import build_network
from sedcore.recipes.load import apply_changes
from sedcore.recipes.schema import Recipe

BATCH_CLIPS = 16


class Model(nn.Module):
    def __init__(self, card: ModelCard, extractor: Extractor, network: Network) -> None:
        super().__init__()
        self.card, self.extractor, self.network = card, extractor, network
        self.clock = card.recipe.features.clock.strided(network.stride)
        self.eval()

    @classmethod
    def load(cls, folder: Path, *, device: str = "auto", changes: Sequence[str] = ()) -> "Model":
        """`changes`, such as "decoder.distance=euclidean", may touch the decoder only."""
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
        except (OSError, RuntimeError, safetensors.SafetensorError):
            raise InputError(f"{folder / card.weights}: is missing, damaged or not this card's") from None
        return model.to(pick_device(device))

    def save(self, folder: Path) -> ModelCard:
        """The card names its weights and is written last, so a crash leaves the earlier model whole."""
        unnamed = claim_folder(folder) / ".weights"
        save_weights(unnamed, weights_of(self))
        weights = unnamed.replace(folder / f"weights-{file_digest(unnamed)[:12]}.safetensors")
        self.card = self.card.model_copy(update={"weights": weights.name})
        write_json(folder / CARD_FILE, self.card, indent=2)
        for stale in set(folder.glob("weights-*.safetensors")) - {weights}:
            stale.unlink()
        return self.card

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def features(self, samples: np.ndarray) -> Tensor:
        """Decibels, shape (frames, bands), of mono samples at the model's rate, rounded as in the store."""
        return self.extractor(torch.from_numpy(samples).to(self.device)).half()

    @torch.inference_mode()
    def frame_outputs(self, features: Sequence[Tensor]) -> FrameOutput:
        """The network's outputs for clips of one length, on the CPU."""
        batch = torch.stack(list(features)).to(self.device).float()
        with mixed_precision(self.device):
            output = self.network(batch)
        return FrameOutput(output.logits.float().cpu(), output.bottleneck.cpu())

    def detect(self, clips: Iterable[tuple[Tensor, float]]) -> Iterator[ClipLabels]:
        """The events of each clip, given as its features and its length in seconds."""
        # Padding would make a result depend on the other clips, so only equal lengths share a batch.
        for _, equal in groupby(clips, key=lambda clip: len(clip[0])):
            while batch := list(islice(equal, BATCH_CLIPS)):
                decoded = self.decode(self.frame_outputs([features for features, _ in batch]))
                yield from (self.labels(found, clip[1]) for found, clip in zip(decoded, batch, strict=True))

    def detect_clips(self, clips: Sequence[Clip], work: Path) -> LabelTable:
        """As `detect`, for clips whose features are in the store under `work`."""
        store = self.card.recipe.features.store(work)
        found = self.detect((torch.tensor(store[clip.digest]), clip.seconds) for clip in clips)
        return {clip.name: labels for clip, labels in zip(clips, found, strict=True)}

    def decode(self, output: FrameOutput) -> list[Decoded]:
        from sedcore.decoding.clustering import decode_by_clustering

        return decode_by_clustering(output, self.card.recipe.decoder)

    def labels(self, decoded: Decoded, seconds: float) -> ClipLabels:
        classes = self.card.classes
        events = []
        for span in sorted(decoded.spans):
            onset, offset = self.clock.span(span.start, span.end, seconds)
            events.append(Event(round(onset, 6), round(offset, 6), classes[span.label], span.confidence))
        spikes = tuple(classes[spike.label] for spike in decoded.spikes)
        return ClipLabels(LabelKind.TIMED, tuple(events), spikes)


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}


def save_weights(path: Path, weights: Mapping[str, Tensor]) -> None:
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(dict(weights)))
