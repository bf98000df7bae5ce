"""Write labels in another format, or as a poorer kind."""

from pathlib import Path
from typing import NamedTuple

from sedcore.audio.find import find_audio
from sedcore.audio.probe import probe_clips
from sedcore.base.errors import refuse
from sedcore.base.outputs import Guard
from sedcore.labels.checks import rows_without_audio
from sedcore.labels.names import Loose, matched, stem
from sedcore.labels.read import label_files, read_labels
from sedcore.labels.render import Extent
from sedcore.labels.table import Format, LabelKind, confident, poorest_kind
from sedcore.labels.write import ENDINGS, Destination
from seqsed.operations.base import Executor, Observer, fields


class Request(fields.ReadsLabels):
    """`audio` gives the recordings' full names and their lengths."""

    labels: fields.LabelSource
    out: Path
    format: Format | None = None
    kind: LabelKind | None = None
    audio: Path | None = None
    min_confidence: fields.Thresholds = {}
    overwrite: bool = False


class Plan(NamedTuple):
    destination: Destination
    files: dict[Path, bytes]
    guesses_names: bool


def plan(request: Request) -> Plan:
    table = read_labels(request.labels, kind=request.label_kind, column=request.label_column)
    table, extent = confident(table, request.min_confidence), Extent()
    guard = Guard(label_files(request.labels), request.overwrite)
    if request.audio:
        table = matched(table, paths := find_audio(request.audio))
        refuse(rows_without_audio(table, paths, request.audio))
        guard, clips = guard.reading(*paths.values()), probe_clips({name: paths[name] for name in table})
        top_hz = min((clip.sample_rate / 2 for clip in clips), default=extent.top_hz)
        extent = Extent({clip.name: clip.seconds for clip in clips}, top_hz)
    destination = Destination.of(request.out, request.format, len(table), guard)
    bare = {name for name in table if isinstance(name, Loose) and stem(name) == name}
    if guesses_names := bool(bare) and destination.form not in ENDINGS:
        table = {f"{name}.wav" if name in bare else name: given for name, given in table.items()}
    files = destination.files(table, request.kind or poorest_kind(table), extent)
    destination.check(table, files.get(request.out))
    return Plan(destination, files, guesses_names)


def run(plan: Plan, executor: Executor, observer: Observer) -> list[str]:
    """Returns why each file that somebody has edited was left as it is."""
    if plan.guesses_names:
        observer.say("The labels name no audio, so the names end in .wav; --audio finds the true ones.")
    return plan.destination.write(plan.files)
