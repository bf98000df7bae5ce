"""Sound event detectors trained from the order of sounds."""
