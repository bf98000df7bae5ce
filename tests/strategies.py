"""Awkward labels, events and tables, for property tests."""

from hypothesis import strategies as st

from sedcore.labels.table import ClipLabels, Event

labels = st.sampled_from(["dog", "NA", "001", "Chirp, tweet", 'say "hi"', "=1+1", "'=x", "-", "é;ü", "x_e"])
events = st.builds(
    lambda onset, length, label: Event(onset / 1000, (onset + length) / 1000, label),
    st.integers(0, 9000),
    st.integers(0, 2000),
    labels,
)
tables = st.dictionaries(
    st.sampled_from(["a.wav", "sub/b c.wav", "-x.wav", "=y,z.wav"]),
    st.lists(events, max_size=5).map(ClipLabels.timed),
    min_size=1,
)
