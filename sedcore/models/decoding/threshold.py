"""Events where a class's frame score passes a threshold, after a median filter."""

import numpy as np
import scipy.ndimage
from torch import Tensor

from sedcore.models.decoding.base import Decoder
from sedcore.models.decoding.settings import ThresholdSettings
from sedcore.models.decoding.spans import Decoded, Span, runs
from sedcore.models.networks.base import FrameOutput


class ThresholdDecoder(Decoder[ThresholdSettings]):
    def frame_scores(self, logits: Tensor) -> Tensor:
        return logits[..., : self.class_count].sigmoid()

    def decode(self, output: FrameOutput) -> list[Decoded]:
        clips = self.frame_scores(output.logits).numpy()
        return [decode_by_threshold(scores, self.settings, self.clock.frame_seconds) for scores in clips]


def decode_by_threshold(scores: np.ndarray, settings: ThresholdSettings, frame_seconds: float) -> Decoded:
    """`scores` has shape (frames, classes)."""
    width = round(settings.median_seconds / frame_seconds) | 1
    above, spans = scores > settings.threshold, []
    for label in np.flatnonzero(above.any(axis=0)).tolist():
        active = scipy.ndimage.median_filter(above[:, label].astype(int), width, mode="reflect")
        spans += [
            Span(start, end, label, float(scores[start:end, label].mean()))
            for start, end, on in runs(active)
            if on
        ]
    return Decoded(spans)
