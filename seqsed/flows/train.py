"""The flow of `seqsed train`."""

from seqsed.flows.base import flow_of
from seqsed.operations import train as operation

train = flow_of(operation)
