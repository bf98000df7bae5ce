"""A Prefect server on a loopback port."""

import asyncio
import sys

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seqsed.services.loopback import HOST, OwnPagesOnly
from seqsed.services.process import when_parent_ends

RETRY_PAUSES_SECONDS = (0.02, 0.1, 0.3, 1.0)


def retrying(app: ASGIApp) -> ASGIApp:
    """Repeat a request that Prefect answers with 503, as its Python client does and its UI does not.

    SQLite fails a transaction at once if another writes between its first read and its first write.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await app(scope, receive, send)
            return
        body, unread, answer = await Request(scope, receive).body(), list[Message](), list[Message]()

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def hold(message: Message) -> None:
            answer.append(message)

        for pause in (*RETRY_PAUSES_SECONDS, None):
            unread, answer, failure = [{"type": "http.request", "body": body}], [], None
            try:
                await app(dict(scope), replay, hold)
            except Exception as error:
                # Starlette raises again what it has already answered.
                failure = error
            if pause is None or not answer or answer[0]["status"] != 503:
                break
            await asyncio.sleep(pause)
        for message in answer:
            await send(message)
        if failure:
            raise failure

    return serve


def main(port: int) -> None:
    from prefect.server.api.server import create_app

    app = OwnPagesOnly(retrying(create_app(final=True)))
    server = uvicorn.Server(uvicorn.Config(app, HOST, port, log_level="warning", timeout_graceful_shutdown=2))
    when_parent_ends(lambda: setattr(server, "should_exit", True))
    server.run()


if __name__ == "__main__":
    main(int(sys.argv[1]))
