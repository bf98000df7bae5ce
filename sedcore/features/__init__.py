"""Log-mel and CQT features."""
