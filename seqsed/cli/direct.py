"""Commands that call sedcore directly, with no service to start."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sedcore.base.errors import InputError
from sedcore.labels.table import Format, LabelKind
from seqsed import workers
from seqsed.cli import options
from seqsed.cli.options import PATH
from seqsed.cli.output import exit_if_skipped, print_scores, print_written
from seqsed.cli.service import set_schedule

if TYPE_CHECKING:
    from seqsed.operations.detection.delivery import Delivery

LISTED_CLIPS = 10


@click.command()
@click.argument("model", type=PATH)
@click.argument("audio", type=PATH, nargs=-1, required=True)
@click.option(
    "--out",
    type=PATH,
    required=True,
    metavar="FILE",
    help="Where to write the events, or - for standard output.",
)
@options.overwrite
@options.form
@options.channel
@options.min_confidence
@click.option(
    "--report",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Also write a page with a timeline and playable events.  [default: beside --out]",
)
@click.option("--scores", type=PATH, metavar="DIR", help="Also write frame scores, for sed_scores_eval.")
@click.option("--inbox", is_flag=True, help="Do each file once, when it is complete, and keep earlier rows.")
@options.cron
@options.changes("decoder.distance=euclidean")
@options.device
@options.cluster
def detect(scores: Path | None, cron: str | None, **given: Any) -> None:
    """Find events in audio files or folders. MODEL may be a registry, for its champion."""
    from sedcore.audio.find import find_all_audio
    from sedcore.base.outputs import Guard
    from seqsed.operations.detection.batch import Batch
    from seqsed.operations.detection.delivery import Delivery, report_beside
    from seqsed.storage.registry import model_files

    out, inbox = given["out"], given["inbox"] or bool(cron)
    if given["report"] is not None:
        given["report"] = Path(given["report"] or report_beside(out))
    is_flow = inbox or given["workers"] or given["scheduler"]
    if scores and is_flow:
        raise InputError("--scores does not go with --inbox, --cron, --workers or --scheduler")
    if cron and given["overwrite"]:
        raise InputError("--overwrite does not go with --cron, whose every run would then undo corrections")
    if cron == "off":
        return set_schedule("detect", cron, out, {})
    paths = find_all_audio(given["audio"], may_be_empty=inbox)
    batch = Batch.of(given["model"], out, changes=given["changes"], channel=given["channel"], inbox=inbox)
    guard = Guard([*paths.values(), *model_files(given["model"])], given["overwrite"])
    delivery = Delivery(batch, paths, out, given["format"], given["min_confidence"], given["report"], guard)
    delivery.check()
    if cron:
        return set_schedule("detect", cron, out, given | {"inbox": True})
    if is_flow:
        from seqsed.services.server import prefect_server

        with prefect_server(workers.DETECTING, given["scheduler"]):
            from seqsed.flows.detect import detect

            skipped = detect(**given)
    else:
        skipped = _detect_here(delivery, given["device"], scores)
    print_written(out, given["report"])
    return exit_if_skipped(skipped)


def _detect_here(delivery: Delivery, device: str, scores: Path | None) -> list[str]:
    from seqsed.console import step
    from seqsed.turns import own_turn

    batch, paths = delivery.batch, delivery.audio
    with own_turn(delivery.out), step("Detect") as current:
        pending = paths if scores else batch.pending(paths)
        batch.run(
            pending, device=device, scores_folder=scores, guard=delivery.guard, on_progress=current.update
        )
        table, skipped = delivery.hand_over(batch.outcome(paths, pending))
        events = sum(len(labels.events) for labels in table.values())
        resumed = f", {len(paths) - len(pending)} of them from an earlier run" if pending != paths else ""
        current.summary = f"{events} events in {len(table)} files{resumed}"
    return skipped


@click.command()
@click.argument("model", type=PATH)
@click.argument("audio", type=PATH)
@click.option("--labels", type=PATH, required=True, metavar="FILE", help="Sequences, boundaries or tags.")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="Where to write the timed labels.")
@options.channel
@options.overwrite
@options.form
@options.label_reading
@options.device
def align(
    model: Path,
    audio: Path,
    labels: Path,
    out: Path,
    format: Format | None,
    label_kind: LabelKind | None,
    label_column: str | None,
    device: str,
    channel: int | None,
    overwrite: bool,
) -> None:
    """Give times to labels that have none, and list the clips whose labels fit worst."""
    from sedcore.audio.find import find_audio
    from sedcore.base.errors import refuse
    from sedcore.base.outputs import Guard, is_standard_output
    from sedcore.labels.checks import rows_without_audio
    from sedcore.labels.read import label_files, read_labels_for
    from sedcore.labels.write import Destination, Extent
    from seqsed.storage.registry import model_files

    paths = find_audio(audio)
    given = read_labels_for(paths, [labels], label_kind, label_column)
    guard = Guard([*label_files(labels), *paths.values(), *model_files(model)], overwrite)
    (destination := Destination.of(out, format, len(given), guard)).check(given)
    refuse(rows_without_audio(given, paths, audio))

    from sedcore.alignment.recordings import align_files
    from sedcore.models.model import Model
    from seqsed.console import step

    loaded = Model.load(model, device=device)
    with step("Align") as current:
        aligned, skipped = align_files(loaded, paths, given, current.update, channel=channel)
        current.summary = f"{len(aligned)} files"
    kept = destination.write(destination.files(aligned, extent=Extent(top_hz=loaded.clock.sample_rate / 2)))
    print_written(out)
    click.echo("Least confident:", err=is_standard_output(out))
    for name, timed in list(aligned.items())[:LISTED_CLIPS]:
        click.echo(f"{timed.confidence:.3f}  {name}  {given[name].origin}", err=is_standard_output(out))
    exit_if_skipped([*skipped, *kept])


@click.command()
@click.argument("reference", type=PATH)
@click.argument("estimate", type=PATH)
@click.option(
    "--collar", default=0.2, show_default=True, metavar="S", help="Tolerance on onsets and offsets."
)
@click.option(
    "--offset-share", default=0.2, show_default=True, help="Offset tolerance, as a share of length."
)
@click.option("--segment", default=1.0, show_default=True, metavar="S", help="The length of a segment.")
@click.option("--audio", type=PATH, help="The recordings, whose lengths make frame accuracy exact.")
@click.option(
    "--unlisted",
    type=click.Choice(["refuse", "empty", "ignore"]),
    default="refuse",
    show_default=True,
    help="Files with detections that the reference lacks: an error, files with no events, or left out.",
)
@click.option("--scores", type=PATH, metavar="DIR", help="Frame scores from detect, for PSDS.")
@options.label_reading
@click.option("--by-class", is_flag=True, help="Also print each class's scores.")
@click.option("--json", "as_json", is_flag=True, help="Print every score as JSON.")
def evaluate(reference: Path, estimate: Path, audio: Path | None, as_json: bool, **given: Any) -> None:
    """Score detections against a reference."""
    from sedcore.labels.read import read_labels
    from sedcore.metrics.counts import ScoringSettings
    from sedcore.metrics.evaluate import evaluate

    settings = ScoringSettings.parse(
        {
            "collar": given["collar"],
            "offset_share": given["offset_share"],
            "segment_seconds": given["segment"],
        },
        "evaluate",
    )
    true = read_labels(reference, kind=given["label_kind"], column=given["label_column"])
    if not true:
        raise InputError(f"{reference}: names no files to score")
    seconds = None
    if audio:
        from sedcore.audio.find import find_audio
        from sedcore.audio.survey import probe
        from sedcore.labels.names import matched

        true = matched(true, paths := find_audio(audio))
        seconds = {name: probe(path)[0] for name, path in paths.items() if name in true}
    scores = evaluate(true, read_labels(estimate), settings, seconds=seconds, unlisted=given["unlisted"])
    if given["scores"]:
        from sedcore.metrics.psds import psds

        scores["psds"] = psds(true, given["scores"])
    if as_json:
        click.echo(json.dumps(scores, indent=2, allow_nan=False))
    else:
        print_scores(scores, by_class=given["by_class"])
