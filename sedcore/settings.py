"""The base of all validated settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sedcore.errors import InputError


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
