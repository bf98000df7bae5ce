"""What all operations share: requests, executors and observers."""

from seqsed.operations.base import fields
from seqsed.operations.base.executor import PROCESS_LOCK, Call, Executor, perform, sharded
from seqsed.operations.base.observer import Observer

__all__ = ["PROCESS_LOCK", "Call", "Executor", "Observer", "fields", "perform", "sharded"]
