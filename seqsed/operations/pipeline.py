"""Mix, extract features, train, detect, score and report. Finished stages are reused."""

from pathlib import Path
from typing import Any, NamedTuple

from sedcore.audio.find import find_audio
from sedcore.audio.probe import probe_clips
from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, json_bytes, write_bytes
from sedcore.base.folders import LABEL_FILES, RUN
from sedcore.base.outputs import Guard
from sedcore.datasets.corpus import TAGGED_SHARE, Corpus, partly_labelled, read_corpus
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.metrics.scores import Scores
from sedcore.mixing.synthetic import write_synthetic_bank
from sedcore.training.job import plan_training
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import Recipe
from seqsed.operations import mix
from seqsed.operations.base import Executor, Observer
from seqsed.operations.steps.training import train_job
from seqsed.operations.steps.trial import Trial, score_shards
from seqsed.storage.saved_model import SavedModel

DEMO_CLIPS = 600
DEMO_CHANGES = ("training.epochs=3", "stages.aligner.training.epochs=3", "stages.alignment.rounds=0")
DEMO_NOTE = (
    "The demo's sounds are synthetic. Its scores show that the pipeline learns, "
    "not how well it does on real recordings."
)


class Request(mix.Request, mix.MixesAndTrains):
    recipe: str = "auto"
    learn_from: LabelKind | None = None
    note: str = ""


class Plan(NamedTuple):
    """`recipe` has yet to be adapted to the corpus."""

    request: Request
    recipe: Recipe
    mixing: mix.Plan
    guard: Guard


class Result(NamedTuple):
    scores: Scores
    report: Path
    skipped: list[str]


def demo_options(out: Path, changes: tuple[str, ...], overwrite: bool, **_: Any) -> dict[str, Any]:
    """What the demo adds to its request. It writes a synthetic sound bank into `out`."""
    RUN.claim(out, Guard(overwrite=overwrite))
    events, scenes = write_synthetic_bank(out / "bank", overwrite=overwrite)
    mixing = {"events": events, "scenes": scenes, "clips": DEMO_CLIPS}
    return mixing | {"changes": [*DEMO_CHANGES, *changes], "note": DEMO_NOTE}


def plan(request: Request) -> Plan:
    settings = request.mix_settings(request.mix_changes)
    recipe = load_recipe(request.recipe, request.recipe_changes)
    if request.learn_from and not request.learn_from.gives(recipe.poorest_labels):
        raise InputError(f"{recipe.name} needs {recipe.poorest_labels} labels; change --learn-from")
    request.check_device()
    RUN.check(request.out, guard := Guard([request.events, request.scenes], request.overwrite))
    mixing = mix.plan_corpus(request, request.events, request.scenes, settings, "mix")
    return Plan(request, recipe, mixing, guard)


def run(plan: Plan, executor: Executor, observer: Observer) -> Result:
    request, mixed, work = plan.request, plan.mixing.out, plan.mixing.work
    out, guard = request.out.absolute(), RUN.claim(request.out, plan.guard)
    skipped = mix.run(plan.mixing, executor, observer).skipped

    kind = request.learn_from or plan.recipe.cheap_labels(overlap=plan.mixing.settings.overlap)
    corpus = read_corpus(mixed / "train/audio", [mixed / "train" / LABEL_FILES[kind]])
    if plan.recipe.needs_unlabelled:
        corpus = partly_labelled(corpus, TAGGED_SHARE)
    job = plan_training(corpus, work, recipe=request.recipe, changes=request.recipe_changes)
    train_job(job, out / "model", guard, request.device, executor, observer)

    test = Corpus(probe_clips(find_audio(mixed / "test/audio")), read_labels(mixed / "test/strong.tsv"))
    trial = Trial(out / "model", test, work)
    write_labels(out / "detections.tsv", trial.detect(executor, "Detect", request.device), guard=guard)
    score_shards(executor, trial.shards)
    guard.write(out / "metrics.json", json_bytes(scores := trial.scores(), indent=2))
    observer.scores("scores", "the test split", scores)
    observer.examples(trial.draw_examples)

    page = work / "reports" / f"{cache_key([shard.counts.name for shard in trial.shards], request.note)}.html"
    executor.map("Report", write_report, [] if page.exists() else [trial], path=page, note=request.note)
    guard.write(out / "report.html", page.read_bytes())
    return Result(scores, request.out / "report.html", skipped)


def write_report(trial: Trial, path: Path, note: str) -> None:
    from seqsed.reports.page import report_page

    clip_f = {name: f for shard in trial.shards for name, f in shard.tally().clip_f.items()}
    model = SavedModel(trial.model).load("cpu")
    write_bytes(path, report_page(model, trial.corpus, trial.found(), trial.scores(), clip_f, note))
