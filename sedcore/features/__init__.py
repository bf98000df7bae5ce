"""Front ends: from waveforms to spectrograms in decibels."""
