"""Prefect's settings for everything that seqsed starts. Prefect reads them once, on import."""

import os
from pathlib import Path

NO_USAGE_REPORTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
# Logs still reach the Prefect server. The console is for progress.
QUIET_CONSOLE = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}


def set_defaults() -> None:
    for name, value in (NO_USAGE_REPORTS | QUIET_CONSOLE).items():
        os.environ.setdefault(name, value)


def history_folder() -> Path:
    """Apart from ~/.prefect, whose database may belong to another Prefect version."""
    return Path(os.environ.get("PREFECT_HOME") or Path.home() / ".seqsed" / "prefect")
