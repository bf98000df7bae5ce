"""The flow of `seqsed compare`."""

from seqsed.flows.base import flow_of
from seqsed.operations import compare as operation

compare = flow_of(
    operation,
    lambda _request, _plan, result, board: board.markdown("comparison", result.comparison.markdown()),
)
