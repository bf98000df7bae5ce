# Raj, Waldekar and Saha (DCASE 2018) at its published size: 84 bands by 431 frames for 10 s.
extends: two-pass-mel-paper
features: {kind: cqt, sample_rate: 22050, hop_ms: 23.22, bands: 84, min_hz: 32.703, bins_per_octave: 12}
network:
  blocks:
    - {channels: 84, activation: relu, frequency_pool: 4}
    - {channels: 84, activation: relu, frequency_pool: 4}
    # Six bands are left, and all are pooled, so that the GRU has 84 inputs.
    - {channels: 84, activation: relu, frequency_pool: 6}
  gru_units: 84
