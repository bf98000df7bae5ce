"""Forced alignment: labels without times in, timed labels out."""
