"""Frame outputs in, events out."""
