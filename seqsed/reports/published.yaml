# Figures from the two papers, measured on their own data.
hou:
  data: 33.4 h of FSDKaggle2018 events mixed with TUT scenes
  table_1:
    - {system: ctc-cluster, labels: sequence, ER: 0.46, D: 0.303, I: 0.101, S: 0.058, F: 0.7098, SD of ER: 0.11}
    - {system: strong-crnn, labels: timed, ER: 0.40, D: 0.347, I: 0.030, S: 0.021, F: 0.7505, SD of ER: 0.24}
    - {system: weak-attention, labels: tags, ER: 0.94, D: 0.791, I: 0.102, S: 0.044, F: 0.2502, SD of ER: 0.22}
  clustering: {pearson: 0.8862, euclidean: 0.7033}
raj:
  data: DCASE 2018 task 4, with 10 classes
  macro:
    cqt: {f: 0.1455, error_rate: 1.48}
    log-mel: {f: 0.1304, error_rate: 1.60}
