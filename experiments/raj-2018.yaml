# Raj, Waldekar and Saha (DCASE 2018): 1,578 tagged and 14,412 unlabelled clips of task 4. It needs a GPU.
# Download the clips with the organisers' script. Some have left YouTube, hence skip-missing.
#   seqsed compare --config experiments/raj-2018.yaml
audio: data/dcase2018/audio/train/weak
labels: [data/dcase2018/metadata/train/weak.csv]
unlabelled: [data/dcase2018/audio/train/unlabel_in_domain]
test-audio: data/dcase2018/audio/test
test-labels: data/dcase2018/metadata/test/test.csv
skip-missing: true
recipes: two-pass-cqt-paper,two-pass-mel-paper
folds: 0
out: runs/raj-2018
