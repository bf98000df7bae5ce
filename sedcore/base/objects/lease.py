"""A lock on a store, which has none of its own: an object that its holder rewrites every few seconds.

It rests on conditional writes. See "How to prevent object overwrites with conditional writes" in Amazon
S3's user guide.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from filelock import Timeout

from sedcore.base.objects.driver import FENCES, PATIENCE_SECONDS, ChangedError, StoreError
from sedcore.base.objects.path import ABSENT, ObjectPath

# A lease that has not been renewed for this long is free, since its holder may have died.
LEASE_SECONDS = 30
RENEWALS, POLL_SECONDS = 6, 0.5


class _Lease:
    def __init__(self, path: ObjectPath) -> None:
        self._path, self._version, self._renewed = path, ABSENT, 0.0
        self._threads = threading.Lock()

    def take(self) -> bool:
        with suppress(FileNotFoundError):
            bucket, key = self._path.bucket_and_key
            head = self._path.request(lambda store, _: store.call_s3("head_object", Bucket=bucket, Key=key))
            # Both times are the store's, so the hosts' clocks need not agree.
            age = (
                parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"]) - head["LastModified"]
            )
            if head["ContentLength"] and age.total_seconds() <= LEASE_SECONDS:
                return False
            self._version = head["ETag"]
        stale = self._version
        try:
            self._write(uuid.uuid4().bytes)
        except ChangedError:
            self._version = ABSENT
            return False
        with suppress(ChangedError):
            self._path.write_if(stale, b"")
            raise StoreError(f"{self._path}: the store ignores conditional writes, which seqsed's locks need")
        return True

    def _write(self, content: bytes) -> None:
        started = time.monotonic()
        with FENCES.set(()):
            self._version = self._path.write_if(self._version, content)
        self._renewed = started

    def renew(self, after_seconds: float = 0) -> None:
        if time.monotonic() - self._renewed > after_seconds:
            with self._threads:
                try:
                    self._write(uuid.uuid4().bytes)
                except ChangedError:
                    raise StoreError(
                        f"{self._path}: another run took over while this one was cut off from the store"
                    ) from None

    def release(self) -> None:
        with suppress(ChangedError, StoreError), PATIENCE_SECONDS.set(0):
            self._write(b"")


@contextmanager
def leased(path: ObjectPath, *, blocking: bool = True) -> Iterator[None]:
    """Once the lease is lost, each request that the block makes of the store fails."""
    lease, finished = _Lease(path), threading.Event()
    while not lease.take():
        if not blocking:
            raise Timeout(str(path))
        time.sleep(POLL_SECONDS)

    def keep() -> None:
        while not finished.wait(LEASE_SECONDS / RENEWALS):
            with suppress(StoreError), PATIENCE_SECONDS.set(0):
                lease.renew()

    (keeper := threading.Thread(target=keep, daemon=True)).start()
    try:
        with FENCES.set((*FENCES.get(), lambda: lease.renew(LEASE_SECONDS / 2))):
            yield
    finally:
        finished.set()
        keeper.join()
        lease.release()
