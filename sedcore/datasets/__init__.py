"""Labelled audio as it comes: a user's own corpus, and the published data sets."""
