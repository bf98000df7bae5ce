"""A Prefect server on a loopback port, which ends when the process that started it does."""

import sys
import threading

import uvicorn


def main(port: int) -> None:
    from prefect.server.api.server import create_app

    config = uvicorn.Config(
        create_app(final=True), host="127.0.0.1", port=port, log_level="warning", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)

    def stop_with_parent() -> None:
        # The pipe closes however the parent ends, SIGKILL included.
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()


if __name__ == "__main__":
    main(int(sys.argv[1]))
