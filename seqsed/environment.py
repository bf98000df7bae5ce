"""The environment of everything that seqsed starts. Prefect and OpenMP read theirs once, on import."""

import os
from pathlib import Path

NO_USAGE_REPORTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
# Threads that spin for long make torch many times slower once anything else needs a core.
POLITE_THREADS = {"GOMP_SPINCOUNT": "3000"}
# Logs still reach the Prefect server. The console is for progress.
QUIET_CONSOLE = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}


def set_defaults(*, quiet: bool = False) -> None:
    for name, value in (NO_USAGE_REPORTS | POLITE_THREADS | (QUIET_CONSOLE if quiet else {})).items():
        os.environ.setdefault(name, value)


def history_folder() -> Path:
    """Apart from ~/.prefect, whose database may belong to another Prefect version."""
    return Path(os.environ.get("PREFECT_HOME") or Path.home() / ".seqsed" / "prefect").absolute()


def enter_worker_folder() -> dict[str, str]:
    """The deployments' pull step. Prefect would run them in a folder that it deletes afterwards."""
    return {"directory": os.environ.get("PWD") or str(Path.home())}
