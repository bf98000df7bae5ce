"""From a recipe's stage to its network."""

import torch

from sedcore.networks.base import Network
from sedcore.networks.frame_net import FrameNet
from sedcore.networks.glu_crnn import GluCrnn
from sedcore.recipes.schema import FitStage, Recipe


def build_network(recipe: Recipe, stage: FitStage, class_count: int) -> Network:
    settings, bands = recipe.network_of(stage), recipe.features.bands
    network = (
        GluCrnn(settings, bands, class_count + 1)
        if settings.kind == "glu-crnn"
        else FrameNet(settings, bands, class_count)
    )
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
