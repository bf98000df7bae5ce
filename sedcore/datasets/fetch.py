"""Downloading and unpacking public data sets."""

import zipfile
from pathlib import Path

import pooch
import yaml

from sedcore.errors import InputError, SeqsedError
from sedcore.files import claim_folder, read_text
from sedcore.settings import Settings


class Dataset(Settings):
    title: str
    licence: str
    address: str
    archives: dict[str, str]


def find_dataset(name: str) -> Dataset:
    catalogue = yaml.safe_load(read_text(Path(__file__).with_name("catalogue.yaml")))
    if name not in catalogue:
        raise InputError(f"{name}: no such data set; choose from {', '.join(catalogue)}")
    return Dataset.parse(catalogue[name], name)


def fetch(dataset: Dataset, out: Path, *, mirror: str | None = None) -> None:
    """Unpack each archive into `out` once its checksum is right. A second run skips those that are done."""
    downloads = claim_folder(out) / ".downloads"
    pooch.get_logger().setLevel("WARNING")
    for name, md5 in dataset.archives.items():
        unpacked = downloads / f"{name}.unpacked"
        if unpacked.exists():
            continue
        url = f"{(mirror or dataset.address).rstrip('/')}/{name}"
        try:
            archive = Path(pooch.retrieve(url, f"md5:{md5}", name, downloads, progressbar=True))
        except (ValueError, OSError) as error:
            raise SeqsedError(f"{url}: {error}") from None
        with zipfile.ZipFile(archive) as contents:
            contents.extractall(out)
        unpacked.touch()
        archive.unlink()
