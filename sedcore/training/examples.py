"""Clips as training sees them."""

from dataclasses import dataclass

import numpy as np

from sedcore.labels.table import ClipLabels
from sedcore.store import ArrayStore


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
