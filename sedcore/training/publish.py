"""The model that a job's stages leave: judged on the validation clips, calibrated and saved."""

from collections import Counter
from pathlib import Path

from sedcore.audio.sharding import first_within
from sedcore.base.devices import pick_device
from sedcore.base.errors import SeqsedError
from sedcore.features.extract import store_features
from sedcore.labels.table import LabelTable
from sedcore.metrics.chance import against_chance
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import tally
from sedcore.metrics.scores import summarise
from sedcore.models.card import ModelCard
from sedcore.models.drift import Profile
from sedcore.models.model import Model
from sedcore.models.recordings import detect_stored, stored_results
from sedcore.training.assessment import assess, can_vouch, fit_calibration, match, without_untested_tags
from sedcore.training.decoder_fit import fit_model_decoder
from sedcore.training.job import TrainingJob
from sedcore.training.memory import Memory
from sedcore.training.recipes.schema import KEEP_ANY_MODEL
from sedcore.training.stages import fitted_model, run_stage

PROFILE_CLIPS, PROFILE_SECONDS = 400, 4000
TOLERANCE_FRAMES = 2


def run_job(job: TrainingJob, out: Path, *, device: str = "auto") -> ModelCard:
    """Train in this process: the features that are missing, each stage, and then the model in `out`.

    Example:
        >>> job = plan_training(read_corpus(Path("audio"), [Path("order.tsv")]), Path("work"))
        >>> run_job(job, Path("model")).classes
    """
    store_missing_features(job)
    for index in range(len(job.recipe.stages)):
        run_stage(job, index, device=device)
    return publish_model(job, out, device=device)


def store_missing_features(job: TrainingJob) -> None:
    for front_end in job.recipe.front_ends:
        if missing := front_end.store(job.work).missing(job.all_clips):
            store_features(missing, front_end, job.work)


def publish_model(job: TrainingJob, out: Path, *, device: str = "auto") -> ModelCard:
    """Write the model folder from the last stage."""
    model = fitted_model(job, job.recipe).to(pick_device(device))
    learned = job.labels_before(len(job.recipe.stages))
    fit_model_decoder(job, model, learned)
    model.card = _validated(job, model, learned)
    shuffled = sorted(job.clips, key=lambda clip: clip.content)[:PROFILE_CLIPS]
    sample = first_within(shuffled, PROFILE_SECONDS, lambda clip: clip.seconds)
    results = stored_results(model, sorted(sample, key=lambda clip: clip.seconds), job.work)
    model.card = model.card.model_copy(update={"profile": Profile.of(list(results.values()))})
    card = model.save(out)
    if job.recipe.adapts:
        _memory(job, model, learned).write(out, card)
    return card


def _validated(job: TrainingJob, model: Model, learned: LabelTable) -> ModelCard:
    """The card with what the validation clips show. `learned` are the labels that the last stage read."""
    clips, names = job.validation_clips, set(job.validation)
    held_out, found = (
        {clip.name: job.labels[clip.name] for clip in clips},
        detect_stored(model, clips, job.work),
    )
    test = against_chance(list(held_out.values()), [found[name] for name in held_out])
    if job.recipe.must_learn and not test.passed:
        raise SeqsedError(
            f"the model learned nothing, and was not saved: it finds the labels of {len(held_out)} held-out "
            f"clips with an F of {test.score:.0%}, and ignoring the audio gives {test.chance:.0%}. "
            "Check that each row names its own file, label more clips, or train for longer; "
            f"--set {KEEP_ANY_MODEL} keeps such a model"
        )
    counts = tally(held_out, found, ScoringSettings(), {clip.name: clip.seconds for clip in clips}).counts
    matches = match(
        without_untested_tags({name: learned[name] for name in held_out}, held_out),
        without_untested_tags(found, held_out),
        TOLERANCE_FRAMES * model.clock.frame_seconds,
    )
    trained_on = Counter(
        label for name, own in job.labels.items() if name not in names for label in own.labels
    )
    vouches = can_vouch(held_out)
    judgement = {
        "validation": summarise(counts) if clips else {},
        "assessment": assess(matches, job.classes, trained_on, has_learned=test.passed, vouches=vouches),
        "calibration": fit_calibration(matches, job.classes, vouches=vouches),
    }
    return model.card.model_copy(update=judgement)


def _memory(job: TrainingJob, model: Model, learned: LabelTable) -> Memory:
    held_out = set(job.validation)
    examples = job.examples({name: learned[name] for name in learned.keys() & job.labels.keys() - held_out})
    earlier = Memory.read(job.base.folder, job.base.card) if job.base else None
    return Memory.of(list(examples.values()), model.clock, model.network.stride, earlier)
