"""Each stage beside its peer, in one run, on the same inputs and cores."""
