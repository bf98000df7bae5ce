# Adavanne and Virtanen (DCASE 2017) at its published size. The median filter's length is not published.
labels: timed
features: {kind: log-mel, sample_rate: 44100, window: hamming, window_ms: 40, hop_ms: 20, bands: 40, min_hz: 0}
network:
  kind: crnn
  blocks:
    - {channels: 128, activation: relu, frequency_pool: 5}
    - {channels: 128, activation: relu, frequency_pool: 2}
    - {channels: 128, activation: relu, frequency_pool: 2}
  gru_units: 32
  gru_layers: 2
  gated_gru: false
  dense_units: 32
  block_dropout: 0.5
  dropout: 0.5
training: {epochs: 200, batch_size: 64, learning_rate: 0.001, patience: 30}
stages:
  - {kind: fit, name: detector, objective: {kind: sigmoid-frames, crop_frames: 256}}
decoder: {kind: threshold, threshold: 0.5, median_seconds: 0.5}
