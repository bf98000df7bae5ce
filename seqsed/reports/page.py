"""The report of one model on one test set."""

from collections.abc import Mapping
from typing import Any

import yaml

from sedcore.audio.read import read_audio
from sedcore.datasets.corpus import Corpus
from sedcore.labels.table import LabelTable
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.scores import Scores
from sedcore.models.model import Model
from seqsed.reports.charts import learning_curves
from seqsed.reports.html import playable, render_page
from seqsed.reports.panels import AXIS_LEFT, AXIS_RIGHT, clip_figure

EXAMPLES = 3


def best_and_worst(clip_f: Mapping[str, float], reference: LabelTable) -> dict[str, list[str]]:
    """Among equal scores, clips with more events say more."""
    ranked = sorted(clip_f, key=lambda name: (-clip_f[name], -len(reference[name].events)))
    rest = sorted(ranked[EXAMPLES:], key=lambda name: (clip_f[name], -len(reference[name].events)))
    return {"Best clips": ranked[:EXAMPLES], "Worst clips": rest[:EXAMPLES]}


def report_page(
    model: Model, test: Corpus, found: LabelTable, scores: Scores, clip_f: Mapping[str, float], note: str
) -> bytes:
    """`clip_f` has each test clip's own segment F."""
    card, reference, by_name = model.card, test.labels, {clip.name: clip for clip in test.clips}
    sample_rate, shown = model.clock.sample_rate, best_and_worst(clip_f, reference)

    def example(name: str) -> dict[str, Any]:
        samples = read_audio(by_name[name].path, sample_rate=sample_rate)
        return {
            "name": name,
            "f": clip_f[name],
            "reference": reference[name].labels,
            "found": found[name].tokens or found[name].labels,
            "figure": clip_figure(model, samples, reference[name], found[name]),
            "sound": playable(samples, sample_rate),
        }

    return render_page(
        "report.html",
        card=card,
        recipe=yaml.safe_dump(card.recipe.model_dump(mode="json"), sort_keys=False, default_flow_style=None),
        scores=scores,
        scoring=ScoringSettings(),
        note=note,
        classes=list(scores["segment"]["classes"]),
        curves={name: learning_curves(fit) for name, fit in card.history.items() if fit.epochs},
        examples={title: list(map(example, names)) for title, names in shown.items()},
        axis=(AXIS_LEFT, AXIS_RIGHT),
    )
