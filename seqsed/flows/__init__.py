"""A Prefect flow for each long operation. Stored deployments name these modules, so they must stay."""

from seqsed.environment import collect_garbage_less, set_defaults

# A deployment's run comes straight here, not through the command line.
set_defaults()
collect_garbage_less()
