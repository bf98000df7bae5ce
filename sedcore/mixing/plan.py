"""The seeded plan of a corpus: every choice that rendering needs, and the labels that follow."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sedcore.errors import InputError, refuse
from sedcore.labels.table import ClipLabels, Event, LabelTable
from sedcore.mixing.bank import Sound, read_bank, split_bank
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import SILENT_RMS, rms, source_store
from sedcore.store import ArrayStore

ATTEMPTS = 200


@dataclass(frozen=True)
class Excerpt:
    """A prepared source. `start` is an event's place in the clip, or the clip's place in a scene."""

    file: str
    digest: str
    start: int
    length: int
    label: str


@dataclass(frozen=True)
class PlannedClip:
    split: str
    name: str
    scene: Excerpt
    events: tuple[Excerpt, ...]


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


def read_banks(events: Path, scenes: Path, settings: MixSettings) -> Banks:
    """Read both banks, and refuse at once any that cannot give two splits."""
    banks = Banks(read_bank(events), read_bank(scenes, needs_labels=False))
    _split(banks, settings)
    return banks


def _split(banks: Banks, settings: MixSettings) -> dict[str, Banks]:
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
    return {split: Banks(events[split], scenes[split]) for split in events}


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
    for split, side in _split(audible, settings).items():
        by_class = defaultdict(list)
        for sound in sorted(side.events, key=lambda sound: sound.label):
            by_class[sound.label].append(sound)
        for index in range(settings.split_sizes[split]):
            # A generator for each clip, so that a larger corpus begins with the smaller one.
            rng = random.Random(f"{settings.seed}-{split}-{index}")
            scene = _choose_scene(rng, side.scenes, scenes, settings)
            placed = _place_events(rng, list(by_class.values()), events, settings)
            clips.append(PlannedClip(split, f"{split}_{index:05d}.wav", scene, placed))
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
        if rms(scene[start : start + length : 17]) >= SILENT_RMS / 10:
            return Excerpt(sound.clip.name, sound.clip.digest, start, length, sound.label)
    raise InputError(f"{sounds[0].clip.path} and the other scenes are almost wholly silent")


def _place_events(
    rng: random.Random, classes: Sequence[Sequence[Sound]], store: ArrayStore, settings: MixSettings
) -> tuple[Excerpt, ...]:
    count = settings.min_events + _below(rng, settings.max_events - settings.min_events + 1)
    clip, gap = settings.samples(settings.clip_seconds), settings.samples(settings.min_gap_seconds)
    for _ in range(ATTEMPTS):
        # Events in one lane follow each other. With overlaps, each class has its own lane.
        lanes: dict[str, list[tuple[Sound, int]]] = defaultdict(list)
        for _ in range(count):
            sounds = classes[_below(rng, len(classes))]
            sound = sounds[_below(rng, len(sounds))]
            lanes[sound.label if settings.overlap else ""].append((sound, len(store[sound.clip.digest])))
        placed = []
        for lane in lanes.values():
            slack = clip - sum(length for _, length in lane) - gap * (len(lane) - 1)
            if slack < 0:
                break
            taken = 0
            for (sound, length), shift in zip(
                lane, sorted(_below(rng, slack + 1) for _ in lane), strict=True
            ):
                placed.append(Excerpt(sound.clip.name, sound.clip.digest, taken + shift, length, sound.label))
                taken += length + gap
        else:
            return tuple(sorted(placed, key=lambda event: event.start))
    raise InputError(f"{count} events of so few classes do not fit one clip; lower max_events")
