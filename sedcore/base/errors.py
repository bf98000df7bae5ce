"""The exceptions that seqsed raises on purpose."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class SeqsedError(Exception):
    """A failure whose one-line message is enough for the user."""


class InputError(SeqsedError):
    """A file or setting that the user has to fix."""


def refuse(problems: Sequence[str]) -> None:
    """Raise on the first of several problems, if there are any, and say how many remain."""
    if problems:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise InputError(problems[0] + more)


@contextmanager
def library_errors(path: object, kind: str) -> Iterator[None]:
    """Around a library's reader, which may raise anything on a damaged file, even a Rust panic."""
    try:
        yield
    except SeqsedError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind}: {cause}") from None


class collected:
    """Bad input ends the block and is added to `problems`. With no list, it is raised as usual."""

    def __init__(self, problems: list[str] | None) -> None:
        self._problems = problems

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, InputError) and self._problems is not None:
            self._problems.append(str(error))
            return True
        return False
