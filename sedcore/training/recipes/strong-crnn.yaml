# The same system, small enough for a CPU.
extends: strong-crnn-paper
features: {sample_rate: 16000, window_ms: 64, hop_ms: 32, bands: 64, min_hz: 50}
network:
  blocks:
    - {channels: 32, activation: relu, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 64, activation: relu, frequency_stride: 2, time_stride: 2}
    - {channels: 64, activation: relu, frequency_stride: 2}
  gru_units: 64
  gru_layers: 1
  dense_units: null
  block_dropout: 0
  dropout: 0.1
  subtract_floor: true
training:
  epochs: 50
  patience: 15
  schedule: decay
  batch_size: 16
  learning_rate: 0.004
  augmentation: {equaliser_db: 2, shift: 0.02, mask: 0.1}
stages:
  - {kind: fit, name: detector, objective: {kind: sigmoid-frames, crop_frames: 40}}
