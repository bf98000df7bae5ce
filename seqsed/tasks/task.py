"""An operation's call as a Prefect task."""

import pickle
from typing import Any

from distributed import get_worker
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from sedcore.base.files import NO_ROOM
from seqsed.operations.base.executor import Call
from seqsed.tasks.cancelling import until_cancelled


class Packed:
    """One task's work or result, as bytes: Prefect and Dask walk and pickle any other value many times."""

    def __init__(self, contents: Any) -> None:
        self._pickled = pickle.dumps(contents)

    @property
    def contents(self) -> Any:
        return pickle.loads(self._pickled)


def _may_pass(_task: Any, _run: Any, state: State[Any]) -> bool:
    """A shared disk can fail for a moment. Bad input, bugs and a full disk would only fail again."""
    return isinstance(state.data, OSError) and state.data.errno not in NO_ROOM


def _run(packed: Packed, threads: int | None) -> Packed:
    call: Call = packed.contents
    with until_cancelled():
        result = call.work(threads=threads or get_worker().state.nthreads) if call.trains else call.work()
    return Packed(result)


def task_for(call: Call) -> Task[..., Packed]:
    """Results are files named by their keys. Prefect's own cache could not tell that one is gone."""

    def run(packed: Packed, threads: int | None) -> Packed:
        return _run(packed, threads)

    # Dask's dashboard groups tasks by this name.
    run.__name__ = call.work.func.__qualname__
    return Task(
        run,
        name=run.__name__,
        task_run_name=call.title.replace("{", "{{").replace("}", "}}"),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2,
        retry_delay_seconds=1,
        retry_condition_fn=_may_pass,
    )
