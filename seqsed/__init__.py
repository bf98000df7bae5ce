"""Sound event detectors trained from the order of sounds. The names here are the Python API."""

from typing import TYPE_CHECKING, Any

from sedcore.base.errors import InputError, SeqsedError

if TYPE_CHECKING:
    from seqsed.api.functions import Detector, evaluate, load, read_labels, summarise, train, write_labels

__all__ = [
    "Detector",
    "InputError",
    "SeqsedError",
    "evaluate",
    "load",
    "read_labels",
    "summarise",
    "train",
    "write_labels",
]


def __getattr__(name: str) -> Any:
    """Imports pandas on first use, so that the command line need not."""
    if name not in __all__:
        raise AttributeError(f"module 'seqsed' has no attribute '{name}'")
    from seqsed.environment import set_defaults

    set_defaults()
    from seqsed.api import functions as api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
