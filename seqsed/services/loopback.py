"""What every web service of ours shares: it answers only its own pages on loopback, or needs a token."""

import hmac
import socket

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sedcore.base.errors import InputError

HOST = "127.0.0.1"
OWN_NAMES = {HOST, "localhost"}


def listen(port: int, host: str = HOST) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        server = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError:
        raise InputError(
            f"port {port} is in use or not allowed on {host}; choose another with --port"
        ) from None
    # asyncio sets this only on sockets of its own. Without it, each small answer waits 40 ms.
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


class OwnPagesOnly:
    """Any site can make a visitor's browser call loopback, or point a name of its own at it."""

    refusal: Response = PlainTextResponse("Only this server's own pages may call it.", 403)

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_allowed(scope):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await self.refusal(scope, receive, send)

    def _is_allowed(self, scope: Scope) -> bool:
        headers, method = Headers(scope=scope), scope.get("method")
        host = headers.get("host", "")
        follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return (
            host.partition(":")[0] in OWN_NAMES
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and (follows_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
        )


class TokenOnly(OwnPagesOnly):
    """For a service beyond loopback. Only the `public` paths need no bearer token."""

    refusal = JSONResponse(
        {"detail": "Send Authorization: Bearer TOKEN."}, 401, {"WWW-Authenticate": "Bearer"}
    )

    def __init__(self, app: ASGIApp, token: str, public: set[str]) -> None:
        super().__init__(app)
        self._expected, self._public = f"Bearer {token}".encode(), public

    def _is_allowed(self, scope: Scope) -> bool:
        given = Headers(scope=scope).get("authorization", "").encode("latin-1")
        return scope["path"] in self._public or hmac.compare_digest(given, self._expected)
