"""Counts per clip, and the scores that follow from their sum."""
