"""Recipes by name or from a YAML file, with `--set` changes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sedcore.base.errors import InputError
from sedcore.base.files import read_text
from sedcore.training.recipes.schema import Recipe, merged

BUILT_IN = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}
MAX_EXTENDS = 10


def load_recipe(name: str, changes: Sequence[str] = (), *, chosen: Sequence[str] = ()) -> Recipe:
    """`name` is a built-in recipe or a file. Each change reads like `training.epochs=5`.

    `chosen` holds the changes that `auto` made to itself, which a file or `changes` may overrule.
    """
    return Recipe.parse(apply_changes(_values(name, Path(), chosen, MAX_EXTENDS), changes), f"recipe {name}")


def _values(name: str, folder: Path, chosen: Sequence[str], depth: int) -> dict[str, Any]:
    path = BUILT_IN.get(name, folder / name)
    if not path.is_file():
        raise InputError(f"{name}: neither a recipe file nor one of {', '.join(sorted(BUILT_IN))}")
    if depth == 0:
        raise InputError(f"{path}: its 'extends' leads in a circle")
    values = parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path}: a recipe is a mapping, such as 'extends: ctc-cluster'")
    parent = values.pop("extends", None)
    inherited = _values(str(parent), path.parent, chosen, depth - 1) if parent else {}
    if values.get("adapts") and not parent:
        apply_changes(values, [change for change in chosen if _is_as_in_auto(values, change)])
    return merged({**inherited, "name": path.stem}, values)


def _is_as_in_auto(values: dict[str, Any], change: str) -> bool:
    """A copy of `auto` adapts as `auto` does, in each setting that its author left alone."""
    field = change.partition("=")[0]
    stage = ".".join(field.split(".")[:2]) if field.startswith("stages.") else "adapts"
    return value_at(values, stage) is not None and value_at(values, field) == value_at(_auto(), field)


@cache
def _auto() -> Any:
    return parse_yaml(read_text(BUILT_IN["auto"]), "auto")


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
