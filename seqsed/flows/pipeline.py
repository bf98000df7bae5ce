"""Banks in; a model, its detections, scores and a report out."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from sedcore.audio.find import find_audio
from sedcore.audio.survey import survey
from sedcore.base.files import WORK_FOLDER, json_bytes
from sedcore.base.folders import LABEL_FILES, RUN
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import TAGGED_SHARE, partly_labelled, read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.scores import Scores
from sedcore.training.job import plan_training
from sedcore.training.recipes.load import load_recipe
from seqsed.flows import dashboard
from seqsed.flows import parameters as p
from seqsed.flows.cluster import dask_cluster
from seqsed.flows.detect import detect_stored
from seqsed.flows.mix import mix
from seqsed.flows.train import train_job
from seqsed.operations.detection.trial import TrialReport, all_detections, score_shards, total_scores
from seqsed.operations.options import mix_and_recipe
from seqsed.tasks.trial import score_clips, write_report


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    skipped: list[str]


@dashboard.watched_flow("pipeline")
def pipeline(
    events: p.Events,
    scenes: p.Scenes,
    out: p.OutFolder,
    clips: p.Clips = 3000,
    recipe: p.RecipeName = "auto",
    learn_from: Annotated[
        LabelKind | None, Field(description="The kind of labels to train on; order, if the recipe can")
    ] = None,
    snr: p.Snr = 0,
    overlap: p.Overlap = False,
    engine: p.Engine = "numpy",
    changes: p.Changes = None,
    seed: p.Seed = None,
    max_minutes: p.MaxMinutes = None,
    note: Annotated[str, Field(description="A remark for the top of the report")] = "",
    device: p.Device = "auto",
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    overwrite: p.Overwrite = False,
) -> Outcome:
    """Mix, extract features, train, detect, score and report. Finished stages are reused."""
    mixing, changes = mix_and_recipe(changes, seed, max_minutes, clips, snr, overlap, engine)
    unfitted = load_recipe(recipe, changes)
    label_file = LABEL_FILES[learn_from or unfitted.cheap_labels(overlap=mixing.overlap)]
    guard = RUN.claim(out, Guard([events, scenes], overwrite))
    out = out.absolute()
    work, model, training, test = out / WORK_FOLDER, out / "model", out / "mix/train", out / "mix/test"
    with dask_cluster(workers, scheduler, device, [events, scenes], out) as cluster:
        skipped = mix(events, scenes, out / "mix", mixing, work, overwrite=overwrite)
        corpus = read_corpus(training / "audio", [training / label_file])
        if unfitted.needs_unlabelled:
            corpus = partly_labelled(corpus, TAGGED_SHARE)
        job = plan_training(corpus, work, recipe=recipe, changes=changes)
        train_job(cluster, job, model, device, guard)

        test_clips, reference = survey(find_audio(test / "audio")), read_labels(test / "strong.tsv")
        detections = detect_stored(cluster, "Detect", model, test_clips, work, device)
        write_labels(out / "detections.tsv", found := all_detections(detections), guard=guard)
        shards = score_shards(detections, reference, ScoringSettings())
        cluster.map("Score", score_clips, [shard for shard in shards if not shard.result.exists()])
        scores = total_scores(shards)
        guard.write(out / "metrics.json", json_bytes(scores, indent=2))
        dashboard.show_scores("scores", "the test split", scores)
        dashboard.show_examples(test_clips, job.recipe.features, work, reference, found)

        report = TrialReport(shards=shards, note=note)
        cluster.map("Report", write_report, [] if report.result.exists() else [report])
        guard.write(out / "report.html", report.result.read_bytes())
    return Outcome(scores, skipped)
