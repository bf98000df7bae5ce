"""How a model came to be: what `auto` chose, and how each fit went."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sedcore.base.files import write_json
from sedcore.base.settings import Settings


class Choice(Settings):
    """A value that `auto` picked for a setting, and why."""

    setting: str
    value: Any
    reason: str


class Epoch(BaseModel):
    training_loss: float
    validation_loss: float | None
    seconds: float


class Progress(BaseModel):
    """A running or finished fit, which others read from its folder. `done` goes from 0 to 1."""

    done: float = 0
    seconds: float = 0
    epochs: list[Epoch] = []
    kept_epoch: int = 0
    stopped_by: str = ""

    @property
    def seconds_left(self) -> float | None:
        return self.seconds * (1 - self.done) / self.done if self.done else None

    def describe(self) -> str:
        if not self.epochs:
            return ""
        shown = self.kept_epoch if self.stopped_by else len(self.epochs)
        ending = f", ended by {self.stopped_by}" if self.stopped_by else ""
        loss = self.epochs[shown - 1].validation_loss
        return f"epoch {shown}{'' if loss is None else f', validation loss {loss:.3f}'}{ending}"

    @classmethod
    def read(cls, folder: Path) -> Progress:
        path = folder / "progress.json"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, folder: Path) -> None:
        write_json(folder / "progress.json", self)
