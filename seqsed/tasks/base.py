"""What every task has in common."""

import pickle
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from sedcore.base.files import NO_ROOM

_process_lock = threading.Lock()


def whole_process() -> AbstractContextManager[bool]:
    """torch's seed and SoX belong to the process, and a user's Dask worker may have several threads."""
    return _process_lock


class Shard[R]:
    """One task's work or result, as bytes: Prefect and Dask walk and pickle any other value many times."""

    def __init__(self, contents: R) -> None:
        self._pickled = pickle.dumps(contents)

    @property
    def contents(self) -> R:
        return cast(R, pickle.loads(self._pickled))


def _may_pass(_task: Any, _run: Any, state: State[Any]) -> bool:
    """A shared disk can fail for a moment. Bad input, bugs and a full disk would only fail again."""
    return isinstance(state.data, OSError) and state.data.errno not in NO_ROOM


def step_task[**P, R](name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task whose result is a file named by its cache key.

    Prefect's own cache is off: it could not tell that such a file was deleted.
    """
    return task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2,
        retry_delay_seconds=1,
        retry_condition_fn=_may_pass,
    )
