"""The table of aligners that need no network. `stages.alignment.starts` names those that are tried."""

from collections.abc import Callable
from typing import Any

import numpy as np

# Takes a `starts.Starts`, which holds the clips. Gives `clips.Events` for those that it trusts, by index.
type Aligner = Callable[[Any], dict[int, np.ndarray]]

# By name, so that checking a recipe need not import SciPy and Numba.
ALIGNERS: dict[str, Aligner | str] = {
    "peaks-hmm": "sedcore.alignment.starts:Starts.peaks_hmm",
    "peaks": "sedcore.alignment.starts:Starts.peaks",
    "even-hmm": "sedcore.alignment.starts:Starts.even_hmm",
    "onsets": "sedcore.alignment.starts:Starts.onsets",
    "bouts": "sedcore.alignment.starts:Starts.bouts",
}
