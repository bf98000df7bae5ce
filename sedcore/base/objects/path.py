"""A `Path` whose file operations go to an S3 store, where a folder is only a prefix of keys."""

import errno
import hashlib
import io
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, Self

from sedcore.base.errors import InputError
from sedcore.base.objects.driver import PATIENCE_SECONDS, ChangedError, StoreError, request
from sedcore.base.objects.reader import ObjectReader

SCHEME = "s3:"
# pathlib drops one of a URL's two slashes.
URL = re.compile(r"([a-z][a-z0-9+]+)://?", re.IGNORECASE)
BUCKET = re.compile(r"[\w.-]+")
FIRST_CONTACT_SECONDS = 3
UPLOAD_PART_BYTES = 2**24
# The version of an object that does not exist.
ABSENT = ""


def as_path(*segments: str | os.PathLike[str]) -> Path:
    """An `ObjectPath` for an `s3://` URL, and otherwise a local path."""
    path = Path(*segments)
    if not path.parts or path.parts[0].lower() != SCHEME:
        return path
    return ObjectPath(SCHEME, *path.parts[1:])


def given_path(given: str | os.PathLike[str]) -> Path:
    """`as_path` for what a user typed. A URL may hold a secret, so no refusal repeats it."""
    path = as_path(given)
    if isinstance(path, ObjectPath):
        if len(path.parts) < 2 or not BUCKET.fullmatch(path.parts[1]) or re.search(r"\?\S*=", str(path)):
            raise InputError(
                "expected s3://BUCKET/KEY, with no credentials or query; those come from the AWS settings"
            )
    # As an output, it would quietly become a local folder named `gs:`.
    elif (url := URL.match(path.as_posix())) and not path.exists():
        raise InputError(f"{url[1]}://…: seqsed reads local paths and s3:// URLs; mount it or copy it")
    return path


class ObjectPath(Path):
    """It has the methods that seqsed uses. The others would reach the local disk, and so they refuse.

    A write is one request, which the store applies whole or not at all.
    """

    parser = PurePosixPath.parser
    # A file that a listing gave keeps what the listing said of it, as an `os.DirEntry` does.
    _listed: os.stat_result | None = None

    def with_segments(self, *segments: str | os.PathLike[str]) -> Any:
        return as_path(*segments)

    def __str__(self) -> str:
        return super().__str__().replace("/", "//", 1)

    def __fspath__(self) -> str:
        raise InputError(f"{self}: this needs a local file or folder; copy it, or mount the bucket")

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectPath, (str(self),), vars(self)

    @property
    def bucket(self) -> ObjectPath:
        return ObjectPath(*self.parts[:2])

    @property
    def bucket_and_key(self) -> tuple[str, str]:
        return self.parts[1], "/".join(self.parts[2:])

    @property
    def parent(self) -> Self:
        return self if self == self.bucket else super().parent

    @property
    def parents(self) -> Sequence[Self]:
        return super().parents[:-2]

    def is_absolute(self) -> bool:
        return True

    def resolve(self, strict: bool = False) -> Self:
        return self

    def request[R](self, action: Callable[[Any, str], R]) -> R:
        """`action` takes the file system and this URL."""
        return request(self, lambda store: action(store, str(self)))

    def check_reachable(self) -> None:
        """Refuse at once a wrong address, bucket or key, for which a run would wait as for a restart."""
        bucket, prefix = self.bucket_and_key
        try:
            with PATIENCE_SECONDS.set(FIRST_CONTACT_SECONDS):
                self.request(
                    lambda store, _: store.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
                )
        except FileNotFoundError:
            raise InputError(f"{self.bucket}: no such bucket") from None
        except StoreError as error:
            raise StoreError(f"{error}; check the AWS credentials, and AWS_ENDPOINT_URL") from None

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self._listed or _status(self.request(lambda store, url: store.info(url)))

    def _mode(self) -> int:
        with suppress(FileNotFoundError):
            return self.stat().st_mode
        return 0

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._mode())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode())

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode())

    def _listing(self, action: Callable[[Any, str], Any]) -> Iterator[dict[str, Any]]:
        """s3fs takes each page in turn. It lists a file as its own content, and some folders as files."""
        own = "/".join(self.parts[1:])
        with suppress(FileNotFoundError):
            yield from (info for info in self.request(action) if info["name"].rstrip("/") != own)

    def iterdir(self) -> Any:
        listing = self._listing(lambda store, url: store.ls(url, detail=True))
        return (ObjectPath(SCHEME, info["name"]) for info in listing)

    def files(self) -> Iterator[ObjectPath]:
        """At any depth. Each one's `stat` stays as it is now, and costs no request."""
        for info in self._listing(lambda store, url: store.find(url, detail=True).values()):
            if not info["name"].endswith("/"):
                file = ObjectPath(SCHEME, info["name"])
                file._listed = _status(info)
                yield file

    def glob(self, pattern: Any, **_: Any) -> Any:
        first, *rest = PurePosixPath(pattern).parts
        found = [child for child in self.iterdir() if PurePosixPath(child.name).full_match(first)]
        return (file for child in found for file in child.glob("/".join(rest))) if rest else iter(found)

    def rglob(self, pattern: Any, **_: Any) -> Any:
        return (file for file in self.files() if PurePosixPath(file.name).full_match(pattern))

    def open(self, mode: str = "r", *_: Any, **__: Any) -> Any:
        if mode != "rb":
            raise InputError(f"{self}: an object cannot be changed in place; use a local file")
        return ObjectReader(str(self))

    def read_bytes(self) -> bytes:
        return bytes(self.request(lambda store, url: store.cat_file(url)))

    def read_text(self, encoding: Any = None, errors: Any = None, newline: Any = None) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding, errors, newline).read()

    def write_bytes(self, data: Any) -> int:
        self.request(lambda store, url: store.pipe_file(url, bytes(data)))
        return len(data)

    def upload(self, file: Path) -> None:
        self.request(lambda store, url: store.put_file(str(file), url, chunksize=UPLOAD_PART_BYTES))

    def version(self) -> str:
        """Its ETag, which changes with its content, or `ABSENT`."""
        with suppress(FileNotFoundError):
            return str(self.request(lambda store, url: store.info(url))["ETag"])
        return ABSENT

    def write_if(self, version: str, content: bytes) -> str:
        """Replace only that `version`, or else raise `ChangedError`. Returns the new version."""
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            return str(self.request(lambda store, url: store.pipe_file(url, content, **condition))["ETag"])
        except ChangedError, FileNotFoundError:
            # A write whose answer was lost is sent again, and then meets itself.
            if (now := self.version()) and self.read_bytes() == content:
                return now
            raise ChangedError(errno.ESTALE, "another run changed it meanwhile", str(self)) from None

    def append(self, content: bytes) -> None:
        while True:
            with suppress(ChangedError):
                version = self.version()
                self.write_if(version, (self.read_bytes() if version else b"") + content)
                return

    def touch(self, mode: int = 0o666, exist_ok: bool = True) -> None:
        with suppress(ChangedError):
            self.write_if(ABSENT, b"")

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        pass

    def unlink(self, missing_ok: bool = False) -> None:
        self.request(lambda store, url: store.rm_file(url))

    def move(self, target: Any) -> Any:
        """A folder, file by file. A store has no rename, so others may see it half moved."""
        files = list(self.files())
        for file in files:
            (target / file.relative_to(self)).write_bytes(file.read_bytes())
        for file in files:
            file.unlink()
        return target


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7])


def _status(info: dict[str, Any]) -> os.stat_result:
    is_file = info["type"] == "file" and not (info.get("ContentType") or "").endswith("directory")
    seconds = int(info["LastModified"].timestamp()) if is_file else 0
    # A store's times are whole seconds. The ETag fills the rest, so that every change shows in them.
    nanoseconds = seconds * 10**9 + _number(info.get("ETag", "").strip('"')) % 10**9
    return os.stat_result(
        (stat.S_IFREG if is_file else stat.S_IFDIR, _number(info["name"]), -1, 1, 0, 0, info["size"])
        + 3 * (seconds,),
        {"st_mtime_ns": nanoseconds, "st_ctime_ns": nanoseconds},
    )
