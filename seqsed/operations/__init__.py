"""What seqsed does, each operation once, for every front."""
