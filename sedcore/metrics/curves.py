"""Precision and recall as the least confidence rises."""

from sedcore.labels.table import ANY_CLASS, ClipLabels, LabelKind, LabelTable, confident
from sedcore.metrics.counts import Counts, ScoringSettings
from sedcore.metrics.evaluate import clip_counts
from sedcore.metrics.scores import Scores, summarise

THRESHOLDS = [step / 20 for step in range(20)]
MEASURES = ("segment", "event", "tagging")


def threshold_curves(reference: LabelTable, estimate: LabelTable, settings: ScoringSettings) -> list[Scores]:
    """For each `threshold`, the scores of the events that reach it, by each measure that the labels allow."""
    totals = [Counts() for _ in THRESHOLDS]
    for name, true in reference.items():
        found = estimate.get(name, ClipLabels(LabelKind.TIMED))
        counts = clip_counts(true, found, settings)
        for threshold, total in zip(THRESHOLDS, totals, strict=True):
            if (kept := confident({name: found}, {ANY_CLASS: threshold})[name]) != found:
                found, counts = kept, clip_counts(true, kept, settings)
            total.update(counts)
    return [
        {"threshold": threshold} | {measure: scores[measure] for measure in MEASURES if measure in scores}
        for threshold, scores in zip(THRESHOLDS, map(summarise, totals), strict=True)
    ]
