"""Commands that keep a model at work: on live audio, and behind a URL."""

import os
import signal
from contextlib import suppress
from typing import Any

import click

from seqsed.cli import options as o

TOKEN_VARIABLE = "SEQSED_TOKEN"


@click.command()
@o.takes(o.argument("model"), click.argument("source", required=False))
@o.option("rate", "HZ", "Of raw mono 16-bit samples on standard input, or of the microphone.", type=int)
@o.option("latency", "S", "The longest wait for an event.  [default: 1.8; for a file, as detect]", type=float)
@o.takes(o.path("save", "DIR", "Also write each event's audio."), o.channel, o.selection, o.changes, o.device)
def listen(**given: Any) -> None:
    """Write a JSON line for each event in live audio. Ctrl-C finishes the open event, and stops.

    SOURCE is a file, a stream's URL, - for standard input, or mic:NAME. Without it, the default microphone.
    """
    from seqsed.operations import listen
    from seqsed.operations.base import Executor
    from seqsed.operations.base.console import Console

    def stop(number: int, _frame: Any) -> None:
        signal.signal(number, signal.default_int_handler)
        plan.stop.set()

    plan = listen.plan(listen.Request.of(**given))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    listen.run(plan, Executor(console := Console()), console)


@click.command()
@o.takes(
    o.argument("model"), o.option("port", help="0 takes any.", default=4400, type=click.IntRange(0, 65535))
)
@o.option("host", help=f"Any address but loopback needs a token in {TOKEN_VARIABLE}.", default="127.0.0.1")
@o.option("max-mb", help="The largest body.", default=200.0)
@o.option("max-minutes", help="The longest audio in one body.", default=60.0)
@o.option("max-requests", help="More at once than this get 503.", default=64)
@o.takes(o.selection, o.changes, o.device)
def serve(port: int, **given: Any) -> None:
    """Detect over HTTP and a WebSocket. A registry's new champion is taken up as it comes."""
    import uvicorn

    from seqsed.services.loopback import listen
    from seqsed.web.api_server import Request, api_app

    request = Request.of(token=os.environ.get(TOKEN_VARIABLE) or None, **given)
    app = api_app(request, lambda text: click.echo(text, err=True))
    with listen(port, request.host) as socket, suppress(KeyboardInterrupt):
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=30, ws_max_size=2**22)
        host = f"[{request.host}]" if ":" in request.host else request.host
        click.echo(f"http://{host}:{socket.getsockname()[1]}/")
        uvicorn.Server(config).run([socket])
