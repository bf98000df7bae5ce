"""A Prefect flow for each long operation. Stored deployments name these modules, so they must stay."""

from seqsed.environment import set_defaults

# A deployment's run comes straight here, not through the command line.
set_defaults()
