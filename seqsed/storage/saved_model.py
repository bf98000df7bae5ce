"""A model on disk. Only loading its weights needs torch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sedcore.base.errors import InputError
from seqsed.storage.registry import INDEX_FILE, model_folder

if TYPE_CHECKING:
    from sedcore.models.event_model import EventModel
    from sedcore.models.model import Model

OWN_FILES = ("card.json", "weights-*.safetensors", INDEX_FILE, "sides.json")


class SavedModel:
    """A model's folder, or a registry's champion, with `changes` to its decoder.

    The champion is looked up once, so that a promotion cannot split a run. No output may replace `files`.
    """

    def __init__(self, path: Path, changes: Sequence[str] = ()) -> None:
        # Every request may name a model, but `evaluate` and `convert` need not wait for this import.
        from sedcore.models.card import read_card

        self.card, self.folder = read_card(folder := model_folder(path), changes), folder.absolute()
        self.files = [file for pattern in OWN_FILES for file in path.absolute().glob(pattern)]
        self.changes = list(changes)
        self._loaded: Model | None = None

    @classmethod
    def of(cls, model: Path | SavedModel, changes: Sequence[str] = ()) -> SavedModel:
        return model if isinstance(model, SavedModel) else cls(model, changes)

    def load(self, device: str = "auto") -> Model:
        """The first call picks the device."""
        from sedcore.models.model import Model

        if self._loaded is None:
            self._loaded = Model.load(self.folder, device=device, changes=self.changes)
        return self._loaded


class ExportedFile:
    """A file from `seqsed export`, in a `SavedModel`'s place wherever only events are wanted."""

    def __init__(self, path: Path, changes: Sequence[str] = ()) -> None:
        self.folder, self.files, self.changes = path.absolute(), [path.absolute()], list(changes)
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.card = self.load().card

    def load(self, device: str = "auto") -> EventModel:
        return _exported(self.folder, tuple(self.changes), self.folder.stat().st_mtime_ns)


# Kept here and not in the object, which has to be sent to workers.
@lru_cache(1)
def _exported(path: Path, changes: tuple[str, ...], _changed: int) -> EventModel:
    from sedcore.models.exported import ExportedModel

    return ExportedModel(path, changes)


type Runnable = SavedModel | ExportedFile


def runnable(model: Path | SavedModel, changes: Sequence[str] = ()) -> Runnable:
    is_exported = isinstance(model, Path) and model.suffix.lower() == ".onnx" and not model.is_dir()
    return ExportedFile(cast(Path, model), changes) if is_exported else SavedModel.of(model, changes)
