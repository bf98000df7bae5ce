"""What a running or finished fit tells the outside, through its folder."""

from pathlib import Path

from pydantic import BaseModel

from sedcore.base.files import write_json


class Epoch(BaseModel):
    training_loss: float
    validation_loss: float | None
    seconds: float


class Progress(BaseModel):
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
