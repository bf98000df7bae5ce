"""What one alignment of a corpus tells the next: lengths, pauses, and how common each class is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from sedcore.alignment.clips import Events
from sedcore.models.decoding.durations import LONGEST, fit_durations, fit_gaps
from sedcore.models.decoding.events import FrameScores

# An event counts as squeezed if it has under this share of its class's usual length, taken as a high
# quantile because many may be. Each factor of e further under it costs so many nats.
SQUEEZED_SHARE, USUAL_QUANTILE, SQUEEZE_COST = 0.25, 0.7, 30.0
BORROWED_EVENTS, BORROWED_FRAMES = 3, 20
LENGTH_BLUR = 0.15
MOST_SQUEEZED_SHARE = 0.2
# The log-odds that a frame keeps the label that it had. Only clear evidence then moves a boundary.
INERTIA = 1.5
CERTAINTY = 1e-4


class Priors:
    def __init__(self, alignments: Sequence[Events], class_count: int) -> None:
        self.alignments = alignments
        starts, ends, labels = np.concatenate(alignments).T
        lengths, labels = ends - starts, labels.astype(int)
        borrowed = [np.median(lengths)] * BORROWED_EVENTS
        usual = [
            np.quantile([*lengths[labels == label], *borrowed], USUAL_QUANTILE)
            for label in range(class_count)
        ]
        self.shortest = SQUEEZED_SHARE * np.minimum(usual, 0.75 * LONGEST)
        whole = lengths >= self.shortest[labels]
        squeeze = np.log(self.shortest[:, None] / np.arange(1, LONGEST + 1)).clip(0)
        self.durations = (
            fit_durations(labels[whole], lengths[whole], class_count, blur=LENGTH_BLUR)
            - SQUEEZE_COST * squeeze
        )
        self.gaps = fit_gaps(alignments, class_count)
        frames = np.bincount(labels, lengths, class_count) + BORROWED_FRAMES
        self._log_frame_shares = np.log(frames / frames.sum()).astype(np.float32)
        holders = np.bincount(
            np.concatenate([np.unique(own[:, 2]) for own in alignments]).astype(int), minlength=class_count
        )
        self._log_clip_shares = np.log((holders + 1) / (len(alignments) + 1)).astype(np.float32)

    def is_sound(self, events: Events) -> bool:
        """Whether few of a clip's events were squeezed, as happens to those that the aligner cannot find."""
        squeezed = events[:, 1] - events[:, 0] < self.shortest[events[:, 2].astype(int)]
        return bool(squeezed.sum() <= MOST_SQUEEZED_SHARE * len(events))

    def conditioned(self, scores: FrameScores, earlier: Events | None) -> FrameScores:
        """For a clip whose classes are known, so that being rare costs a class nothing.

        The scores lean towards the clip's `earlier` alignment, if it has one.
        """
        class_logits, active = scores.class_logits - self._log_frame_shares, scores.active
        odds = logit(scores.probabilities.clip(CERTAINTY, 1 - CERTAINTY)) - self._log_clip_shares
        if earlier is not None:
            was = np.zeros(class_logits.shape, np.float32)
            for start, end, label in earlier.round().astype(int):
                was[start:end, label] = 1
            sounded = was.max(axis=1)
            class_logits = class_logits + INERTIA * (was - sounded[:, None])
            active, odds = active + INERTIA * (2 * sounded - 1), odds + INERTIA * (2 * was - 1)
        return replace(scores, class_logits=class_logits, active=active, probabilities=expit(odds))
