"""The rules by which `auto` fits itself to the audio and the labels."""

import math
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sedcore.audio.probe import Clip
from sedcore.audio.read import read_audio
from sedcore.features.activity import band_floor, cluster_energy
from sedcore.features.settings import EncoderSettings
from sedcore.features.silence import SilenceSettings, silence_filled
from sedcore.features.spectra import power_spectra
from sedcore.labels.chain import OVERLAPPING_SHARE, chain_of, overlapping_share
from sedcore.labels.table import LabelKind, LabelTable, classes_of
from sedcore.models.decoding.durations import TYPICAL
from sedcore.models.decoding.settings import FITTED_DECODER_VALUES
from sedcore.models.decoding.spans import runs
from sedcore.models.history import Choice
from sedcore.models.overrides import value_at
from sedcore.training.recipes.load import load_recipe
from sedcore.training.recipes.schema import Recipe
from sedcore.training.settings import TrainingSettings

SAMPLED_CLIPS, MEASURING_THREADS = 100, 2
# Of each clip; fewer clips give more each.
SAMPLED_SECONDS, MOST_SAMPLED_SECONDS = 30, 900
FLOOR_SECONDS = 10
PROBE_WINDOW_SECONDS = 0.016
PROBE_BANDS = 32
RATES = (16_000, 24_000, 32_000, 48_000, 96_000, 192_000)
KEPT_POWER = 0.99
USABLE_BAND = 0.45
LONGEST_FRAME_MS = 64
# A window holds this many periods of the events' middle frequency, but at most this share of an event.
WINDOW_PERIODS, WINDOW_SHARE = 12, 0.25
# Sounds are faint if a clip's loud frames have less than this many times the power of its others.
FAINT_CONTRAST = 4
# Steps are a factor times events ** (1 / 2) times classes ** (1 / 4), between the fewest and the most.
DETECTOR_STEPS = (20, 600, 40_000)
ALIGNER_STEPS = (9, 400, 8000)
# The aligner network gains little from more of one clip's events than this.
ALIGNER_CLIP_EVENTS = 4
ALIGNER_BATCH_FRAMES = 2500
VALIDATION_EVENTS, VALIDATION_CLIPS, VALIDATION_SHARES = 300, 20, (0.05, 0.12)
EXPLAINED_RANGE = (0.8, 0.93)
IN_NOISE_AND_QUIET = {
    "stages.aligner.objective.vote_weight": (1.5, 16),
    "stages.alignment.search.frame_bonus": (1, 0),
    "decoder.frame_bonus": (2, 1),
}
# With less time than this for each of the detector's steps, small networks that step often learn more.
HURRIED_STEP_SECONDS = 0.04
IN_A_HURRY = {
    "features.bands": 64,
    "network.channels": [8, 16, 32, 48],
    "network.width": 96,
    "network.dilations": [1, 3],
    "network.dropout": 0,
    "training.learning_rate": 0.012,
    "stages.detector.objective.crop_frames": 64,
    "stages.aligner.time_share": 0.25,
    "stages.aligner.network.channels": [8, 16, 32],
    "stages.aligner.network.width": 64,
    "stages.aligner.training.optimiser": "muon",
    "stages.aligner.training.learning_rate": 0.02,
    "stages.aligner.training.batch_size": 8,
    "stages.alignment.duration_rounds": 1,
    "stages.alignment.rounds": 0,
}


class ClipStatistics(NamedTuple):
    """Statistics of one clip from its energy alone: a typical event's length, and how high events reach.

    `explained` is 1 if it finds one loud stretch for each labelled event, and nothing else. `contrast` is
    the power of the loud frames over that of the others.
    """

    event_seconds: float
    explained: float
    contrast: float
    median_hz: float
    top_hz: float


def adapted_recipe(
    name: str,
    changes: Sequence[str],
    clips: Sequence[Clip],
    table: LabelTable,
    unlabelled: Sequence[Clip],
    kept: Sequence[str],
    encoder: EncoderSettings | None = None,
) -> tuple[Recipe, list[Choice]]:
    """A recipe that builds on `auto`, fitted to the data, and the choices that the user left standing."""
    with_events = sorted((clip for clip in clips if table[clip.name].labels), key=lambda clip: clip.content)
    sampled = with_events[:SAMPLED_CLIPS]
    seconds = min(MOST_SAMPLED_SECONDS, SAMPLED_SECONDS * SAMPLED_CLIPS / len(sampled))
    with ThreadPoolExecutor(MEASURING_THREADS) as threads:
        found = threads.map(
            lambda clip: _clip_statistics(clip, len(table[clip.name].labels), seconds), sampled
        )
        measured = dict(zip(sampled, found, strict=True))
    sample_rate = _sample_rate(measured)
    unlabelled_ratio = sum(clip.seconds for clip in unlabelled) / sum(clip.seconds for clip in clips)
    steps = _steps(table, unlabelled_ratio)

    def with_choices(choices: Sequence[Choice]) -> Recipe:
        return load_recipe(name, changes, chosen=[*(f"{c.setting}={c.value}" for c in choices), *kept])

    hurry = _hurry(with_choices([sample_rate, *steps]).training)
    framing = _framing(clips, table, measured, sample_rate.value, bool(hurry))
    batches = _batches(clips, framing[0].value * framing[-1].value)
    trust = _trust_in_energy(measured)
    made = [sample_rate, *framing, *steps, batches, _validation(table), *trust, _overlap(table), *hurry]
    choices = list({choice.setting: choice for choice in made}.values())
    recipe = with_choices(choices)
    idle = set() if unlabelled else {"labelling", "student"}
    if all(labels.kind is LabelKind.TIMED for labels in table.values()):
        idle |= {"aligner", "alignment"}
    if encoder:
        clock = recipe.features.clock.strided(recipe.network.stride)
        encoder = encoder.model_copy(
            update={"sample_rate": clock.sample_rate, "hop_ms": 1000 * clock.frame_seconds}
        )
    else:
        idle |= {fit.name for fit in recipe.fits if fit.is_probe}
    stages = tuple(stage for stage in recipe.stages if stage.name not in idle)
    recipe = recipe.model_copy(update={"stages": stages, "encoder": encoder})
    values = recipe.model_dump(mode="json")
    return recipe, [choice for choice in choices if value_at(values, choice.setting) == choice.value]


def fitted_decoder_fields(name: str, changes: Sequence[str]) -> list[str]:
    """The decoder's settings that neither a recipe file nor `changes` has set."""
    first, last = (
        load_recipe(name, changes, chosen=[f"decoder.{f}={v[end]}" for f, v in FITTED_DECODER_VALUES.items()])
        for end in (0, -1)
    )
    return [f for f in FITTED_DECODER_VALUES if getattr(first.decoder, f, 0) != getattr(last.decoder, f, 0)]


def _batches(clips: Sequence[Clip], frame_ms: float) -> Choice:
    seconds = statistics.median(clip.seconds for clip in clips)
    # A long clip is learned in pieces.
    seconds = FLOOR_SECONDS if seconds > SAMPLED_SECONDS else seconds
    size = min(16, max(2, round(ALIGNER_BATCH_FRAMES * frame_ms / (1000 * seconds))))
    reason = f"for clips of {seconds:.1f} s"
    return Choice(setting="stages.aligner.training.batch_size", value=size, reason=reason)


def _validation(table: LabelTable) -> Choice:
    events = sum(len(labels.labels) for labels in table.values())
    wanted = max(VALIDATION_EVENTS / events, VALIDATION_CLIPS / len(table))
    share = round(float(np.clip(wanted, *VALIDATION_SHARES)), 2)
    return Choice(
        setting="training.validation_share", value=share, reason=f"to fit the decoder, of {events} events"
    )


def _steps(table: LabelTable, unlabelled_ratio: float) -> list[Choice]:
    auto = load_recipe("auto")
    epochs = {fit.name: auto.training_of(fit).epochs for fit in auto.fits}
    labelled, classes = sum(len(labels.labels) for labels in table.values()), len(classes_of(table))
    aligned = min(labelled, ALIGNER_CLIP_EVENTS * len(table))
    with_pseudo_labels = round(labelled * (1 + unlabelled_ratio))
    choices = []
    for stage, section, events, (factor, fewest, most) in [
        ("aligner", "stages.aligner.training", aligned, ALIGNER_STEPS),
        ("detector", "training", labelled, DETECTOR_STEPS),
        ("student", "stages.student.training", with_pseudo_labels, DETECTOR_STEPS),
    ]:
        steps = math.ceil(min(most, max(fewest, factor * events**0.5 * classes**0.25)) / epochs[stage])
        reason = f"for {events} events of {classes} classes"
        choices.append(Choice(setting=f"{section}.epoch_steps", value=steps, reason=reason))
    return choices


def _hurry(training: TrainingSettings) -> list[Choice]:
    steps = training.epochs * (training.epoch_steps or 0)
    if not training.max_minutes or 60 * training.max_minutes >= HURRIED_STEP_SECONDS * steps:
        return []
    reason = f"{training.max_minutes:.2g} min is short for {steps} steps"
    return [Choice(setting=setting, value=value, reason=reason) for setting, value in IN_A_HURRY.items()]


def _power_spectra(samples: np.ndarray, size: int) -> np.ndarray:
    """Shape (frames, size / 2), from windows of `size` samples that overlap by half."""
    spectra = np.concatenate([block[:, 1:] for block in power_spectra(samples, np.hanning(size), size // 2)])
    return silence_filled(spectra, samples, size // 2, size, SilenceSettings())


# A command plans once to fail early, and its flow plans again.
@lru_cache(SAMPLED_CLIPS)
def _clip_statistics(clip: Clip, events: int, most_seconds: float) -> ClipStatistics:
    rate, seconds = clip.sample_rate, min(clip.seconds, most_seconds)
    samples = read_audio(clip.path, sample_rate=rate, start=clip.start, max_seconds=seconds)
    size = min(1024, max(2 * PROBE_BANDS, 2 ** round(math.log2(PROBE_WINDOW_SECONDS * rate))))
    spectra = _power_spectra(samples, size)
    # Bands that widen with frequency, roughly as mel bands do.
    edges = np.unique((np.linspace(0, 1, PROBE_BANDS, endpoint=False) ** 2 * spectra.shape[1]).astype(int))
    decibels = 10 * np.log10(np.add.reduceat(spectra, edges, axis=1) + 1e-16)
    floor_rows = round(FLOOR_SECONDS * rate / (size // 2)) if seconds > SAMPLED_SECONDS else None
    is_loud = cluster_energy(decibels, 2, floor_rows).repeat(2)[: len(decibels)] > 0
    if not is_loud.any():
        return ClipStatistics(clip.seconds / events, explained=0, contrast=1, median_hz=0, top_hz=0)
    seen = math.ceil(events * seconds / clip.seconds)
    stretches = np.sort([end - start for start, end, loud in runs(is_loud.astype(int)) if loud])[::-1]
    found = min(seen, int((stretches >= is_loud.sum() / seen / 4).sum()))
    quiet = 0 if is_loud.all() else spectra[~is_loud].mean()
    excess = np.maximum(spectra[is_loud].mean(axis=0) - 3 * band_floor(spectra), 0).cumsum()
    median_bin, top_bin = 1 + np.searchsorted(excess, np.array([0.5, KEPT_POWER]) * excess[-1])
    return ClipStatistics(
        event_seconds=float(is_loud.mean() * clip.seconds / events),
        explained=float(stretches[:seen].sum() / is_loud.sum() * found / seen),
        contrast=float(spectra[is_loud].mean() / (quiet + 1e-16)),
        median_hz=float(median_bin * clip.sample_rate / size),
        top_hz=float(top_bin * clip.sample_rate / size),
    )


def _sample_rate(measured: dict[Clip, ClipStatistics]) -> Choice:
    top = float(np.quantile([own.top_hz for own in measured.values()], 0.9))
    native = statistics.median_low(clip.sample_rate for clip in measured)
    rate = min(native, next((rate for rate in RATES if top <= USABLE_BAND * rate), native))
    reason = f"events reach {top / 1000:.1f} kHz, in audio recorded at {native / 1000:g} kHz"
    return Choice(setting="features.sample_rate", value=rate, reason=reason)


def _event_seconds(measured: dict[Clip, ClipStatistics], table: LabelTable) -> float:
    """A typical event's length: from times if enough are given, or else foreground time over events."""
    timed = [e.offset - e.onset for labels in table.values() for e in labels.events if e.offset > e.onset]
    if timed and (len(timed) >= 20 or all(labels.kind is LabelKind.TIMED for labels in table.values())):
        return statistics.median(timed)
    return statistics.median(own.event_seconds for own in measured.values())


def _framing(
    clips: Sequence[Clip],
    table: LabelTable,
    measured: dict[Clip, ClipStatistics],
    sample_rate: int,
    is_hurried: bool,
) -> list[Choice]:
    event_ms = 1000 * _event_seconds(measured, table)
    median_hz = statistics.median(
        [own.median_hz for own in measured.values() if own.median_hz] or [sample_rate / 4]
    )
    resolving_window = _power_of_two(min(1000 * WINDOW_PERIODS / median_hz, WINDOW_SHARE * event_ms))
    frame = min(LONGEST_FRAME_MS, max(_power_of_two(event_ms / TYPICAL), resolving_window / 2))
    finest_window = min(8.0, 256_000 / sample_rate)
    if statistics.median(own.contrast for own in measured.values()) < FAINT_CONTRAST:
        # Noise blurs a boundary over the window, so finer frames would only cost the network its context.
        frame = max(frame, min(2 * frame, _power_of_two(finest_window)))
    # A few dense clips get finer frames, but one wrong row does not: it is refused by name.
    densities = [chain_of(table[clip.name]).frames_needed / clip.seconds for clip in clips]
    while frame * np.quantile(densities, 0.98, method="lower") > 500:
        frame /= 2
    shortest_window = max(finest_window, min(resolving_window, 2 * frame))
    frame = max(frame, shortest_window / 2)
    stride = 4 if frame / 2 >= shortest_window and not is_hurried else 2
    window = max(frame / 2, shortest_window)
    bands = 128 if window * sample_rate >= 512_000 else 64
    typical = f"events last about {event_ms:.0f} ms, and centre on {median_hz:,.0f} Hz"
    return [
        Choice(setting="features.hop_ms", value=frame / stride, reason=typical),
        Choice(setting="features.window_ms", value=window, reason=typical),
        Choice(setting="features.bands", value=bands, reason="as many as that window can tell apart"),
        Choice(
            setting="network.stride",
            value=stride,
            reason=f"for frames of {frame:g} ms; the detector's context is a fixed number of them",
        ),
    ]


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value))


def _trust_in_energy(measured: dict[Clip, ClipStatistics]) -> list[Choice]:
    """Noise masks an event's faint parts, so lean towards long events. In quiet, echoes prolong it."""
    explained = statistics.fmean(own.explained for own in measured.values())
    return [
        Choice(
            setting=setting,
            value=round(float(np.interp(explained, EXPLAINED_RANGE, values)), 1),
            reason=f"energy alone finds {explained:.0%} of the labelled events",
        )
        for setting, values in IN_NOISE_AND_QUIET.items()
    ]


def _overlap(table: LabelTable) -> Choice:
    share = overlapping_share(table)
    reason = f"the labels show {share:.0%} of events overlapping another class"
    return Choice(setting="decoder.overlap", value=share > OVERLAPPING_SHARE, reason=reason)
