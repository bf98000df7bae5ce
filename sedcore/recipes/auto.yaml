extends: ctc-cluster
