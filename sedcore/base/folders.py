"""The kinds of folder that seqsed fills with results. A folder has one kind for good."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sedcore.base.errors import InputError
from sedcore.base.files import OWNER_MARK, RECORD_FILE, check_output_folder
from sedcore.base.outputs import STANDARD_OUTPUT, Guard, check_outside_versions, real_path

# A mixed corpus has a table of each kind of labels.
LABEL_FILES = {
    "timed": "strong.tsv",
    "sequence": "sequence.tsv",
    "boundaries": "boundaries.tsv",
    "tags": "weak.tsv",
}
# The results of one run are written within this time of each other.
RUN_END_SECONDS = 120


@dataclass(frozen=True)
class FolderKind:
    """`sign` is the file that shows a folder to be of this kind.

    `results` are the files that each run replaces, in the order written, and `parts` its sub-folders.
    """

    title: str
    sign: str = ""
    results: tuple[str, ...] = ()
    parts: dict[str, FolderKind] = field(default_factory=dict)

    def check(self, folder: Path, guard: Guard) -> None:
        """Refuse a folder in which a run of this kind would replace somebody's work."""
        if folder == STANDARD_OUTPUT:
            raise InputError(f"{self.title} is a folder, so it cannot go to standard output")
        check_outside_versions(folder)
        found = [kind for kind in SIGNED_KINDS if (folder / kind.sign).exists()]
        is_other_kind = found and self is not found[0] and (self not in found or REGISTRY in found)
        if is_other_kind and (folder / OWNER_MARK).exists():
            raise InputError(f"{folder}: is {found[0].title}, but the output is {self.title}; choose another")
        if not (guard.overwrite and folder.is_dir()):
            check_output_folder(folder)
        guard = guard.within(folder)
        if (folder / OWNER_MARK).exists() and not (folder / RECORD_FILE).exists():
            guard.adopt(*self._unedited(folder))
        guard.check(*(folder / name for name in self.results))
        for name, part in self.parts.items():
            part.check(folder / name, guard)

    def _unedited(self, folder: Path) -> list[Path]:
        """Release 0.1 kept no record, but a result that was edited is newer than its run's last one."""
        times = {path: path.stat().st_mtime for name in self.results if (path := folder / name).is_file()}
        end = min(next(reversed(times.values()), 0), min(times.values(), default=0) + RUN_END_SECONDS)
        return [path for path, time in times.items() if time <= end]

    def claim(self, folder: Path, guard: Guard) -> Guard:
        """Check `folder`, and mark it as seqsed's. Returns the guard for the files in it."""
        self.check(folder, guard)
        real_path(folder).mkdir(parents=True, exist_ok=True)
        for name in (RECORD_FILE, OWNER_MARK):
            (folder / name).touch()
        return guard.within(folder)

    @contextmanager
    def replacing(self, folder: Path, guard: Guard) -> Iterator[None]:
        """Guard a block that writes the folder's results by its own means, as saving a model does."""
        self.check(folder, guard)
        if folder.exists():
            self.claim(folder, guard)
        yield
        guard.within(folder).adopt(*(folder / name for name in self.results))


REGISTRY = FolderKind("a registry", "registry.json")
MODEL = FolderKind("a model", "card.json", ("card.json",))
CORPUS = FolderKind(
    "a mixed corpus",
    "plan.json",
    ("plan.json", *(f"{split}/{name}" for split in ("train", "test") for name in LABEL_FILES.values())),
)
RUN_PARTS = {"model": MODEL, "mix": CORPUS}
RUN = FolderKind("a run", "metrics.json", ("detections.tsv", "metrics.json", "report.html"), RUN_PARTS)
COMPARISON = FolderKind("a comparison", "comparison.json", ("comparison.json", "report.html"), RUN_PARTS)
CLIPS = FolderKind("a set of clips", "clips.tsv", ("clips.tsv",))
DATASET = FolderKind("a data set", ".downloads")
HEARD = FolderKind("a set of live clips")
TRACKS = FolderKind("a set of label files")
SIGNED_KINDS = (REGISTRY, MODEL, CORPUS, RUN, COMPARISON, CLIPS, DATASET)
