# Hou, Kong, Li and Plumbley (ICASSP 2019): 33.4 h of mixtures with 41 classes. It needs a GPU.
#   seqsed fetch fsdkaggle2018 && seqsed fetch tut2018
#   seqsed compare --config experiments/hou-2019.yaml
events: data/fsdkaggle2018
scenes: data/tut2018
clips: 12024
snr: 0
set: [mix.sample_rate=32000]
recipes: ctc-cluster-paper,strong-crnn-paper,weak-attention-paper
folds: 4
out: runs/hou-2019
