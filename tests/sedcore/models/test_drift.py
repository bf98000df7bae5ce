"""A profile that is kept as sums."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sedcore.labels.table import ClipLabels
from sedcore.models.drift import BAND_GROUPS, DetectionResult, Totals

SPECTRA = st.lists(st.lists(st.floats(-160, 40), min_size=BAND_GROUPS, max_size=BAND_GROUPS), min_size=1)


@given(SPECTRA, SPECTRA)
def test_recordings_that_are_taken_out_leave_the_profile_of_the_rest(kept, removed):
    totals = Totals()
    for spectra, times in ((removed, 1), (kept, 1), (removed, -1)):
        for spectrum in spectra:
            totals.add(DetectionResult(ClipLabels.timed([]), 2, spectrum), times)
    level = np.mean(kept, axis=1, keepdims=True)
    values, profile = np.hstack([level, kept - level]), totals.profile()
    assert (profile.files, profile.seconds) == (len(kept), 2 * len(kept))
    np.testing.assert_allclose([profile.means, profile.spreads], [values.mean(0), values.std(0)], atol=0.006)
