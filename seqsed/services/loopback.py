"""What every web service of ours shares: it listens on loopback, and answers only its own pages."""

import socket

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sedcore.base.errors import InputError

HOST = "127.0.0.1"
OWN_NAMES = {HOST, "localhost"}


def listen(port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise InputError(f"port {port} is in use or not allowed; choose another with --port") from None


class OwnPagesOnly:
    """Any site can make a visitor's browser call loopback, or point a name of its own at it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_allowed(Headers(scope=scope), scope.get("method")):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Only this server's own pages may call it.", 403)(scope, receive, send)

    @staticmethod
    def _is_allowed(headers: Headers, method: str | None) -> bool:
        host = headers.get("host", "")
        follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return (
            host.partition(":")[0] in OWN_NAMES
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and (follows_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
        )
