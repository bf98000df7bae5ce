"""Requests to an S3 store, through fsspec and with the usual AWS settings."""

import errno
import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from itertools import count
from typing import Any

from sedcore.base.errors import SeqsedError
from sedcore.base.extras import import_extra

# How long a request is tried again: enough for a store to restart, or for a link to come back.
PATIENCE_SECONDS: ContextVar[float] = ContextVar("patience", default=120)
LONGEST_PAUSE_SECONDS = 5
# Called before each request. A lease puts its check here, so that work stops once the lease is lost.
FENCES: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("fences", default=())
# 409 is what the loser of two conditional writes at once may get.
PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504}
PRECONDITION_FAILED = 412


class StoreError(SeqsedError):
    """The store failed. It is no `OSError`, so that nothing takes it for a fault of one file."""


class ChangedError(OSError):
    """The object is no longer the version that a request was made for."""


def file_system() -> Any:
    import_extra("s3fs", "s3")
    # fsspec keeps one instance for each process and thread. Others write too, so no listing is kept.
    store = import_extra("fsspec", "s3").filesystem(
        "s3", use_listings_cache=False, config_kwargs={"retries": {"total_max_attempts": 1}}
    )
    # `request` does the retrying, up to a time and not a count.
    store.retries = 1
    return store


def request[R](url: object, action: Callable[[Any], R]) -> R:
    """`action` of the file system, repeated while it fails in a way that may pass."""
    store, deadline = file_system(), time.monotonic() + PATIENCE_SECONDS.get()
    for attempt in count():
        for fence in FENCES.get():
            fence()
        try:
            return action(store)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(url)) from None
        except Exception as error:
            if _status(error) == PRECONDITION_FAILED:
                raise ChangedError(errno.ESTALE, "changed while in use", str(url)) from None
            if not _may_pass(error) or time.monotonic() > deadline:
                cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
                raise StoreError(f"{url}: the store failed: {cause}") from None
        time.sleep(min(LONGEST_PAUSE_SECONDS, 0.1 * 2**attempt))
    raise AssertionError


def _status(error: BaseException) -> int | None:
    """s3fs turns the store's answer into an `OSError`, and leaves the answer as its cause."""
    response = getattr(error, "response", None) or {}
    own = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return own or (_status(error.__cause__) if error.__cause__ else None)


def _may_pass(error: Exception) -> bool:
    import aiohttp
    from botocore import exceptions, parsers

    broken = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
    return _status(error) in PASSING_STATUSES or isinstance(
        error, (*broken, parsers.ResponseParserError, aiohttp.ClientError, ConnectionError, TimeoutError)
    )
