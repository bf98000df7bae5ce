"""Running a job's stages, and publishing the model that they leave."""

from collections import Counter
from pathlib import Path

import safetensors.torch
import torch
from filelock import FileLock

from sedcore.card import ModelCard, TrainingData
from sedcore.devices import cpu_threads, pick_device
from sedcore.features.extract import Extractor
from sedcore.losses.ctc import Ctc
from sedcore.metrics.counts import Counts, order_counts
from sedcore.metrics.scores import summarise
from sedcore.model import Model, save_weights, weights_of
from sedcore.networks.build import build_network
from sedcore.recipes.schema import FitStage
from sedcore.training.examples import Example
from sedcore.training.job import STAGE_DONE, TrainingJob
from sedcore.training.loop import CHECKPOINT, Fit

WEIGHTS = "network.safetensors"


def run_stage(job: TrainingJob, index: int, *, device: str = "auto", threads: int | None = None) -> None:
    """Run or resume one stage. The job's features must be in the store, and earlier stages done."""
    folder = job.stage_folder(index)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), cpu_threads(threads):
        if not job.is_done(index):
            _fit(job, job.recipe.stages[index], folder, pick_device(device))
            (folder / STAGE_DONE).touch()
            (folder / CHECKPOINT).unlink(missing_ok=True)


def _fit(job: TrainingJob, stage: FitStage, folder: Path, device: torch.device) -> None:
    settings = job.recipe.training_of(stage)
    torch.manual_seed(settings.seed)
    network = build_network(job.recipe, stage, len(job.classes))
    objective = Ctc(job.classes, settings)
    objective.prepare(network)
    store, held_out = job.recipe.features.store(job.work), set(job.validation)
    parts: dict[bool, list[Example]] = {False: [], True: []}
    for clip in job.clips:
        example = Example(store, clip.digest, len(store[clip.digest]), job.labels[clip.name])
        parts[clip.name in held_out].append(example)
    Fit(network, objective, settings, folder, device).run(parts[False], parts[True])
    save_weights(folder / WEIGHTS, weights_of(network))


def publish_model(job: TrainingJob, out: Path, *, device: str = "auto") -> ModelCard:
    """Write the model folder from the last stage, with its scores on the validation clips."""
    recipe = job.recipe
    network = build_network(recipe, recipe.fits[-1], len(job.classes))
    network.load_state_dict(safetensors.torch.load_file(job.stage_folder(len(recipe.stages) - 1) / WEIGHTS))
    card = ModelCard(
        classes=job.classes,
        recipe=recipe,
        data=TrainingData(
            fingerprint=job.fingerprint,
            clips=len(job.clips),
            validation_clips=len(job.validation),
            seconds=sum(clip.seconds for clip in job.clips),
            label_kinds=Counter(labels.kind for labels in job.labels.values()),
        ),
        history=job.history(),
    )
    model = Model(card, Extractor(recipe.features), network).to(pick_device(device))
    held_out = set(job.validation)
    found = model.detect_clips([clip for clip in job.clips if clip.name in held_out], job.work)
    counts = sum((order_counts(job.labels[name], estimate) for name, estimate in found.items()), Counts())
    model.card = card.model_copy(update={"validation": summarise(counts)})
    return model.save(out)
