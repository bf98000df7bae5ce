"""Prefect flows: short chains of tasks, run on Dask."""

from seqsed.environment import set_defaults

# A deployment's run comes straight here, not through the command line.
set_defaults()
