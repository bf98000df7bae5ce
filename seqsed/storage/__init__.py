"""What seqsed keeps for users: registries, journals and label projects."""
