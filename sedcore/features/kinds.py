"""Tables of implementations, from which the `kind` in a recipe picks one."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pydantic import BeforeValidator

from sedcore.base.settings import Settings


class Kind[S: Settings](NamedTuple):
    """A row of a table. `code` may be a name, as `module:Class`, so that planning need not import torch."""

    settings: type[S]
    code: type | str

    def build(self, *arguments: Any) -> Any:
        return imported(self.code)(*arguments)


def imported(code: Any) -> Any:
    return resolve_name(code) if isinstance(code, str) else code


def by_kind(table: Mapping[str, Kind[Any]], default: str | None = None) -> BeforeValidator:
    """Makes a field parse a mapping with the settings class that `table` has for its `kind`."""

    def parse(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        kind = values.get("kind", default)
        if not isinstance(kind, str) or kind not in table:
            raise ValueError(f"kind must be one of {', '.join(table)}")
        return table[kind].settings.model_validate(values | {"kind": kind})

    return BeforeValidator(parse)
