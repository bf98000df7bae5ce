# Raj et al.'s features, with the small network of two-pass-mel.
extends: two-pass-mel
features: {kind: cqt, sample_rate: 22050, hop_ms: 23.22, bands: 84, min_hz: 32.703, bins_per_octave: 12}
