"""Recipes by name or from a YAML file, with `--set` changes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sedcore.base.errors import InputError
from sedcore.base.files import read_text
from sedcore.models.overrides import apply_changes, merged, parse_yaml, value_at
from sedcore.training.recipes.schema import Recipe

BUILT_IN = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}
MAX_EXTENDS = 10


def load_recipe(name: str, changes: Sequence[str] = (), *, chosen: Sequence[str] = ()) -> Recipe:
    """Read and validate a recipe.

    Args:
        name: A built-in recipe or a YAML file.
        changes: Overrides of the form `FIELD=VALUE`, as `--set` takes them.
        chosen: The changes that `auto` made to itself, which a file or `changes` may overrule.

    Example:
        >>> load_recipe("ctc-cluster", ["training.epochs=5"]).training.epochs
        5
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
