"""Random changes to batches of features in decibels, shape (clips, frames, bands)."""

import math

import torch
from torch import Tensor

from sedcore.training.settings import Augmentation

EQUALISER_RIPPLES = 4
BACKGROUND_COLOUR = Augmentation(equaliser_db=3, shift=0.1)
BACKGROUND_LEVELS_DB = (-17, -2)
SILENT_DB = -160
NATS_PER_DB = math.log(10) / 10


def augment(features: Tensor, settings: Augmentation) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):
        if settings.shift:
            features = shift_bands(features, settings.shift)
        if settings.equaliser_db:
            features = features + random_equaliser(features, settings.equaliser_db)
        return mask_bands(features, settings.mask) if settings.mask else features


def _uniform(features: Tensor) -> Tensor:
    return torch.rand(len(features), 1, 1, device=features.device)


def _band_numbers(features: Tensor) -> Tensor:
    return torch.arange(features.shape[2], device=features.device)


def shift_bands(features: Tensor, share: float) -> Tensor:
    bands = _band_numbers(features)
    sources = (bands + (2 * _uniform(features) - 1) * share * len(bands)).clamp(0, len(bands) - 1)
    return features @ (1 - (bands[:, None] - sources).abs()).clamp(min=0)


def random_equaliser(features: Tensor, depth_db: float) -> Tensor:
    ripples = torch.arange(1, EQUALISER_RIPPLES + 1, device=features.device)[:, None]
    curves = torch.cos(ripples * torch.pi * _band_numbers(features) / features.shape[2]) / ripples.sqrt()
    return depth_db * torch.randn(len(features), 1, EQUALISER_RIPPLES, device=features.device) @ curves


def mask_bands(features: Tensor, share: float) -> Tensor:
    bands = _band_numbers(features)
    width = _uniform(features) * share * len(bands)
    first = _uniform(features) * (len(bands) - width)
    masked = (bands >= first) & (bands < first + width)
    level = (features.mean(1, keepdim=True) * masked).sum(2, keepdim=True)
    return torch.where(masked, level / masked.sum(2, keepdim=True).clamp(min=1), features)


def add_background(features: Tensor, backgrounds: Tensor, share: float) -> Tensor:
    """Mix a background, somewhat quieter than the clip, into about `share` of the clips."""
    is_used = (_uniform(features) < share) & (backgrounds.amax((1, 2), keepdim=True) > SILENT_DB + 20)
    power, added = (torch.exp(values * NATS_PER_DB) for values in (features, backgrounds))
    quietest, loudest = BACKGROUND_LEVELS_DB
    level = torch.exp((quietest + (loudest - quietest) * _uniform(features)) * NATS_PER_DB)
    gain = is_used * level * power.mean((1, 2), keepdim=True) / added.mean((1, 2), keepdim=True)
    return power.addcmul_(added, gain).log_().div_(NATS_PER_DB)
