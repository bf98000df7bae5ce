"""The base of all validated settings."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from sedcore.base.errors import InputError
from sedcore.base.files import parse_json, read_text
from sedcore.base.objects.path import as_path

# A path in a model that is stored or checked. It may be an object's URL.
Location = Annotated[Path, AfterValidator(lambda path: as_path(path))]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @classmethod
    def parse(cls, values: Any, source: str) -> Self:
        return parse_as(cls, values, source)


def parse_as[M: BaseModel](kind: type[M], values: Any, source: str) -> M:
    """Validate `values`, or raise a one-line error that names `source` and the field."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = "no such setting"
        raise InputError(": ".join(filter(None, [source, field, cause]))) from None


def read_stored[M: BaseModel](kind: type[M], path: Path, newest_format: int) -> M:
    """A JSON file that users keep, and that names its `format_version`."""
    return parse_stored(kind, parse_json(read_text(path), path), path, newest_format)


def parse_stored[M: BaseModel](kind: type[M], values: Any, path: Path, newest_format: int) -> M:
    version = values.get("format_version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > newest_format:
        raise InputError(f"{path}: format {version} is from a later seqsed; upgrade to open it")
    return parse_as(kind, values, str(path))
