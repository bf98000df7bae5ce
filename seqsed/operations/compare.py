"""Compare recipes by cross-validation, on banks or your own corpus, and test the best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from sedcore.base.errors import refuse
from sedcore.base.files import WORK_FOLDER, json_bytes, read_json
from sedcore.base.folders import COMPARISON, MODEL
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import read_corpus
from sedcore.features.settings import FeatureSettings
from sedcore.labels.read import label_files
from sedcore.training.recipes.load import load_recipe
from seqsed.operations import mix
from seqsed.operations.base import Call, Executor, Observer, fields
from seqsed.operations.steps.cross_validation import Design, Run
from seqsed.operations.steps.training import ensure_features, publish_model, stage_call
from seqsed.operations.steps.trial import Trial, detect_shards, score_shards
from seqsed.reports.comparison import Comparison, RunScores
from seqsed.reports.html import render_page

ALL_RECIPES = "auto,ctc-cluster,strong-crnn,weak-attention,two-pass-mel,two-pass-cqt"
OTHER_DISTANCE = {"pearson": "euclidean", "euclidean": "pearson"}


def named_recipes(recipes: str | None) -> list[str]:
    return [name.strip() for name in (recipes or ALL_RECIPES).split(",")]


class Request(mix.MixesAndTrains, fields.ReadsLabels):
    events: Path | None = None
    scenes: Path | None = None
    recipes: str | None = None
    folds: int = Field(4, ge=0, le=20)
    audio: Path | None = None
    labels: fields.Labels = []
    sources: Path | None = None
    test_audio: Path | None = None
    test_labels: Path | None = None
    unlabelled: fields.Paths = []
    skip_missing: bool = False

    @model_validator(mode="after")
    def _has_one_kind_of_data(self) -> Self:
        banks, corpus = (self.events, self.scenes), (self.audio, self.labels)
        test = (self.test_audio, self.test_labels)
        if not ((all(banks) and not any((*corpus, *test, self.sources))) or (all(corpus) and not any(banks))):
            raise ValueError("give either --events and --scenes, or --audio and --labels")
        if any(test) != all(test):
            raise ValueError("--test-audio and --test-labels go together")
        if self.folds == 1:
            raise ValueError("--folds must be 0, or at least 2")
        return self

    @property
    def recipe_names(self) -> list[str]:
        return named_recipes(self.recipes)

    def runs(self, design: Design) -> list[Run]:
        folds: Sequence[int | None] = range(self.folds) or [None]
        return [self.run(design, recipe, fold) for recipe in self.recipe_names for fold in folds]

    def run(self, design: Design, recipe: str, fold: int | None) -> Run:
        return design.run(recipe, fold, self.recipe_changes, self.out.absolute() / WORK_FOLDER)


class Plan(NamedTuple):
    """`data` is a corpus that has yet to be mixed, or the user's own with its `runs`."""

    request: Request
    guard: Guard
    data: mix.Plan | Design
    runs: Sequence[Run] = ()


class Result(NamedTuple):
    comparison: Comparison
    report: Path
    skipped: list[str]


def plan(request: Request) -> Plan:
    settings = request.mix_settings([*request.mix_changes, f"folds={max(1, request.folds)}"])
    guard = Guard([file for labels in request.labels for file in label_files(labels)], request.overwrite)
    COMPARISON.check(request.out, guard)
    request.check_device()
    names = [load_recipe(recipe, request.recipe_changes).name for recipe in request.recipe_names]
    refuse([f"two recipes are named {name}" for name in names if names.count(name) > 1][:1])
    if request.events and request.scenes:
        return Plan(request, guard, mix.plan_corpus(request, request.events, request.scenes, settings, "mix"))
    assert request.audio
    read = partial(read_corpus, label_column=request.label_column, skip_missing=request.skip_missing)
    reading = request.model_dump(include={"unlabelled", "label_kind", "sources"})
    corpus = read(request.audio, request.labels, **reading)
    test_audio, test_labels = request.test_audio, request.test_labels
    test = read(test_audio, [test_labels]) if test_audio and test_labels else None
    design = Design.by_source(corpus, test, request.folds)
    return Plan(request, guard, design, request.runs(design))


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, design, skipped = plan.request, plan.data, []
    out, guard = request.out.absolute(), COMPARISON.claim(request.out, plan.guard)
    reads = (request.events, request.scenes, request.audio, request.test_audio, *request.unlabelled)
    executor.check(list(filter(None, reads)), out)
    if isinstance(design, mix.Plan):
        skipped = mix.run(design, executor, observer).skipped
        design = Design.of_mixed(design.out, design.settings, request.unlabelled)
    runs = plan.runs or request.runs(design)
    comparison = Comparison(
        training_clips=len(design.training.clips),
        test_clips=len(design.test.clips),
        folds=request.folds,
        changes=request.recipe_changes,
        runs=_train_and_score(runs, request.device, executor),
    )
    if request.folds:
        best = next(run.recipe for run in runs if run.job.recipe.name == comparison.best())
        final = replace(request.run(design, best, None), model=out / "model")
        with MODEL.replacing(final.model, guard):
            (comparison.test,) = _train_and_score([final], request.device, executor)
    guard.write(out / "comparison.json", json_bytes(comparison, indent=2))
    guard.write(out / "report.html", render_page("comparison.html", comparison=comparison))
    skipped += [*design.training.skipped, *design.test.skipped]
    return Result(comparison, request.out / "report.html", skipped)


def time_features(settings: FeatureSettings, work: Path) -> None:
    from sedcore.features.extract import measure_cost

    measure_cost(settings, work)


def _train_and_score(runs: Sequence[Run], device: str, executor: Executor) -> list[RunScores]:
    work = runs[0].job.work
    for features in dict.fromkeys(run.job.recipe.features for run in runs):
        sharing = [run for run in runs if run.job.recipe.features == features]
        clips = [clip for run in sharing for clip in (*run.job.all_clips, *run.scored_on.clips)]
        ensure_features(executor, f"Features for {sharing[0].job.recipe.name}", clips, features, work)
        if not features.cost_file(work).exists():
            executor.complete([[Call("Time features", partial(time_features, features, work))]])
    executor.run_step("Train", [_training_calls(run, device) for run in runs])

    trials = list(map(_trials, runs))
    shards = [shard for variants in trials for trial in variants for shard in trial.shards]
    detect_shards(executor, "Detect", shards, device)
    score_shards(executor, shards)
    return [_scores(run, *variants) for run, variants in zip(runs, trials, strict=True)]


def _training_calls(run: Run, device: str) -> list[Call]:
    job, manifest = run.job, run.job.save()
    calls = [
        stage_call(f"{run.title}: {stage.name}", manifest, index, device)
        for index, stage in enumerate(job.recipe.stages)
        if not job.is_done(index)
    ]
    if calls or not job.is_published_at(run.model):
        publish = partial(publish_model, manifest, run.model, device=device)
        calls.append(Call(f"{run.title}: publish", publish))
    return calls


def _trials(run: Run) -> list[Trial]:
    """The run's own trial and, for a clustering recipe, one with the other distance."""
    distance = getattr(run.job.recipe.decoder, "distance", None)
    variants = [[], [f"decoder.distance={OTHER_DISTANCE[distance]}"]] if distance else [[]]
    return [Trial(run.model, run.scored_on, run.job.work, changes) for changes in variants]


def _scores(run: Run, own: Trial, other: Trial | None = None) -> RunScores:
    job = run.job
    kinds = [*dict.fromkeys(labels.kind.value for labels in job.labels.values())]
    return RunScores(
        recipe=job.recipe.name,
        fold=run.fold,
        labels=", ".join(kinds + ["unlabelled"] * bool(job.unlabelled)),
        features=job.recipe.features.kind,
        is_two_pass=job.recipe.needs_unlabelled,
        minutes=sum(fit.seconds for fit in job.history().values()) / 60,
        feature_ms=read_json(job.recipe.features.cost_file(job.work)),
        scores=own.scores(),
        distance=getattr(job.recipe.decoder, "distance", None),
        other_distance=other.scores() if other else None,
    )
