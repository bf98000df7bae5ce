"""The flow of `seqsed run`."""

from seqsed.flows.base import flow_of
from seqsed.operations import pipeline as operation

pipeline = flow_of(operation)
