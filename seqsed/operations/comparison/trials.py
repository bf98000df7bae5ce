"""Scoring one run of a comparison."""

from sedcore.base.files import read_json
from sedcore.metrics.counts import ScoringSettings
from seqsed.operations.comparison.design import Run
from seqsed.operations.comparison.results import RunScores
from seqsed.operations.detection.trial import ScoreShard, detection_shards, score_shards, total_scores

OTHER_DISTANCE = {"pearson": "euclidean", "euclidean": "pearson"}


def trials_of(run: Run) -> list[list[ScoreShard]]:
    """The run's own trial and, for a clustering recipe, one with the other distance."""
    decoder, variants = run.job.recipe.decoder, [list[str]()]
    if distance := getattr(decoder, "distance", None):
        variants.append([f"decoder.distance={OTHER_DISTANCE[distance]}"])
    detections = (
        detection_shards(run.model, run.scored_on.clips, run.job.work, changes) for changes in variants
    )
    return [score_shards(shards, run.scored_on.labels, ScoringSettings()) for shards in detections]


def scores_of(run: Run, trials: list[list[ScoreShard]]) -> RunScores:
    job, (own, *others) = run.job, map(total_scores, trials)
    kinds = [*dict.fromkeys(labels.kind.value for labels in job.labels.values())]
    return RunScores(
        recipe=job.recipe.name,
        fold=run.fold,
        labels=", ".join(kinds + ["unlabelled"] * bool(job.unlabelled)),
        features=job.recipe.features.kind,
        is_two_pass=job.recipe.needs_unlabelled,
        minutes=sum(fit.seconds for fit in job.history().values()) / 60,
        feature_ms=read_json(job.recipe.features.cost_file(job.work)),
        scores=own,
        distance=getattr(job.recipe.decoder, "distance", None),
        other_distance=others[0] if others else None,
    )
