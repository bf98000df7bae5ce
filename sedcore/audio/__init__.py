"""Finding, checking and decoding audio files."""
