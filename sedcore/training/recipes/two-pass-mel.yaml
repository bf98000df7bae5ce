# The same system, small enough for a CPU.
extends: two-pass-mel-paper
features: {sample_rate: 16000, window_ms: 64, hop_ms: 32, min_hz: 50}
network:
  blocks:
    - {channels: 16, activation: relu, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 48, activation: relu, frequency_stride: 2, time_stride: 2}
    - {channels: 64, activation: relu, frequency_stride: 2, time_stride: 2}
  block_dropout: 0
  dropout: 0.1
  subtract_floor: true
training:
  epochs: 20
  epoch_steps: 125
  schedule: decay
  batch_size: 16
  learning_rate: 0.004
  augmentation: {equaliser_db: 2, shift: 0.02, mask: 0.1}
stages:
  - {kind: fit, name: first-pass, objective: {kind: tags, pooling: mean}}
  - {kind: tag, name: tagging}
  - {kind: fit, name: second-pass, objective: {kind: tags, pooling: none}, clips: unlabelled}
