"""First alignments that need no network. Each suits another kind of audio."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from sedcore.alignment.aligners import ALIGNERS
from sedcore.alignment.boundaries import snapped
from sedcore.alignment.bouts import bouts
from sedcore.alignment.clips import QUIET_QUANTILE, Events, OrderedClip
from sedcore.alignment.gaussian import viterbi_training
from sedcore.alignment.matching import matched_alignments
from sedcore.alignment.onsets import struck_sounds
from sedcore.alignment.peaks import peak_sounds
from sedcore.features.kinds import imported

EASY_SHARE = 2 / 3
MOST_TOGETHER = 3
# From a good start, more rounds only let states take from their neighbours.
ROUNDS_FROM_PEAKS, ROUNDS_FROM_EVEN = 2, 10
# Smoothing lifts a faint sound out of noise, but blurs the boundary between two that touch.
FAINT_SMOOTHING, SHARP_SMOOTHING = 1.0, 0.3


class Starts:
    """Each method gives the events of the clips that it trusts, by index."""

    def __init__(self, clips: Sequence[OrderedClip], class_count: int) -> None:
        self.clips, self.class_count = clips, class_count

    def align(self, name: str) -> dict[int, Events]:
        """Run one of `ALIGNERS`."""
        return imported(ALIGNERS[name])(self)

    @cached_property
    def _easy_peaks(self) -> dict[int, Events]:
        sounds, margins = peak_sounds(self.clips, self.class_count)
        has_events = np.array([len(clip.labels) > 0 for clip in self.clips])
        least = np.quantile(margins[has_events], 1 - EASY_SHARE)
        is_easy = (margins >= least) | ~has_events
        matched = matched_alignments(self.clips, sounds, self.class_count)
        return {index: events for index, events in matched.items() if is_easy[index]}

    def peaks(self) -> dict[int, Events]:
        """For separate sounds, also faint ones in one band. The clips whose peaks are clearest."""
        return self._easy_peaks

    def peaks_hmm(self) -> dict[int, Events]:
        """For sounds that repeat closely, as a song's syllables do. The easy clips teach the others."""
        return self._refined(self._easy_peaks, ROUNDS_FROM_PEAKS, FAINT_SMOOTHING)

    def even_hmm(self) -> dict[int, Events]:
        """For sounds with no gaps between them, as in speech: a flat start."""
        return self._refined(dict(enumerate(map(_evenly, self.clips))), ROUNDS_FROM_EVEN, SHARP_SMOOTHING)

    def onsets(self) -> dict[int, Events]:
        """For struck sounds, which may come together."""
        return matched_alignments(self.clips, struck_sounds(self.clips), self.class_count, MOST_TOGETHER)

    def bouts(self) -> dict[int, Events]:
        """For clear sounds among others that have no label."""
        return matched_alignments(self.clips, bouts(self.clips), self.class_count)

    def _refined(self, start: dict[int, Events], rounds: int, smoothing: float) -> dict[int, Events]:
        if not any(map(len, start.values())):
            return {}
        alignments = viterbi_training(self.clips, start, self.class_count, rounds, smoothing)
        return {index: snapped(self.clips[index].decibels, events) for index, events in enumerate(alignments)}


def _evenly(clip: OrderedClip) -> Events:
    """The labels share the frames that are not among the quietest."""
    level = clip.decibels.mean(axis=1)
    sounding = np.concatenate([[0], ((level > np.quantile(level, QUIET_QUANTILE)) + 0.01).cumsum()])
    edges = np.searchsorted(sounding, sounding[-1] * np.linspace(0.005, 0.995, len(clip.labels) + 1))
    return clip.events(np.array(list(pairwise(edges))))
