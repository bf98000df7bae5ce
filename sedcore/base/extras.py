"""Optional dependencies."""

import importlib
import warnings
from types import ModuleType

from sedcore.base.errors import InputError


def import_extra(module: str, extra: str, needs: str = "") -> ModuleType:
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{module} is not installed; {needs and f'install {needs}, then '}in seqsed's folder run "
            f"pip install '.[{extra}]'"
        ) from None
