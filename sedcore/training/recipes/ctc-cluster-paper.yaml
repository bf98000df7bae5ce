# Hou, Kong, Li and Plumbley (ICASSP 2019) at its published size, which needs a GPU.
labels: sequence
features: {kind: log-mel, sample_rate: 32000, window: hamming, window_ms: 64, hop_ms: 32, bands: 64, min_hz: 50}
network:
  kind: crnn
  blocks:
    - {channels: 64}
    - {channels: 64, frequency_pool: 4}
    - {channels: 64}
    - {channels: 64, frequency_pool: 4}
    - {channels: 64}
    - {channels: 64, frequency_pool: 4}
  gru_units: 64
  dropout: 0.2
training: {epochs: 100, batch_size: 64, learning_rate: 0.001, patience: 15}
stages:
  - {kind: fit, name: tagger, objective: {kind: ctc}}
decoder: {kind: cluster, distance: pearson}
