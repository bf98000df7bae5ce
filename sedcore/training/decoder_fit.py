"""Fitting the search decoder's settings to validation clips."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from sedcore.alignment.agreement import agreement
from sedcore.alignment.clips import Events, events_of
from sedcore.decoding.events import Evidence, decode_events
from sedcore.recipes.schema import FITTED_DECODER_VALUES, SearchSettings

SWEEPS = 2
# A change must gain this many times 1 / sqrt(events), so that few clips leave the defaults as they are.
LEAST_GAIN = 0.06


def fit_decoder(
    heard: Sequence[Evidence], reference: Sequence[Events], fields: Collection[str]
) -> tuple[SearchSettings, float, float]:
    """The best settings by coordinate ascent on `fields`, and the agreement before and after.

    `reference` holds each clip's timed labels, or else its forced alignment.
    """
    scores: dict[SearchSettings, float] = {}

    def score(settings: SearchSettings) -> float:
        if settings not in scores:
            found = [events_of(decode_events(Evidence(e.scores, e.durations, settings))) for e in heard]
            pairs = list(zip(reference, found, strict=True))
            scores[settings] = (agreement(pairs) + agreement(pairs, exactly=True)) / 2
        return scores[settings]

    def changed(settings: SearchSettings, field: str, value: Any) -> SearchSettings:
        return settings.model_copy(update={field: value})

    first = best = heard[0].settings
    least_gain = LEAST_GAIN / math.sqrt(max(1, sum(map(len, reference))))
    for field in SWEEPS * [field for field in FITTED_DECODER_VALUES if field in fields]:
        rival = max((changed(best, field, value) for value in FITTED_DECODER_VALUES[field]), key=score)
        if score(rival) > score(best) + least_gain:
            best = rival
    return best, score(first), score(best)
