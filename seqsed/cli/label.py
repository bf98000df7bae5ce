"""The command that serves the labelling page."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from sedcore.base.errors import InputError
from seqsed.cli import options as o

USUAL_PORT = 4300


@click.command()
@o.takes(o.argument("audio"), o.required_path("labels", "FILE", "The sequence table to make or extend."))
@o.path("model", help="Proposes and aligns.  [default: the one that the page trained last]")
@o.option("port", help=f"[default: {USUAL_PORT}, or any if that is taken]", type=click.IntRange(0, 65535))
@o.takes(o.recipe, o.max_minutes, o.changes, o.device)
def label(audio: Path, labels: Path, model: Path | None, port: int | None, **training: Any) -> None:
    """Label clips by ear in the browser. The recipe's options are for the page's Train button."""
    import uvicorn

    from sedcore.labels.checks import rows_without_audio
    from sedcore.models.card import CARD_FILE
    from sedcore.training.recipes.load import load_recipe
    from seqsed.operations import train
    from seqsed.services.loopback import HOST, listen
    from seqsed.storage.label_project import Project
    from seqsed.web.queue import Queue
    from seqsed.web.server import build_app
    from seqsed.web.trainer import Trainer

    project = Project(audio, labels)
    request = train.Request.of(audio=audio, labels=labels, out=project.model, skip_missing=True, **training)
    load_recipe(request.recipe, request.recipe_changes)
    if strays := rows_without_audio(project.sequences.table, project.paths, audio):
        click.echo(f"{len(strays)} rows have no audio, and stay as they are. First: {strays[0]}", err=True)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            socket = stack.enter_context(listen(USUAL_PORT if port is None else port))
        except InputError:
            socket = stack.enter_context(listen(port or 0))
        stack.callback((queue := Queue(project, request.device)).stop)
        if model or (project.model / CARD_FILE).exists():
            queue.use_model(model or project.model)
        stack.callback((trainer := Trainer(queue, request)).stop)
        config = uvicorn.Config(build_app(queue, trainer), log_level="warning", timeout_graceful_shutdown=2)
        click.echo(f"http://{HOST}:{socket.getsockname()[1]}/")
        click.echo(f"Labelling {len(project.paths)} clips into {labels}. Ctrl-C stops.", err=True)
        uvicorn.Server(config).run([socket])
