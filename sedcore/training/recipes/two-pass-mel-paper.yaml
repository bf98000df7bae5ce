# The DCASE 2018 task 4 baseline at its published size.
labels: tags
features: {kind: log-mel, sample_rate: 44100, window: hamming, window_ms: 40, hop_ms: 20, bands: 64, min_hz: 0}
network:
  kind: crnn
  blocks:
    - {channels: 64, activation: relu, frequency_pool: 4}
    - {channels: 64, activation: relu, frequency_pool: 4}
    - {channels: 64, activation: relu, frequency_pool: 4}
  gru_units: 64
  gated_gru: false
  block_dropout: 0.3
  dropout: 0.3
training: {epochs: 100, batch_size: 16, learning_rate: 0.001, patience: 15, validation_share: 0.2}
stages:
  - {kind: fit, name: first-pass, objective: {kind: tags, pooling: mean}}
  - {kind: tag, name: tagging}
  - {kind: fit, name: second-pass, objective: {kind: tags, pooling: none}, clips: unlabelled, training: {batch_size: 128}}
decoder: {kind: threshold, threshold: 0.5, median_seconds: 1}
