"""Changing nested settings, by `--set FIELD=VALUE` or by laying one mapping over another."""

from collections.abc import Sequence
from typing import Any

import yaml

from sedcore.base.errors import InputError


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def apply_changes(values: dict[str, Any], changes: Sequence[str]) -> dict[str, Any]:
    """Set dotted fields in place. An item of a list is found by its name or its index."""
    for change in changes:
        field, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set {change}: expected FIELD=VALUE, such as training.epochs=5")
        *parents, last = field.strip().split(".")
        node: Any = values
        for part in parents:
            key = _key(node, part, change)
            node = node.setdefault(key, {}) if isinstance(node, dict) else node[key]
        node[_key(node, last, change)] = parse_yaml(text, f"--set {change}")
    return values


def value_at(values: Any, field: str) -> Any:
    """The value of a dotted field, or None."""
    try:
        for part in field.split("."):
            values = values[_key(values, part, field)]
    except KeyError, InputError:
        return None
    return values


def _key(node: Any, part: str, change: str) -> str | int:
    if isinstance(node, dict):
        return part
    for index, item in enumerate(node if isinstance(node, list) else []):
        if part == str(index) or (isinstance(item, dict) and item.get("name") == part):
            return index
    raise InputError(f"--set {change}: '{part}' is no setting there")


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes` laid over it, mapping by mapping."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
