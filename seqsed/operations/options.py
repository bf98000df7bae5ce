"""From the options of a command or a deployment to settings."""

from collections.abc import Sequence

from sedcore.mixing.settings import MixSettings
from sedcore.models.overrides import apply_changes

MIX_PREFIX = "mix."
# The options that `mix_and_recipe` takes, in order.
MIX_AND_RECIPE = ("changes", "seed", "max_minutes", "clips", "snr", "overlap", "engine")


def recipe_changes(changes: Sequence[str] | None, seed: int | None, max_minutes: float | None) -> list[str]:
    """`changes`, and the options that stand for a recipe's fields."""
    fields = {"seed": seed, "max_minutes": max_minutes}
    return [*(changes or ()), *(f"training.{name}={v}" for name, v in fields.items() if v is not None)]


def mix_settings(
    changes: Sequence[str], seed: int | None, clips: int, snr: float, overlap: bool, engine: str
) -> MixSettings:
    values = {"seed": seed or 0, "clips": clips, "snr_db": snr, "overlap": overlap, "engine": engine}
    return MixSettings.parse(apply_changes(values, [c.removeprefix(MIX_PREFIX) for c in changes]), "mixing")


def mix_and_recipe(
    changes: Sequence[str] | None,
    seed: int | None,
    max_minutes: float | None,
    clips: int,
    snr: float,
    overlap: bool,
    engine: str,
) -> tuple[MixSettings, list[str]]:
    """For work that both mixes and trains: the mixer's settings, and the changes to the recipe."""
    to_mixer = [change for change in changes or () if change.startswith(MIX_PREFIX)]
    to_recipe = [change for change in changes or () if change not in to_mixer]
    return mix_settings(to_mixer, seed, clips, snr, overlap, engine), recipe_changes(
        to_recipe, seed, max_minutes
    )
