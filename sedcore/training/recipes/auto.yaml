# Align the labels from several starts, of which a network that sees little is one. Train the detector on the best.
# With --encoder, a probe on its frames joins the detector.
# With unlabelled audio, that detector gives it pseudo-labels and a student learns from everything.
# recipes/choose.py fits the features, the stride, the steps and the decoder to the data.
adapts: true
labels: timed
features:
  kind: log-mel
  sample_rate: 16000
  window: hann
  window_ms: 32
  hop_ms: 16
  bands: 128
  min_hz: 30
  # Resamplers and codecs cut what lies above, so a network that relied on it would fail on converted audio.
  top_share: 0.9
network:
  kind: frame-net
  stride: 4
  channels: [16, 32, 64, 96, 128]
  width: 192
  dilations: [1, 2, 4, 8]
  dropout: 0.1
  longest_whole: 200
training:
  epochs: 20
  batch_size: 16
  optimiser: muon
  learning_rate: 0.005
  weight_decay: 0.05
  schedule: decay
  patience: null
  validation_share: 0.05
  augmentation: {equaliser_db: 2.2, shift: 0.045, mask: 0.125}
stages:
  - kind: fit
    name: aligner
    objective: {kind: alignment}
    time_share: 0.2
    network: {channels: [16, 32, 48], width: 96, dilations: [], longest_whole: 800}
    training: {epochs: 10, optimiser: adam, learning_rate: 0.004, augmentation: {equaliser_db: 1.3, shift: 0, mask: 0}}
  - kind: align
    name: alignment
    search: {frame_weight: 0.25, frame_bonus: 1, edge_weight: 0, event_bonus: 0}
    starts: [timed, peaks-hmm, peaks, even-hmm, onsets, bouts]
    rounds: 5
    network: {channels: [8, 16, 32, 48], width: 96, dilations: [1, 3], dropout: 0}
    training:
      epochs: 1
      epoch_steps: 160
      batch_size: 10
      learning_rate: 0.012
      augmentation: {equaliser_db: 1.5, shift: 0.02, mask: 0}
  - kind: fit
    name: probe
    is_probe: true
    objective: {kind: frames, background_share: 0, empty_share: 0}
    time_share: 0.3
    training: {epochs: 10, learning_rate: 0.003, augmentation: {equaliser_db: 0, shift: 0, mask: 0}}
  - {kind: fit, name: detector, objective: {kind: frames}}
  - {kind: detect, name: labelling}
  - {kind: fit, name: student, objective: {kind: frames}, time_share: 1.5}
decoder: {kind: search}
