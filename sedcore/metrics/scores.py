"""Scores from summed counts. Rates are fractions, and never NaN."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from sedcore.metrics.counts import ALL, Counts

type Scores = dict[str, Any]
type ByClass = dict[str, Counter[str]]


def summarise(counts: Counts) -> Scores:
    measures: dict[str, ByClass] = defaultdict(lambda: defaultdict(Counter))
    for (measure, label, quantity), value in sorted(counts.items()):
        measures[measure][label][quantity] = value
    scores: Scores = {"files": counts["files", ALL, "count"]}
    for measure in ("segment", "event"):
        if measure in measures:
            scores[measure] = _by_class(measures[measure], with_errors=True)
    scores["tagging"] = _by_class(measures["tagging"], with_errors=False)
    if "sequence" in measures:
        total = measures["sequence"][ALL]
        scores["sequence"] = {"token_error_rate": total["edits"] / max(1, total["reference"])}
        if total["spikes"]:
            scores["sequence"]["spike_error_rate"] = total["spike_edits"] / max(1, total["reference"])
    if "segment" in measures:
        total = measures["activity"][ALL]
        wrong = total["reference"] + total["estimated"] - 2 * total["correct"]
        scores["activity"] = {"frame_accuracy": 1 - wrong / max(1, total["total"]), **_retrieval(total)}
        scores["confusion"] = {label: dict(row) for label, row in measures["confusion"].items()}
    return scores


def _retrieval(total: Counter[str]) -> dict[str, float]:
    return {
        "f": 2 * total["correct"] / max(1, total["reference"] + total["estimated"]),
        "precision": total["correct"] / max(1, total["estimated"]),
        "recall": total["correct"] / max(1, total["reference"]),
    }


def _errors(total: Counter[str]) -> dict[str, float]:
    parts = {
        "deletion_rate": total["reference"] - total["correct"] - total["substituted"],
        "insertion_rate": total["estimated"] - total["correct"] - total["substituted"],
        "substitution_rate": total["substituted"],
    }
    rates = {name: count / max(1, total["reference"]) for name, count in parts.items()}
    return {"error_rate": sum(rates.values()), **rates}


def _by_class(counts: ByClass, *, with_errors: bool) -> Scores:
    def rates(total: Counter[str]) -> dict[str, float]:
        return _retrieval(total) | (_errors(total) if with_errors else {})

    def entry(total: Counter[str]) -> dict[str, float]:
        return rates(total) | {name: total[name] for name in ("reference", "estimated", "correct")}

    classes = {label: entry(total) for label, total in counts.items() if label != ALL}
    # A class that is never found counts as zero. One that is never true has no recall to average.
    present = [scores for scores in classes.values() if scores["reference"]] or [rates(Counter())]
    macro = {name: statistics.fmean(scores[name] for scores in present) for name in rates(Counter())}
    if with_errors:
        macro["error_rate_sd"] = statistics.pstdev(scores["error_rate"] for scores in present)
    return {"micro": entry(sum(counts.values(), Counter())), "macro": macro, "classes": classes}
