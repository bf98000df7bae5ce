"""The flow of `seqsed mix`."""

from seqsed.flows.base import flow_of
from seqsed.operations import mix as operation

mix = flow_of(operation)
