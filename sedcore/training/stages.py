"""Running a job's stages, and publishing the model that they leave."""

from collections import Counter
from pathlib import Path

import safetensors.torch
import torch
from filelock import FileLock

from sedcore.audio.sharding import first_within
from sedcore.base.devices import claimed_device, cpu_threads, pick_device
from sedcore.base.errors import SeqsedError
from sedcore.base.files import remove_partial_files, write_json
from sedcore.features.extract import store_features
from sedcore.labels.table import LabelTable
from sedcore.metrics.chance import against_chance
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import tally
from sedcore.metrics.scores import summarise
from sedcore.models.card import ModelCard, RecordedRecipe, TrainingData
from sedcore.models.drift import Profile
from sedcore.models.history import Choice
from sedcore.models.model import Model, save_weights
from sedcore.models.networks.base import build_network
from sedcore.models.recordings import detect_stored, stored_results
from sedcore.training.decoder_fit import fit_model_decoder
from sedcore.training.examples import Example
from sedcore.training.job import STAGE_CHOICES, STAGE_DONE, STAGE_LABELS, TrainingJob
from sedcore.training.loop import CHECKPOINT, Fit
from sedcore.training.losses.settings import OBJECTIVES
from sedcore.training.recipes.schema import (
    KEEP_ANY_MODEL,
    AlignStage,
    DetectStage,
    FitStage,
    Recipe,
    TagStage,
)
from sedcore.training.relabel import align_labels
from sedcore.training.unlabelled import detect_unlabelled, tag_unlabelled

WEIGHTS = "network.safetensors"
PROFILE_CLIPS, PROFILE_SECONDS = 400, 4000


def run_stage(job: TrainingJob, index: int, *, device: str = "auto", threads: int | None = None) -> None:
    """Run or resume one stage. The job's features must be in the store, and earlier stages done."""
    stage, folder = job.recipe.stages[index], job.stage_folder(index)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), cpu_threads(threads):
        if job.is_done(index):
            return
        remove_partial_files(folder)
        with claimed_device(device) as claimed:
            if isinstance(stage, FitStage):
                fit, training, validation = prepared_fit(job, index, stage, claimed)
                fit.run(training, validation)
                learned = {f"decoder.{name}": t for name, t in fit.objective.learned_for_decoder().items()}
                save_weights(folder / WEIGHTS, fit.network.state_dict(prefix="network.") | learned)
            else:
                labels, choices = _relabel(job, index, stage, claimed)
                write_json(folder / STAGE_LABELS, labels)
                write_json(folder / STAGE_CHOICES, choices)
        (folder / STAGE_DONE).touch()
        (folder / CHECKPOINT).unlink(missing_ok=True)


def run_job(job: TrainingJob, out: Path, *, device: str = "auto") -> ModelCard:
    """Train in this process: the features that are missing, each stage, and then the model in `out`.

    Example:
        >>> job = plan_training(read_corpus(Path("audio"), [Path("order.tsv")]), Path("work"))
        >>> run_job(job, Path("model")).classes
    """
    if missing := job.recipe.features.store(job.work).missing(job.all_clips):
        store_features(missing, job.recipe.features, job.work)
    for index in range(len(job.recipe.stages)):
        run_stage(job, index, device=device)
    return publish_model(job, out, device=device)


def _relabel(
    job: TrainingJob, index: int, stage: AlignStage | TagStage | DetectStage, device: torch.device
) -> tuple[LabelTable, list[Choice]]:
    decoder = stage.search if isinstance(stage, AlignStage) else job.recipe.decoder
    so_far = job.recipe.up_to(index).model_copy(update={"decoder": decoder})
    model, labels = _model(job, so_far).to(device), job.labels_before(index)
    match stage:
        case AlignStage():
            return align_labels(job, stage, model, labels, job.stage_folder(index))
        case TagStage():
            return tag_unlabelled(job, model, labels), []
        case DetectStage():
            fit_model_decoder(job, model, labels)
            return detect_unlabelled(job, stage, model, labels), []


def prepared_fit(
    job: TrainingJob, index: int, stage: FitStage, device: torch.device
) -> tuple[Fit, list[Example], list[Example]]:
    """A fresh network's fit, with its training and validation examples."""
    settings, features = job.recipe.training_of(stage), job.recipe.features
    outputs = stage.objective.layout.width(len(job.classes))
    torch.manual_seed(settings.seed)
    network = build_network(job.recipe.network_of(stage), features.bands, outputs)
    objective = OBJECTIVES[stage.objective.kind].build(
        stage.objective, settings, job.classes, features.clock.strided(network.stride), network.stride
    )
    held_out = set(job.labels if stage.clips == "unlabelled" else job.validation)
    examples = job.examples(job.labels_before(index))
    training = [example for clip, example in examples.items() if clip.name not in held_out]
    validation = [example for clip, example in examples.items() if clip.name in held_out]
    return Fit(network, objective, settings, job.stage_folder(index), device), training, validation


def _model(job: TrainingJob, recipe: Recipe) -> Model:
    """The model that the last stage of `recipe`, which is the job's or the start of it, has fitted."""
    last = len(recipe.stages) - 1
    data = TrainingData(
        fingerprint=job.fingerprint,
        clips=len(job.clips),
        validation_clips=len(job.validation),
        unlabelled_clips=len(job.unlabelled),
        seconds=sum(clip.seconds for clip in job.clips),
        label_kinds=Counter(labels.kind for labels in job.labels.values()),
        suspected_label_noise=sorted(job.labels.keys() - job.labels_before(last).keys()),
    )
    card = ModelCard(
        classes=job.classes,
        recipe=RecordedRecipe(**recipe.model_dump(mode="json")),
        layout=recipe.fits[-1].objective.layout,
        choices=[*job.choices, *(choice for index in range(last) for choice in job.choices_of(index))],
        data=data,
        history=job.history(),
    )
    return Model(card, safetensors.torch.load_file(job.stage_folder(last) / WEIGHTS))


def _check_learned(held_out: LabelTable, found: LabelTable) -> None:
    test = against_chance(list(held_out.values()), [found[name] for name in held_out])
    if not test.passed:
        raise SeqsedError(
            f"the model learned nothing, and was not saved: it finds the labels of {len(held_out)} held-out "
            f"clips with an F of {test.score:.0%}, and ignoring the audio gives {test.chance:.0%}. "
            "Check that each row names its own file, label more clips, or train for longer; "
            f"--set {KEEP_ANY_MODEL} keeps such a model"
        )


def publish_model(job: TrainingJob, out: Path, *, device: str = "auto") -> ModelCard:
    """Write the model folder from the last stage, with its scores on the validation clips."""
    model, clips = _model(job, job.recipe).to(pick_device(device)), job.validation_clips
    fit_model_decoder(job, model, job.labels_before(len(job.recipe.stages)))
    held_out = {clip.name: job.labels[clip.name] for clip in clips}
    seconds = {clip.name: clip.seconds for clip in clips}
    found = detect_stored(model, clips, job.work)
    if job.recipe.must_learn:
        _check_learned(held_out, found)
    counts = tally(held_out, found, ScoringSettings(), seconds).counts
    shuffled = sorted(job.clips, key=lambda clip: clip.content)[:PROFILE_CLIPS]
    sample = first_within(shuffled, PROFILE_SECONDS, lambda clip: clip.seconds)
    results = stored_results(model, sorted(sample, key=lambda clip: clip.seconds), job.work)
    profile = Profile.of(list(results.values()))
    model.card = model.card.model_copy(
        update={"validation": summarise(counts) if clips else {}, "profile": profile}
    )
    return model.save(out)
