"""The environment of everything that seqsed starts. Prefect and OpenMP read theirs once, on import."""

import gc
import os
from pathlib import Path

NO_USAGE_REPORTS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
# Threads that spin for long make torch many times slower once anything else needs a core.
POLITE_THREADS = {"GOMP_SPINCOUNT": "3000"}
FOR_COMMANDS = {
    # Logs still reach the Prefect server. The console is for progress.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    # Half a minute outlasts a server's restart. A run that has lost its server waits this long four times.
    "PREFECT_CLIENT_MAX_RETRIES": "3",
}
YOUNG_OBJECTS = 20_000


def set_defaults(*, for_command: bool = False) -> None:
    for name, value in (NO_USAGE_REPORTS | POLITE_THREADS | (FOR_COMMANDS if for_command else {})).items():
        os.environ.setdefault(name, value)


def collect_garbage_less() -> None:
    """By default, a fifth of importing torch or Prefect goes to searching their objects for cycles."""
    gc.set_threshold(YOUNG_OBJECTS)


def history_folder() -> Path:
    """Apart from ~/.prefect, whose database may belong to another Prefect version."""
    return Path(os.environ.get("PREFECT_HOME") or Path.home() / ".seqsed" / "prefect").absolute()


def enter_worker_folder() -> dict[str, str]:
    """The pull step that stored deployments name. Prefect would run them in a folder that it then deletes."""
    return {"directory": os.environ.get("PWD") or str(Path.home())}
