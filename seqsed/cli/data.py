"""Commands that look at or convert users' files."""

import sys
from pathlib import Path

import click

from sedcore.labels.table import Format, LabelKind
from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_written


@click.command()
@click.argument("audio", type=PATH)
@click.option("--labels", type=PATH, multiple=True, metavar="FILE", help="A label file or folder.")
@options.label_reading
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def check(
    audio: Path,
    labels: tuple[Path, ...],
    label_kind: LabelKind | None,
    label_column: str | None,
    as_json: bool,
) -> None:
    """Summarise a data set, and list every problem in it. Exit status 2 if there is any."""
    from seqsed.operations.inspection import inspect

    found = inspect(audio, labels, label_kind, label_column)
    rates = ", ".join(f"{count} at {rate} Hz" for rate, count in sorted(found.sample_rates.items()))
    lines = [f"Audio:  {found.files} files, {found.hours:.2f} hours; {rates}"]
    if labels:
        kinds = ", ".join(f"{count} {kind}" for kind, count in found.label_kinds.items())
        lines.append(
            f"Labels: {found.labelled_files} files ({kinds or 'none'}), {found.labelled_hours:.2f} hours, "
            f"{len(found.classes)} classes; {found.files_with_no_events} files have no events"
        )
    if found.classes:
        width = max(map(len, ["class", *found.classes]))
        lines += ["", f"{'class':{width}}  {'events':>7}  {'files':>6}  {'seconds':>8}"]
        for label, row in found.classes.items():
            seconds = "" if row.seconds is None else f"{row.seconds:.1f}"
            lines.append(f"{label:{width}}  {row.events:7}  {row.files:6}  {seconds:>8}{'  rare' * row.rare}")
    lines += ["", *(f"note: {note}" for note in found.notes), *(f"problem: {p}" for p in found.problems)]
    lines.append(f"{len(found.problems) or 'No'} problem{'s' * (len(found.problems) != 1)}.")
    click.echo(found.model_dump_json(indent=2) if as_json else "\n".join(line.rstrip() for line in lines))
    sys.exit(2 if found.problems else 0)


@click.command()
@click.argument("labels", type=PATH)
@click.option("--out", type=PATH, required=True, help="A file, a folder for a file to each recording, or -.")
@options.overwrite
@options.form
@click.option("--kind", type=options.LABEL_KINDS, help="A poorer kind to reduce the labels to.")
@click.option("--audio", type=PATH, help="The recordings, for their full names and their lengths.")
@options.min_confidence
@options.label_reading
def convert(
    labels: Path,
    out: Path,
    format: Format | None,
    kind: LabelKind | None,
    audio: Path | None,
    min_confidence: float,
    label_kind: LabelKind | None,
    label_column: str | None,
    overwrite: bool,
) -> None:
    """Write a label file or folder in another format, or as a poorer kind."""
    from sedcore.audio.find import find_audio
    from sedcore.audio.survey import survey
    from sedcore.base.errors import refuse
    from sedcore.base.outputs import Guard
    from sedcore.labels.checks import rows_without_audio
    from sedcore.labels.names import Loose, matched, stem
    from sedcore.labels.read import label_files, read_labels
    from sedcore.labels.table import confident, poorest_kind
    from sedcore.labels.write import ENDINGS, Extent, format_of, write_labels

    table, extent = (
        confident(read_labels(labels, kind=label_kind, column=label_column), min_confidence),
        Extent(),
    )
    guard = Guard(label_files(labels), overwrite)
    if audio:
        table = matched(table, paths := find_audio(audio))
        refuse(rows_without_audio(table, paths, audio))
        guard = guard.reading(*paths.values())
        clips = survey({name: paths[name] for name in table})
        top_hz = min((clip.sample_rate / 2 for clip in clips), default=extent.top_hz)
        extent = Extent({clip.name: clip.seconds for clip in clips}, top_hz)
    bare = {name for name in table if isinstance(name, Loose) and stem(name) == name}
    if bare and format_of(out, format) not in ENDINGS:
        click.echo(
            "The labels name no audio, so the names end in .wav; --audio finds the true ones.", err=True
        )
        table = {f"{name}.wav" if name in bare else name: given for name, given in table.items()}
    kept = write_labels(out, table, kind or poorest_kind(table), format, extent, guard)
    print_written(out)
    exit_if_skipped(kept)


@click.command()
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The ONNX file to write.")
@options.overwrite
def export(model: Path, out: Path, overwrite: bool) -> None:
    """Write a model as ONNX, from waveform to frame scores."""
    from sedcore.base.outputs import Guard
    from sedcore.models.export import export_onnx
    from sedcore.models.model import Model
    from seqsed.storage.registry import model_files

    export_onnx(Model.load(model, device="cpu"), out, Guard(model_files(model), overwrite))
    print_written(out)
