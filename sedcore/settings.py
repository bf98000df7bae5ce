"""The base of all validated settings."""

import json
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from sedcore.errors import InputError
from sedcore.files import read_text


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @classmethod
    def parse(cls, values: Any, source: str) -> Self:
        """Validate `values`, or raise a one-line error that names `source` and the field."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                cause = "no such setting"
            raise InputError(": ".join(filter(None, [source, field, cause]))) from None


S = TypeVar("S", bound=Settings)


def read_stored(kind: type[S], path: Path, newest_format: int) -> S:
    """A JSON file that users keep, and that names its `format_version`."""
    try:
        values = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    version = values.get("format_version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > newest_format:
        raise InputError(f"{path}: format {version} is from a later seqsed; upgrade to open it")
    return kind.parse(values, str(path))
