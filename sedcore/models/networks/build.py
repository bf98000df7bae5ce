"""From a recipe's stage to its network."""

import torch

from sedcore.models.networks.base import Network
from sedcore.models.networks.crnn import Crnn
from sedcore.models.networks.frame_net import FrameNet
from sedcore.training.recipes.schema import FitStage, Recipe


def build_network(recipe: Recipe, stage: FitStage, class_count: int) -> Network:
    settings, bands = recipe.network_of(stage), recipe.features.bands
    network = (
        Crnn(settings, bands, stage.objective.outputs(class_count))
        if settings.kind == "crnn"
        else FrameNet(settings, bands, class_count)
    )
    return network.to(memory_format=torch.channels_last)
