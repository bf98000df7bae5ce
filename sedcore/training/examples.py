"""Clips as training sees them."""

from dataclasses import dataclass

import numpy as np

from sedcore.audio.store import ArrayStore
from sedcore.labels.table import ClipLabels


@dataclass(frozen=True, eq=False)
class Example:
    store: ArrayStore
    digest: str
    frames: int
    labels: ClipLabels
    first: int = 0

    @property
    def features(self) -> np.ndarray:
        return self.store[self.digest][self.first : self.first + self.frames]
