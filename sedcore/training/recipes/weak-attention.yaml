# The same system, small enough for a CPU.
extends: weak-attention-paper
network:
  blocks:
    - {channels: 16, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 32, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 128, activation: relu, frequency_stride: 2, frequency_pool: 2}
  gru_units: 64
  dropout: 0.1
  subtract_floor: true
training:
  epochs: 20
  schedule: decay
  batch_size: 16
  learning_rate: 0.004
  augmentation: {equaliser_db: 2, shift: 0.02, mask: 0.1}
