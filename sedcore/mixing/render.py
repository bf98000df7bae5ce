"""Rendering a plan to audio and label files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sedcore.audio.probe import Probes, probe_written
from sedcore.audio.store import ArrayStore
from sedcore.audio.write import encoded
from sedcore.base.files import cache_key, json_bytes, read_json, remove_partial_files, write_bytes
from sedcore.base.folders import CORPUS, LABEL_FILES
from sedcore.base.objects.path import as_path
from sedcore.base.outputs import Guard
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels
from sedcore.mixing.plan import Plan, PlannedClip
from sedcore.mixing.scaper_engine import ScaperEngine
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import rms, source_store

PEAK = 0.9


def render_clip(clip: PlannedClip, events: ArrayStore, scenes: ArrayStore, snr_db: float) -> np.ndarray:
    """One mixture, shape (samples,), scaled as a whole so that it cannot clip."""
    scene = scenes[clip.scene.digest][clip.scene.start : clip.scene.start + clip.scene.length]
    mixture = scene * np.float32(10 ** (-snr_db / 20) / rms(scene))
    for event in clip.events:
        mixture[event.start : event.start + event.length] += events[event.digest]
    mixture *= PEAK / max(mixture.max(), -mixture.min())
    return mixture


def audio_path(out: Path, clip: PlannedClip) -> Path:
    return out.joinpath(clip.split, "audio", clip.name)


def _jams_path(out: Path, split: str, name: str) -> Path:
    return (out / split / "jams" / name).with_suffix(".jams")


def write_clips(clips: Sequence[PlannedClip], settings: MixSettings, work: Path, out: Path) -> Probes:
    events, scenes = source_store(work, "events", settings), source_store(work, "scenes", settings)
    scaper = ScaperEngine(events, scenes, settings, out) if settings.engine == "scaper" else None
    written: Probes = {}
    for clip in clips:
        if scaper:
            mixture = scaper.render(clip, _jams_path(out, clip.split, clip.name))
        else:
            mixture = render_clip(clip, events, scenes, settings.snr_db)
        mixture *= 32767
        samples, path = np.rint(mixture, out=mixture).astype(np.int16), audio_path(out, clip)
        content = encoded(samples, settings.sample_rate)
        write_bytes(path, content, durable=False)
        written |= probe_written(path, content, len(samples), settings.sample_rate)
    guard = Guard().within(out)
    guard.record({as_path(name): digest for name, (*_, digest) in written.items()})
    guard.adopt(*(_jams_path(out, clip.split, clip.name) for clip in clips if scaper))
    return written


def save_plan(plan: Plan, out: Path, guard: Guard | None = None) -> list[PlannedClip]:
    """Save the plan and its labels, remove clips that another plan left, and return those to render."""
    guard, path = CORPUS.claim(out, guard or Guard()), out / CORPUS.sign
    stale = [file for file in _files_of_other_plan(path, plan) if file.exists()] if path.exists() else []
    # Clips are recorded a shard at a time, so a stopped run leaves some that only its plan names.
    guard.check(*filter(guard.is_recorded, stale))
    for file in stale:
        file.unlink()
    guard.write(path, json_bytes(plan))
    for split in plan.settings.split_sizes:
        remove_partial_files(out / split / "audio")
        labels = plan.labels(split)
        for kind in map(LabelKind, LABEL_FILES):
            write_labels(out / split / LABEL_FILES[kind], labels, kind, guard=guard)
    present = {file.parts[-3::2] for file in out.glob("*/audio/*")}
    return [clip for clip in plan.clips if (clip.split, clip.name) not in present]


def _files_of_other_plan(path: Path, plan: Plan) -> Iterator[Path]:
    """The audio and JAMS files of the plan saved at `path` that `plan` has no use for."""
    sound = plan.settings.model_dump(exclude={"clips", "test_share"})
    wanted = {cache_key(sound, clip) for clip in plan.clips}
    old = read_json(path)
    old_sound = {name: old["settings"].get(name) for name in sound}
    for clip in old["clips"]:
        if cache_key(old_sound, clip) not in wanted:
            yield path.parent / clip["split"] / "audio" / clip["name"]
            yield _jams_path(path.parent, clip["split"], clip["name"])
