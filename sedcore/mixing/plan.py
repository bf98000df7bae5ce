"""The seeded plan of a corpus: every choice that rendering needs, and the labels that follow."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from sedcore.audio.store import ArrayStore
from sedcore.base.errors import InputError, refuse
from sedcore.datasets.bank import Sound, bank_folds, read_bank, split_bank
from sedcore.labels.table import ClipLabels, Event, LabelTable
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import SILENT_RMS, source_store

ATTEMPTS = 200
# SoX cannot shift or stretch a sound much shorter than its own window.
SHORTEST_WITH_EFFECTS = 0.2
LABEL = attrgetter("label")


@dataclass(frozen=True)
class Excerpt:
    """A prepared source. `start` is an event's place in the clip, or the clip's place in a scene."""

    file: str
    digest: str
    start: int
    length: int
    label: str
    semitones: float = 0.0
    stretch: float = 1.0

    def at(self, start: int) -> Excerpt:
        return Excerpt(self.file, self.digest, start, self.length, self.label, self.semitones, self.stretch)


@dataclass(frozen=True)
class PlannedClip:
    split: str
    name: str
    scene: Excerpt
    events: tuple[Excerpt, ...]
    reverb: float


@dataclass(frozen=True)
class Plan:
    settings: MixSettings
    clips: list[PlannedClip]
    silent: list[str]

    def labels(self, split: str) -> LabelTable:
        rate = self.settings.sample_rate
        return {
            clip.name: ClipLabels.timed(
                Event(event.start / rate, (event.start + event.length) / rate, event.label)
                for event in clip.events
            )
            for clip in self.clips
            if clip.split == split
        }


@dataclass(frozen=True)
class Banks:
    events: list[Sound]
    scenes: list[Sound]
    skipped: list[str] = field(default_factory=list)


def read_banks(events: Path, scenes: Path, settings: MixSettings) -> Banks:
    """Read both banks, and refuse at once any that cannot give two splits."""
    skipped: list[str] = []
    banks = Banks(
        read_bank(events, unverified=settings.unverified, skipped=skipped),
        read_bank(scenes, needs_labels=False, skipped=skipped),
        skipped,
    )
    _split(banks, settings)
    return banks


def _split(banks: Banks, settings: MixSettings) -> dict[str, list[Banks]]:
    """Each split's folds. The test split has one."""
    events = split_bank(banks.events, test_fold=settings.test_fold, by_class=True)
    scenes = split_bank(banks.scenes, test_fold=settings.test_fold, by_class=False)
    for role, sides in [("event", events), ("scene", scenes)]:
        if not all(sides.values()):
            raise InputError(
                f"the {role} bank has too few recordings to keep training and testing apart; "
                f"give at least two {'of a class' if role == 'event' else 'scenes'}"
            )
    untrained = {sound.label for sound in banks.events} - {sound.label for sound in events["train"]}
    refuse([f"the class '{label}' has sounds in the test fold only" for label in sorted(untrained)])
    event_folds = bank_folds(events["train"], settings.folds, by_class=True)
    scene_folds = bank_folds(scenes["train"], settings.folds, by_class=False)
    if not all([*event_folds, *scene_folds]):
        raise InputError(f"the banks have too few recordings for {settings.folds} folds and a test split")
    training = list(map(Banks, event_folds, scene_folds, strict=True))
    return {"train": training, "test": [Banks(events["test"], scenes["test"])]}


def make_plan(banks: Banks, settings: MixSettings, work: Path) -> Plan:
    """Plan every clip from sources already in the store under `work`. Silent ones are left out."""
    events, scenes = source_store(work, "events", settings), source_store(work, "scenes", settings)
    audible = Banks(
        [sound for sound in banks.events if len(events[sound.clip.digest])],
        [sound for sound in banks.scenes if len(scenes[sound.clip.digest])],
    )
    emptied = {sound.label for sound in banks.events} - {sound.label for sound in audible.events}
    refuse([f"the class '{label}' is empty: all its files are silent" for label in sorted(emptied)])
    clips = []
    for split, folds in _split(audible, settings).items():
        by_class = (groupby(sorted(fold.events, key=LABEL), key=LABEL) for fold in folds)
        classes = [[list(sounds) for _, sounds in groups] for groups in by_class]
        for index in range(settings.split_sizes[split]):
            # A generator for each clip, so that a larger corpus begins with the smaller one.
            rng, fold = random.Random(f"{settings.seed}-{split}-{index}"), index % len(folds)
            scene = _choose_scene(rng, folds[fold].scenes, scenes, settings)
            placed = _place_events(rng, classes[fold], events, settings)
            reverb = rng.random() * settings.reverb
            clips.append(PlannedClip(split, settings.clip_name(split, index), scene, placed, reverb))
    silent = {*banks.events, *banks.scenes} - {*audible.events, *audible.scenes}
    return Plan(settings, clips, sorted(str(sound.clip.path) for sound in silent))


def _below(rng: random.Random, count: int) -> int:
    # Of Python's random methods only random() keeps its stream across versions.
    return int(rng.random() * count)


def _choose_scene(
    rng: random.Random, sounds: Sequence[Sound], store: ArrayStore, settings: MixSettings
) -> Excerpt:
    length = settings.samples(settings.clip_seconds)
    for _ in range(ATTEMPTS):
        sound = sounds[_below(rng, len(sounds))]
        scene = store[sound.clip.digest]
        start = _below(rng, len(scene) - length + 1)
        excerpt = scene[start : start + length]
        # Its first samples nearly always show that it is not silent.
        if any(part.dot(part) >= length * (SILENT_RMS / 10) ** 2 for part in (excerpt[:1024], excerpt)):
            return Excerpt(sound.clip.name, sound.clip.digest, start, length, sound.label)
    raise InputError(f"{sounds[0].clip.path} and the other scenes are almost wholly silent")


def _with_effects(rng: random.Random, sound: Sound, store: ArrayStore, settings: MixSettings) -> Excerpt:
    length = len(store[sound.clip.digest])
    strength = length >= settings.samples(SHORTEST_WITH_EFFECTS)
    semitones = settings.pitch_shift * strength * (2 * rng.random() - 1)
    stretch = settings.time_stretch ** (strength * (2 * rng.random() - 1))
    stretched = int(length * stretch)
    return Excerpt(sound.clip.name, sound.clip.digest, 0, stretched, sound.label, semitones, stretch)


def _place_events(
    rng: random.Random, classes: Sequence[Sequence[Sound]], store: ArrayStore, settings: MixSettings
) -> tuple[Excerpt, ...]:
    count = settings.min_events + _below(rng, settings.max_events - settings.min_events + 1)
    clip, gap = settings.samples(settings.clip_seconds), settings.samples(settings.min_gap_seconds)
    for _ in range(ATTEMPTS):
        # Events in one lane follow each other. With overlaps, each class has its own lane.
        lanes: dict[str, list[Excerpt]] = defaultdict(list)
        for _ in range(count):
            sounds = classes[_below(rng, len(classes))]
            event = _with_effects(rng, sounds[_below(rng, len(sounds))], store, settings)
            lanes[event.label if settings.overlap else ""].append(event)
        placed = []
        for lane in lanes.values():
            slack = clip - sum(event.length for event in lane) - gap * (len(lane) - 1)
            if slack < 0:
                break
            taken = 0
            for event, shift in zip(lane, sorted(_below(rng, slack + 1) for _ in lane), strict=True):
                placed.append(event.at(taken + shift))
                taken += event.length + gap
        else:
            return tuple(sorted(placed, key=lambda event: event.start))
    raise InputError(f"{count} events of so few classes do not fit one clip; lower max_events")
