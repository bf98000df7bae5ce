"""The command line. Commands import their work when called, so that it starts at once."""
