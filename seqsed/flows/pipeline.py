"""Banks in; a model, its detections, scores and a report out."""

from dataclasses import dataclass
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_table_artifact

from sedcore.corpus import TAGGED_SHARE, partly_labelled, read_corpus
from sedcore.files import WORK_FOLDER, claim_folder, write_json, write_text
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.scores import Scores
from sedcore.mixing.render import LABEL_FILES
from sedcore.mixing.settings import MixSettings
from sedcore.recipes.load import load_recipe
from sedcore.training.job import plan_training
from sedcore.trial import TrialReport, score_shards, total_scores
from seqsed.flows.cluster import dask_cluster
from seqsed.flows.detect import detect
from seqsed.flows.mix import mix
from seqsed.flows.train import train_job
from seqsed.tasks.trial import score_clips, write_report


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    skipped: list[str]


@flow(name="pipeline")
def pipeline(
    events: Path,
    scenes: Path,
    out: Path,
    mixing: MixSettings | None = None,
    recipe: str = "auto",
    changes: list[str] | None = None,
    learn_from: LabelKind | None = None,
    note: str = "",
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Mix, extract features, train, detect, score and report. Finished stages are reused."""
    unfitted = load_recipe(recipe, changes or ())
    label_file = LABEL_FILES[learn_from or unfitted.cheap_labels(overlap=bool(mixing and mixing.overlap))]
    out = claim_folder(out.absolute())
    work, model, training, test = out / WORK_FOLDER, out / "model", out / "mix/train", out / "mix/test"
    with dask_cluster(workers, scheduler) as cluster:
        skipped = mix(events, scenes, out / "mix", mixing, work)
        corpus = read_corpus(training / "audio", [training / label_file])
        if unfitted.needs_unlabelled:
            corpus = partly_labelled(corpus, TAGGED_SHARE)
        train_job(cluster, plan_training(corpus, work, recipe=recipe, changes=changes or ()), model, device)
        detections = detect(model, test / "audio", out / "detections.tsv", work, device)

        shards = score_shards(detections, read_labels(test / "strong.tsv"), ScoringSettings())
        cluster.map("Score", score_clips, [shard for shard in shards if not shard.result.exists()])
        scores = total_scores(shards)
        write_json(out / "metrics.json", scores, indent=2)
        rows = [{"measure": measure, **scores[measure]["micro"]} for measure in ("segment", "event")]
        create_table_artifact(rows, key="scores", description="Micro scores on the test split")

        report = TrialReport(shards=shards, note=note)
        cluster.map("Report", write_report, [] if report.result.exists() else [report])
        write_text(out / "report.html", report.result.read_text(encoding="utf-8"))
    return Outcome(scores, skipped)
