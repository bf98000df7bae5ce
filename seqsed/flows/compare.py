"""Recipes against each other, by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sedcore.base.files import WORK_FOLDER, json_bytes
from sedcore.base.folders import COMPARISON, MODEL
from sedcore.base.outputs import Guard
from seqsed.flows import dashboard
from seqsed.flows import parameters as p
from seqsed.flows.cluster import Call, Cluster, dask_cluster
from seqsed.flows.features import ensure_features
from seqsed.flows.mix import mix
from seqsed.operations.comparison.design import Run
from seqsed.operations.comparison.request import CompareRequest
from seqsed.operations.comparison.results import Comparison, RunScores
from seqsed.operations.comparison.trials import scores_of, trials_of
from seqsed.reports.html import render_page
from seqsed.tasks.training import publish_model, run_stage, time_features
from seqsed.tasks.trial import detect_events, score_clips


@dashboard.watched_flow("compare")
def compare(
    out: p.OutFolder,
    events: Annotated[Path | None, Field(description=f"The bank of events: {p.BANK}")] = None,
    scenes: Annotated[Path | None, Field(description="The bank of background recordings")] = None,
    recipes: Annotated[
        str | None, Field(description="Names or YAML files, with commas; all if empty")
    ] = None,
    folds: Annotated[int, Field(description="With 0, every recipe goes straight to the test split")] = 4,
    clips: p.Clips = 3000,
    snr: p.Snr = 0,
    overlap: p.Overlap = False,
    engine: p.Engine = "numpy",
    audio: Annotated[Path | None, Field(description="Your own corpus, in place of banks")] = None,
    labels: Annotated[Path | list[Path] | None, Field(description="Its label files")] = None,
    sources: p.Sources = None,
    test_audio: Annotated[Path | None, Field(description="Its test split; else a fifth of it")] = None,
    test_labels: Annotated[Path | None, Field(description="The test split's labels")] = None,
    unlabelled: Annotated[Path | list[Path] | None, Field(description="More audio, with no labels")] = None,
    label_kind: p.Kind = None,
    skip_missing: Annotated[bool, Field(description="Leave out label rows whose audio is missing")] = False,
    changes: p.Changes = None,
    seed: p.Seed = None,
    max_minutes: p.MaxMinutes = None,
    device: p.Device = "auto",
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    label_column: p.Column = None,
    overwrite: p.Overwrite = False,
) -> tuple[Comparison, list[str]]:
    """Compare recipes by cross-validation, on banks or your own corpus, and test the best."""
    labels, unlabelled = p.as_list(labels), p.as_list(unlabelled)
    request = CompareRequest.of(locals())
    guard = COMPARISON.claim(out, Guard(labels, overwrite))
    out = out.absolute()
    work, changes = out / WORK_FOLDER, request.changes
    reads = [path for path in (events, scenes, audio, test_audio, *unlabelled) if path]
    with dask_cluster(workers, scheduler, device, reads, out) as cluster:
        skipped = []
        if request.events and request.scenes:
            skipped = mix(
                request.events,
                request.scenes,
                out / "mix",
                request.mixing_in_folds,
                work,
                overwrite=overwrite,
            )
        design = request.design(out / "mix")
        runs = design.first_runs(request.recipes, changes, work)
        comparison = Comparison(
            training_clips=len(design.training.clips),
            test_clips=len(design.test.clips),
            folds=design.folds,
            changes=changes,
            runs=_train_and_score(cluster, runs, device),
        )
        if design.folds:
            best = next(run.recipe for run in runs if run.job.recipe.name == comparison.best())
            final = replace(design.run(best, None, changes, work), model=out / "model")
            with MODEL.replacing(final.model, guard):
                (comparison.test,) = _train_and_score(cluster, [final], device)
    guard.write(out / "comparison.json", json_bytes(comparison, indent=2))
    guard.write(out / "report.html", render_page("comparison.html", comparison=comparison))
    dashboard.show_markdown("comparison", "\n\n".join(table.markdown() for table in comparison.overview()))
    return comparison, [*skipped, *design.training.skipped, *design.test.skipped]


def _train_and_score(cluster: Cluster, runs: Sequence[Run], device: str) -> list[RunScores]:
    work = runs[0].job.work
    for features in dict.fromkeys(run.job.recipe.features for run in runs):
        sharing = [run for run in runs if run.job.recipe.features == features]
        clips = [clip for run in sharing for clip in (*run.job.all_clips, *run.scored_on.clips)]
        ensure_features(cluster, f"Features for {sharing[0].job.recipe.name}", clips, features, work)
        if not features.cost_file(work).exists():
            cluster.run("Time features", time_features, settings=features, work=work)
    threads = max(1, (cluster.training_threads or 1) // len(runs))
    cluster.chains("Train", [_training_calls(run, device, threads) for run in runs])

    trials = [trials_of(run) for run in runs]
    shards = [shard for variants in trials for trial in variants for shard in trial]
    undetected = [shard.detection for shard in shards if not shard.detection.result.exists()]
    cluster.map("Detect", detect_events, undetected, device=device)
    cluster.map("Score", score_clips, [shard for shard in shards if not shard.result.exists()])
    return [scores_of(run, variants) for run, variants in zip(runs, trials, strict=True)]


def _training_calls(run: Run, device: str, threads: int) -> list[Call]:
    job, common = run.job, {"job": run.job.save(), "device": device}
    calls = [
        Call(f"{run.title}: {stage.name}", run_stage, {**common, "index": index, "threads": threads})
        for index, stage in enumerate(job.recipe.stages)
        if not job.is_done(index)
    ]
    if calls or not job.is_published_at(run.model):
        calls.append(Call(f"{run.title}: publish", publish_model, {**common, "out": run.model}))
    return calls
