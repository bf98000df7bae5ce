"""The commands that serve a page: for labelling, and for reviewing detections."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from sedcore.base.errors import InputError
from seqsed.cli import options as o

USUAL_PORT = 4300
port_option = o.option(
    "port", help=f"[default: {USUAL_PORT}, or any if that is taken]", type=click.IntRange(0, 65535)
)


def _serve(app: Any, port: int | None, about: str) -> None:
    import uvicorn

    from seqsed.services.loopback import HOST, OwnPagesOnly, listen

    try:
        socket = listen(USUAL_PORT if port is None else port)
    except InputError:
        socket = listen(port or 0)
    with socket, suppress(KeyboardInterrupt):
        config = uvicorn.Config(OwnPagesOnly(app), log_level="warning", timeout_graceful_shutdown=2)
        click.echo(f"http://{HOST}:{socket.getsockname()[1]}/")
        click.echo(f"{about} Ctrl-C stops.", err=True)
        uvicorn.Server(config).run([socket])


def _training(**options: Any) -> Any:
    from sedcore.training.recipes.load import load_recipe
    from seqsed.operations import train

    request = train.Request.of(skip_missing=True, **options)
    load_recipe(request.recipe, request.recipe_changes)
    return request


@click.command()
@o.takes(
    o.argument("audio", type=o.LOCAL_PATH),
    o.required_path("labels", "FILE", "The sequence table to make or extend.", type=o.LOCAL_PATH),
)
@o.path("model", help="Proposes and aligns.  [default: the one that the page trained last]")
@o.takes(port_option, o.recipe, o.max_minutes, o.changes, o.device)
def label(audio: Path, labels: Path, model: Path | None, port: int | None, **training: Any) -> None:
    """Label clips by ear in the browser. The recipe's options are for the page's Train button."""
    from sedcore.labels.checks import rows_without_audio
    from sedcore.models.card import CARD_FILE
    from seqsed.storage.label_project import Project
    from seqsed.web.labelling import labelling_app
    from seqsed.web.queue import Queue
    from seqsed.web.trainer import Trainer

    project = Project(audio, labels)
    request = _training(audio=audio, labels=labels, out=project.model, **training)
    if strays := rows_without_audio(project.sequences.table, project.paths, audio):
        click.echo(f"{len(strays)} rows have no audio, and stay as they are. First: {strays[0]}", err=True)
    with ExitStack() as stack:
        stack.callback((queue := Queue(project, request.device)).stop)
        if model or (project.model / CARD_FILE).exists():
            queue.use_model(model or project.model)
        stack.callback((trainer := Trainer()).cancel)
        _serve(
            labelling_app(queue, trainer, request),
            port,
            f"Labelling {len(project.paths)} clips into {labels}.",
        )


@click.command()
@o.takes(
    o.argument("audio", type=o.LOCAL_PATH), o.required_path("detections", "FILE", "The events to review.")
)
@o.takes(
    o.required_path("labels", "FILE", "The table of decisions to make or extend.", type=o.LOCAL_PATH),
    o.min_confidence,
)
@o.path("more-labels", "FILE", "Other labels of AUDIO, for the Train button to learn too.", multiple=True)
@o.takes(o.from_model, o.label_reading, port_option, o.max_minutes, o.changes, o.device)
def review(audio: Path, labels: Path, more_labels: tuple[Path, ...], port: int | None, **given: Any) -> None:
    """Confirm, reject or rename detections in the browser, and train again on the decisions."""
    from sedcore.base.outputs import Guard
    from sedcore.labels.read import label_files
    from sedcore.training.base_model import Base
    from seqsed.operations.steps.detections import ReadsDetections
    from seqsed.storage.registry import model_folder
    from seqsed.web.reviewing import Session, reviewing_app
    from seqsed.web.trainer import Trainer

    source = ReadsDetections.of(
        audio=audio, **{name: given.pop(name) for name in given.keys() & ReadsDetections.model_fields}
    )
    Guard(label_files(source.detections)).check_place(labels)
    out = labels.with_name(f"{labels.stem}-model")
    request = _training(audio=audio, labels=[*more_labels, labels], out=out, **given)
    if request.from_model:
        Base.of(model_folder(request.from_model))
    session = Session(source, request, labels)
    if strays := session.detections.skipped:
        click.echo(f"{len(strays)} recordings have no audio, and are left out. First: {strays[0]}", err=True)
    with ExitStack() as stack:
        stack.callback((trainer := Trainer()).cancel)
        _serve(
            reviewing_app(session, trainer),
            port,
            f"Reviewing {len(session.review.confidences)} detections into {labels}.",
        )
