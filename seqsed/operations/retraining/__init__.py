"""Re-training as data grows: the registry, the held-out clips, and the gate."""
