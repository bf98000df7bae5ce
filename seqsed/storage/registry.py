"""A folder of every model version, and which one is the champion."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from sedcore.base.errors import InputError
from sedcore.base.files import WORK_FOLDER, cache_key, claim_folder, file_digest, json_bytes
from sedcore.base.folders import REGISTRY
from sedcore.base.outputs import Guard
from sedcore.base.places import locked, remove_tree, replacer
from sedcore.base.settings import Settings, read_stored

INDEX_FILE = REGISTRY.sign
FORMAT_VERSION = 1


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Verdict(Settings):
    """Both scores are on the same held-out clips, and higher is better."""

    promoted: bool
    reason: str
    measure: str
    held_out_clips: int
    score: float | None
    champion_score: float | None = None

    @property
    def decision(self) -> str:
        return "promoted" if self.promoted else "rejected"


class Version(Verdict):
    version: int
    created: datetime = Field(default_factory=_now)
    fingerprint: str = Field(description="Of all the audio and labels, held-out clips included")
    recipe: str
    changes: list[str]
    settings_key: str
    training_clips: int
    classes: list[str]


class Promotion(Settings):
    version: int
    since: datetime = Field(default_factory=_now)
    reason: str


class Index(Settings):
    format_version: int = FORMAT_VERSION
    versions: list[Version] = []
    champions: list[int] = Field([], description="The champion is last, after those that it can roll back to")
    history: list[Promotion] = []

    @property
    def champion(self) -> int | None:
        return self.champions[-1] if self.champions else None

    def promote(self, version: int, reason: str) -> None:
        self.champions.append(version)
        self.history.append(Promotion(version=version, reason=reason))


class Registry:
    """Only `registry.json` says what exists. It is replaced whole, under a lock, after the files it names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.work = self.folder / WORK_FOLDER
        self.challenger = self.work / "challenger"
        self.split_file = self.folder / "sides.json"

    @classmethod
    def existing(cls, folder: Path) -> Registry:
        if not (folder / INDEX_FILE).is_file():
            raise InputError(f"{folder}: not a registry: it has no {INDEX_FILE}; seqsed retrain makes one")
        return cls(folder)

    def check(self) -> None:
        """Refuse a folder that is neither a registry nor free to become one."""
        if not (self.folder / INDEX_FILE).exists():
            REGISTRY.check(self.folder, Guard())
            if (self.folder / "versions").exists() or (self.folder / "card.json").exists():
                raise InputError(f"{self.folder}: holds models, but no {INDEX_FILE}; choose another folder")

    def create(self) -> None:
        if not (self.folder / INDEX_FILE).exists():
            self.check()
            claim_folder(self.folder)
            with self._edited():
                pass
        self.work.mkdir(exist_ok=True)

    def read(self) -> Index:
        path = self.folder / INDEX_FILE
        return read_stored(Index, path, FORMAT_VERSION) if path.exists() else Index()

    def state(self) -> str:
        """A key that changes whenever the versions, the champion or the split do."""
        return cache_key(self.read(), self.split_file.exists() and file_digest(self.split_file))

    def model(self, version: int) -> Path:
        return self.folder / "versions" / f"{version:04d}"

    @contextmanager
    def _edited(self) -> Iterator[Index]:
        with locked(self.folder / ".registry.lock"):
            replace, index = replacer(self.folder / INDEX_FILE), self.read()
            yield index
            replace(json_bytes(index, indent=2))

    def add_challenger(self, entry: Version, *, judged_against: int | None) -> bool:
        """Move the challenger in as `entry`. False, with no change, if the champion has changed meanwhile."""
        with self._edited() as index:
            if index.champion != judged_against:
                return False
            target = self.model(entry.version)
            # Left by a run that was killed before it could list the folder.
            remove_tree(target)
            target.parent.mkdir(exist_ok=True)
            self.challenger.move(target)
            index.versions.append(entry)
            if entry.promoted:
                index.promote(entry.version, entry.reason)
        return True

    def promote(self, version: int) -> None:
        with self._edited() as index:
            if version not in (entry.version for entry in index.versions):
                raise InputError(f"{self.folder}: has no version {version}; see seqsed models list")
            self._check_whole(version)
            if index.champion != version:
                index.promote(version, "promoted by hand")

    def roll_back(self) -> int:
        with self._edited() as index:
            if len(index.champions) < 2:
                raise InputError(f"{self.folder}: has no earlier champion to roll back to")
            previous, version = index.champions.pop(), index.champions.pop()
            self._check_whole(version)
            index.promote(version, f"rolled back from version {previous}")
        return version

    def _check_whole(self, version: int) -> None:
        if not any(self.model(version).glob("*.safetensors")):
            raise InputError(f"{self.model(version)}: its model has been deleted")


def model_folder(path: Path) -> Path:
    """`path` itself or, if it is a registry, the folder of its champion."""
    if not (path / INDEX_FILE).is_file():
        return path
    registry = Registry(path)
    if (champion := registry.read().champion) is None:
        raise InputError(f"{path}: has no champion yet; see seqsed models list")
    return registry.model(champion)
