"""An object as a file that can seek, read in ranges so that its length costs no memory."""

import io
from typing import Any

from sedcore.base.objects.driver import request

BLOCK_BYTES, KEPT_BLOCKS = 2**22, 3


class ObjectReader(io.RawIOBase):
    """Every range is of the version that was opened.

    libsndfile takes any exception for the file's end, so a failed read gives nothing, and `close` raises.
    """

    def __init__(self, url: str) -> None:
        self.name = url
        self._failure: BaseException | None = None
        self._file = request(
            url,
            lambda store: store.open(
                url, block_size=BLOCK_BYTES, cache_type="blockcache", cache_options={"maxblocks": KEPT_BLOCKS}
            ),
        )

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._failure else int(request(self.name, lambda _: self._file.readinto(buffer)))
        except BaseException as error:
            self._failure = error
            return 0

    def close(self) -> None:
        super().close()
        failure, self._failure = self._failure, None
        if failure:
            raise failure
