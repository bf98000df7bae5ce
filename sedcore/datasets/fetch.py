"""Downloading and unpacking public data sets."""

import hashlib
import shutil
import time
import zipfile
from importlib.metadata import version
from pathlib import Path

import httpx
import yaml
from tqdm import tqdm

from sedcore.base.errors import InputError, SeqsedError
from sedcore.base.files import read_text
from sedcore.base.folders import DATASET
from sedcore.base.outputs import Guard
from sedcore.base.settings import Settings

# Between the tries of a download that gets no further.
PAUSES_SECONDS = (1, 2, 5, 15, 30)
TIMEOUT_SECONDS = 60
PASSING_ERRORS = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class Dataset(Settings):
    """`earlier_archive` is the name under which an earlier release fetched the same data."""

    title: str
    licence: str
    address: str
    archives: dict[str, str]
    earlier_archive: str = ""


def find_dataset(name: str) -> Dataset:
    catalogue = yaml.safe_load(read_text(Path(__file__).with_name("catalogue.yaml")))
    if name not in catalogue:
        raise InputError(f"{name}: no such data set; choose from {', '.join(catalogue)}")
    return Dataset.parse(catalogue[name], name)


def fetch(dataset: Dataset, out: Path, *, mirror: str | None = None) -> None:
    """Unpack each archive into `out` once its checksum is right. A second run skips those that are done."""
    DATASET.claim(out, Guard())
    (downloads := out / DATASET.sign).mkdir(exist_ok=True)
    for name, md5 in dataset.archives.items():
        if any((downloads / f"{done}.unpacked").exists() for done in (name, dataset.earlier_archive)):
            continue
        url, archive = f"{(mirror or dataset.address).rstrip('/')}/{name}", downloads / name
        _download(url, archive)
        with archive.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if found != md5:
            archive.unlink()
            raise SeqsedError(f"{url}: its MD5, {found}, does not match the known hash, {md5}")
        _unpack(archive, out)
        (downloads / f"{name}.unpacked").touch()
        archive.unlink()


def _download(url: str, path: Path) -> None:
    """Goes on from what `path` already holds, and tries again when the connection or the server fails."""
    path.touch()
    pauses, reached = iter(PAUSES_SECONDS), path.stat().st_size
    while True:
        try:
            return _download_rest(url, path)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            is_passing = status in PASSING_STATUSES or isinstance(error, PASSING_ERRORS)
            if path.stat().st_size > reached:
                pauses, reached = iter(PAUSES_SECONDS), path.stat().st_size
            if not is_passing or (pause := next(pauses, None)) is None:
                raise SeqsedError(f"{url}: {f'HTTP status {status}' if status else error}") from None
            time.sleep(pause)


def _download_rest(url: str, path: Path) -> None:
    # Some hosts turn away the User-Agent of a library.
    headers = {"User-Agent": f"seqsed/{version('seqsed')}", "Accept-Encoding": "identity"}
    if held := path.stat().st_size:
        headers["Range"] = f"bytes={held}-"
    request = httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS)
    with request as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        held *= response.raise_for_status().status_code == httpx.codes.PARTIAL_CONTENT
        left = int(response.headers.get("Content-Length", 0))
        total = left and held + left
        bar = tqdm(desc=path.name, total=total, initial=held, unit="B", unit_scale=True, disable=None)
        with bar, path.open("ab" if held else "wb") as file:
            for block in response.iter_bytes():
                bar.update(file.write(block))


def _unpack(archive: Path, out: Path) -> None:
    """A file appears whole or not at all, and one that is already there stays as it is."""
    staging = archive.with_name("unpacking")
    with zipfile.ZipFile(archive) as contents:
        for member in contents.infolist():
            file = Path(contents.extract(member, staging))
            if file.is_file() and not (target := out / file.relative_to(staging)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    shutil.rmtree(staging, ignore_errors=True)
