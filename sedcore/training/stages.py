"""Running a job's stages."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from sedcore.base.devices import claimed_device, cpu_threads
from sedcore.base.files import remove_partial_files, write_bytes, write_json
from sedcore.base.places import locked
from sedcore.labels.table import LabelTable, named_classes
from sedcore.models.card import ModelCard, RecordedRecipe, TrainingData
from sedcore.models.model import Model, load_weights, weights_bytes
from sedcore.models.networks.base import build_network
from sedcore.training.decoder_fit import fit_model_decoder
from sedcore.training.examples import Example
from sedcore.training.job import STAGE_CHOICES, STAGE_DONE, STAGE_LABELS, TrainingJob
from sedcore.training.loop import CHECKPOINT, Fit
from sedcore.training.losses.base import Objective
from sedcore.training.losses.rehearsal import RehearsalLoss
from sedcore.training.losses.settings import OBJECTIVES
from sedcore.training.recipes.schema import (
    AlignStage,
    DetectStage,
    FitStage,
    Recipe,
    TagStage,
)
from sedcore.training.relabel import AlignmentWork
from sedcore.training.unlabelled import detect_unlabelled, tag_unlabelled

WEIGHTS = "network.safetensors"


def run_stage(
    job: TrainingJob, index: int, *, device: str = "auto", threads: int | None = None, shares: bool = False
) -> list[int]:
    """Run or resume one stage. The job's features must be in the store, and earlier stages done.

    One that `shares` may stop early, and return shards. Pass each to `align_shard`, then run the stage again.
    """
    stage, folder = job.recipe.stages[index], job.stage_folder(index)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"), cpu_threads(threads):
        if job.is_done(index):
            return []
        remove_partial_files(folder)
        with claimed_device(device) as claimed:
            if isinstance(stage, FitStage):
                _fit(job, index, stage, claimed)
            elif not isinstance(stage, AlignStage):
                write_json(folder / STAGE_LABELS, _label_unlabelled(job, index, stage, claimed))
            elif shards := _align(job, index, claimed, shares):
                return shards
        (folder / STAGE_DONE).touch()
        (folder / CHECKPOINT).unlink(missing_ok=True)
    return []


def _fit(job: TrainingJob, index: int, stage: FitStage, device: torch.device) -> None:
    fit, training, validation = prepared_fit(job, index, stage, device)
    fit.run(training, validation)
    learned = {f"decoder.{name}": t for name, t in fit.objective.learned_for_decoder().items()}
    write_bytes(fit.folder / WEIGHTS, weights_bytes(fit.network.state_dict(prefix="network.") | learned))


def _alignment_work(job: TrainingJob, index: int, device: torch.device) -> AlignmentWork:
    stage = job.recipe.stages[index]
    assert isinstance(stage, AlignStage)
    so_far = job.recipe.up_to(index).model_copy(update={"decoder": stage.search})
    return AlignmentWork(job, stage, fitted_model(job, so_far).to(device), job.stage_folder(index))


def _align(job: TrainingJob, index: int, device: torch.device, shares: bool) -> list[int]:
    work, given = _alignment_work(job, index, device), job.labels_before(index)
    work.learn(given)
    if len(shards := work.missing_shards()) > 1 and shares:
        return shards
    for number in shards:
        work.align_shard(number)
    labels, choices = work.gather(given)
    write_json(work.folder / STAGE_CHOICES, choices)
    write_json(work.folder / STAGE_LABELS, labels)
    return []


def align_shard(job: TrainingJob, index: int, number: int) -> None:
    """On the CPU: the search takes most of the time, and each worker has a core."""
    _alignment_work(job, index, torch.device("cpu")).align_shard(number)


def _label_unlabelled(
    job: TrainingJob, index: int, stage: TagStage | DetectStage, device: torch.device
) -> LabelTable:
    model, labels = fitted_model(job, job.recipe.up_to(index)).to(device), job.labels_before(index)
    if isinstance(stage, TagStage):
        return tag_unlabelled(job, model, labels)
    fit_model_decoder(job, model, labels)
    return detect_unlabelled(job, stage, model, labels)


def prepared_fit(
    job: TrainingJob, index: int, stage: FitStage, device: torch.device
) -> tuple[Fit, list[Example], list[Example]]:
    """A fresh network's fit, with its training and validation examples."""
    settings, features, classes = (
        job.recipe.training_of(stage),
        job.recipe.features_of(stage),
        job.classes_of(stage),
    )
    outputs = stage.objective.layout.width(len(classes))
    torch.manual_seed(settings.seed)
    network = build_network(job.recipe.network_of(stage), features.bands, outputs)
    build: Callable[..., Objective[Any]] = (
        RehearsalLoss if job.is_fine_tuned(stage) else OBJECTIVES[stage.objective.kind].build
    )
    objective = build(
        stage.objective, settings, classes, features.clock.strided(network.stride), network.stride
    )
    if job.base and isinstance(objective, RehearsalLoss):
        objective.start_from(job.base.folder, named_classes(job.labels), network, device)
    held_out = set(job.labels if stage.clips == "unlabelled" else job.validation)
    examples = job.examples(job.labels_before(index), features)
    training = [example for clip, example in examples.items() if clip.name not in held_out]
    validation = [example for clip, example in examples.items() if clip.name in held_out]
    return Fit(network, objective, settings, job.stage_folder(index), device), training, validation


def fitted_model(job: TrainingJob, recipe: Recipe) -> Model:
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
        base_model=job.base.card.weights if job.base else None,
    )
    weights = load_weights(job.stage_folder(last) / WEIGHTS)
    probes = [
        index for index, stage in enumerate(recipe.stages) if isinstance(stage, FitStage) and stage.is_probe
    ]
    if probes:
        probe = load_weights(job.stage_folder(probes[-1]) / WEIGHTS)
        weights |= {
            name.replace("network.", "probe."): t for name, t in probe.items() if name.startswith("network.")
        }
    card = ModelCard(
        classes=job.classes_of(recipe.fits[-1]),
        recipe=RecordedRecipe(**recipe.model_dump(mode="json", exclude=None if probes else {"encoder"})),
        layout=recipe.fits[-1].objective.layout,
        choices=[*job.choices, *(choice for index in range(last) for choice in job.choices_of(index))],
        data=data,
        history=job.history(),
    )
    return Model(card, weights)
