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


def import_onnxruntime() -> ModuleType:
    """With its usage reports off."""
    runtime = import_extra("onnxruntime", "onnx", "a Python that ONNX Runtime has a build for")
    runtime.disable_telemetry_events()
    return runtime
