# Xu, Kong, Wang and Plumbley (ICASSP 2018) at its published size.
labels: tags
features: {kind: log-mel, sample_rate: 16000, window: hamming, window_ms: 64, hop_ms: 32, bands: 64, min_hz: 50}
network:
  kind: crnn
  blocks:
    - {channels: 64}
    - {channels: 64, frequency_pool: 2}
    - {channels: 64}
    - {channels: 64, frequency_pool: 2}
    - {channels: 64}
    - {channels: 64, frequency_pool: 2}
    - {channels: 64}
    - {channels: 64, frequency_pool: 2}
    - {channels: 256, activation: relu, frequency_pool: 4}
  gru_units: 128
  dropout: 0
training: {epochs: 60, batch_size: 64, learning_rate: 0.001, patience: 15}
stages:
  - {kind: fit, name: tagger, objective: {kind: tags, pooling: attention, balanced: true}}
decoder: {kind: threshold, threshold: 0.3, median_seconds: 0}
