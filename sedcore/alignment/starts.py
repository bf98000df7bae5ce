"""First alignments that need no network. Each suits another kind of audio."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from sedcore.alignment.aligners import ALIGNERS
from sedcore.alignment.boundaries import snapped
from sedcore.alignment.clips import QUIET_QUANTILE, Events, OrderedClip
from sedcore.alignment.gaussian import viterbi_training
from sedcore.alignment.onsets import onset_alignment
from sedcore.alignment.peaks import peak_alignments
from sedcore.features.kinds import imported

EASY_SHARE = 2 / 3
# More rounds fit the audio better and the boundaries worse, as states take from their neighbours.
ROUNDS_FROM_PEAKS, ROUNDS_FROM_EVEN = 2, 5


class Starts:
    """Each method gives the events of the clips that it trusts, by index."""

    def __init__(self, clips: Sequence[OrderedClip], class_count: int) -> None:
        self.clips, self.class_count = clips, class_count

    def align(self, name: str) -> dict[int, Events]:
        """Run one of `ALIGNERS`."""
        return imported(ALIGNERS[name])(self)

    @cached_property
    def _easy_peaks(self) -> dict[int, Events]:
        alignments, margins = peak_alignments(self.clips, self.class_count)
        has_events = np.array([len(events) > 0 for events in alignments])
        least = np.quantile(margins[has_events], 1 - EASY_SHARE)
        return {
            index: alignments[index] for index in np.flatnonzero((margins >= least) | ~has_events).tolist()
        }

    def peaks(self) -> dict[int, Events]:
        """For separate sounds, also faint ones in one band. The clips whose peaks are clearest."""
        return self._easy_peaks

    def peaks_hmm(self) -> dict[int, Events]:
        """For sounds that repeat closely, as a song's syllables do. The easy clips teach the others."""
        return self._refined(self._easy_peaks, ROUNDS_FROM_PEAKS)

    def even_hmm(self) -> dict[int, Events]:
        """For sounds with no gaps between them, as in speech: a flat start."""
        return self._refined(dict(enumerate(map(_evenly, self.clips))), ROUNDS_FROM_EVEN)

    def onsets(self) -> dict[int, Events]:
        """For struck sounds, which may come together."""
        return dict(enumerate(map(onset_alignment, self.clips)))

    def _refined(self, start: dict[int, Events], rounds: int) -> dict[int, Events]:
        alignments = viterbi_training(self.clips, start, self.class_count, rounds)
        return {index: snapped(self.clips[index].decibels, events) for index, events in enumerate(alignments)}


def _evenly(clip: OrderedClip) -> Events:
    """The labels share the frames that are not among the quietest."""
    level = clip.decibels.mean(axis=1)
    sounding = np.concatenate([[0], ((level > np.quantile(level, QUIET_QUANTILE)) + 0.01).cumsum()])
    edges = np.searchsorted(sounding, sounding[-1] * np.linspace(0.005, 0.995, len(clip.labels) + 1))
    return clip.events(np.array(list(pairwise(edges))))
