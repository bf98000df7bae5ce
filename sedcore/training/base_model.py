"""The model that a training starts from (fine-tuning), and what it fixes of the recipe."""

import json
from pathlib import Path

from pydantic import BaseModel

from sedcore.base.errors import InputError
from sedcore.base.settings import Location
from sedcore.models.card import ModelCard, read_card
from sedcore.training.recipes.schema import Recipe

LEARNING_RATE = 0.001


def feature_choices(card: ModelCard) -> list[str]:
    """The changes to a recipe that give it this model's features and frames."""
    features = card.recipe.features.model_dump(exclude_none=True)
    return [
        *(f"features.{name}={value}" for name, value in features.items()),
        f"network.stride={card.network.stride}",
    ]


class Base(BaseModel, frozen=True):
    folder: Location
    card: ModelCard

    @classmethod
    def of(cls, folder: Path) -> Base:
        card = read_card(folder)
        if not card.recipe.adapts or card.recipe.encoder:
            raise InputError(
                f"{folder}: only a model of the auto recipe, with no encoder, can be trained further"
            )
        if not (folder / card.weights).is_file():
            raise InputError(f"{folder / card.weights}: is missing")
        return cls(folder=folder.absolute(), card=card)

    @property
    def choices(self) -> list[str]:
        network = (
            f"network.{name}={json.dumps(value)}" for name, value in self.card.network.model_dump().items()
        )
        return [*feature_choices(self.card), *network, f"training.learning_rate={LEARNING_RATE}"]

    def check(self, recipe: Recipe) -> None:
        network = recipe.network_of(recipe.fits[-1]).model_dump(exclude={"dropout"})
        if (recipe.features, network) != (
            self.card.recipe.features,
            self.card.network.model_dump(exclude={"dropout"}),
        ):
            raise InputError(
                f"--from {self.folder} fixes the features and the network; drop the changes to them"
            )
