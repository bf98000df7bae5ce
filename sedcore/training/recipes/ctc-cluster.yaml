# The same system, small enough for a CPU.
extends: ctc-cluster-paper
features: {sample_rate: 16000}
network:
  blocks:
    - {channels: 16, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 32, frequency_stride: 2, frequency_pool: 2, time_stride: 2}
    - {channels: 64, frequency_stride: 2, frequency_pool: 2}
  dropout: 0.1
  subtract_floor: true
training:
  epochs: 30
  batch_size: 16
  learning_rate: 0.003
  schedule: decay
  patience: 10
  augmentation: {equaliser_db: 2, shift: 0.02, mask: 0.1}
