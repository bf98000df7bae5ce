"""From a recipe's stage to its network."""

import torch

from sedcore.networks.base import Network
from sedcore.networks.glu_crnn import GluCrnn
from sedcore.recipes.schema import FitStage, Recipe


def build_network(recipe: Recipe, stage: FitStage, class_count: int) -> Network:
    network = GluCrnn(recipe.network_of(stage), recipe.features.bands, class_count + 1)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
