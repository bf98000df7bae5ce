"""Networks from feature frames to frame outputs."""
