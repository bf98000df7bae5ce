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
from sedcore.features.extract import build_front_end
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.models.card import CARD_FILE, ModelCard, RecordedRecipe, read_card
from sedcore.models.decoding.alignment import align_clip
from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.events import Evidence
from sedcore.models.decoding.settings import DECODERS, DecoderSettings
from sedcore.models.decoding.spans import Decoded
from sedcore.models.migration import migrated_name
from sedcore.models.networks.base import FrameOutput, build_network
from sedcore.models.networks.inference import frame_outputs
from sedcore.models.overrides import apply_changes

BATCH_CLIPS, BATCH_ROWS = 16, 80_000


class Features(NamedTuple):
    """One clip: `decibels` of shape (frames, bands), and the length of its audio."""

    decibels: Tensor
    seconds: float


class Model(nn.Module):
    """A front end, a network and a decoder, built from a card and weights whose names start with theirs.

    A front end with no weights designs its filters. `clock` is the time base of the output frames.
    """

    def __init__(self, card: ModelCard, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        features, decoder, class_count = card.recipe.features, card.recipe.decoder, len(card.classes)
        self.card, self.clock = card, features.clock.strided(card.network.stride)
        self.front_end = build_front_end(features, _part(weights, "front_end.") or None)
        self.network = build_network(card.network, features.bands, card.layout.width(class_count))
        self.network.load_state_dict(_part(weights, "network."))
        self.decoder: Decoder[DecoderSettings] = DECODERS[decoder.kind].build(
            decoder, class_count, self.clock, _part(weights, "decoder.")
        )
        self._is_precise = False
        self.eval()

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
        card = read_card(folder)
        refuse(
            [f"--set {c}: only decoder settings can change" for c in changes if not c.startswith("decoder.")]
        )
        recipe = RecordedRecipe.parse(apply_changes(card.recipe.model_dump(), changes), "--set")
        card = ModelCard.parse(dict(card, recipe=recipe), "--set")
        try:
            weights = safetensors.torch.load_file(folder / card.weights)
            model = cls(card, {migrated_name(name): tensor for name, tensor in weights.items()})
        except OSError, RuntimeError, AttributeError, safetensors.SafetensorError:
            raise InputError(f"{folder / card.weights}: is missing, damaged or not this card's") from None
        return model.to(pick_device(device))

    def tune_decoder(self, settings: DecoderSettings) -> None:
        """Decode with other settings of the same kind, and record them in the card."""
        self.decoder.settings = settings
        recipe = self.card.recipe.model_copy(update={"decoder": settings})
        self.card = self.card.model_copy(update={"recipe": recipe})

    def save(self, folder: Path) -> ModelCard:
        """The card names its weights and is written last, so a crash leaves the earlier model whole."""
        unnamed = claim_folder(folder) / ".weights"
        save_weights(unnamed, self.state_dict())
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
        return torch.from_numpy(self.front_end.rows(samples))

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
        """Each clip's events in seconds and, if asked, its frame scores, shape (frames, classes).

        Example:
            >>> clip = Features(model.features(samples), len(samples) / model.clock.sample_rate)
            >>> ((found, _),) = model.detect([clip])
        """
        for output, seconds in self.batched_outputs(clips):
            scores = list(self.frame_scores(output)) if with_scores else [None] * len(seconds)
            yield from zip(map(self.labels, self.decode(output), seconds, strict=True), scores, strict=True)

    def align(self, clips: Iterable[Features], given: Iterable[ClipLabels]) -> Iterator[ClipLabels]:
        """Forced alignment: each clip's `given` labels with times, and a confidence that they are right."""
        for (evidence, seconds), labels in zip(self.evidence(clips), given, strict=False):
            alignment = align_clip(evidence, labels, self.card.classes)
            yield replace(self.labels(alignment.decoded, seconds), confidence=alignment.confidence)

    def evidence(self, clips: Iterable[Features]) -> Iterator[tuple[Evidence, float]]:
        """What the search decoder reads of each clip, with the clip's length."""
        for output, seconds in self.batched_outputs(clips):
            yield from zip(map(self.decoder.evidence, output.logits), seconds, strict=True)

    def stored(self, clips: Sequence[Clip], work: Path) -> Iterator[Features]:
        """The clips' features, from the store under `work`."""
        settings = self.card.recipe.features
        store = settings.store(work)
        return (Features(torch.tensor(settings.rows_of(clip, store)), clip.seconds) for clip in clips)

    def decode(self, output: FrameOutput) -> list[Decoded]:
        return self.decoder.decode(output)

    def frame_scores(self, output: FrameOutput) -> Tensor:
        """Each class's probability in each frame, shape (clips, frames, classes)."""
        return self.decoder.frame_scores(output.logits)

    def labels(self, decoded: Decoded, seconds: float) -> ClipLabels:
        """From frames and class numbers to seconds and names, for a clip that lasts `seconds`."""
        classes = self.card.classes
        events = []
        for span in sorted(decoded.spans, key=lambda span: span.start):
            onset, offset = self.clock.span(span.start, span.end, seconds)
            events.append(Event(round(onset, 6), round(offset, 6), classes[span.label], span.confidence))
        spikes = tuple(classes[spike.label] for spike in decoded.spikes)
        return ClipLabels(LabelKind.TIMED, tuple(events), spikes)


def _part(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def save_weights(path: Path, weights: Mapping[str, Tensor]) -> None:
    write_bytes(path, safetensors.torch.save({name: t.cpu().contiguous() for name, t in weights.items()}))
