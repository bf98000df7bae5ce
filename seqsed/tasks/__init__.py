"""Prefect tasks: thin wrappers that run one sedcore step on one shard."""
