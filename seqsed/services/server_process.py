"""A Prefect server on a loopback port."""

import sys

import uvicorn

from seqsed.services.loopback import HOST, OwnPagesOnly
from seqsed.services.process import when_parent_ends


def main(port: int) -> None:
    from prefect.server.api.server import create_app

    app = OwnPagesOnly(create_app(final=True))
    server = uvicorn.Server(uvicorn.Config(app, HOST, port, log_level="warning", timeout_graceful_shutdown=2))
    when_parent_ends(lambda: setattr(server, "should_exit", True))
    server.run()


if __name__ == "__main__":
    main(int(sys.argv[1]))
