"""Errors, settings, safe writes, the clock and devices."""
