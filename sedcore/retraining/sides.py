"""Which clips train and which judge. A clip that any version trained on never judges."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sedcore.audio.survey import Clip
from sedcore.datasets.corpus import Corpus
from sedcore.datasets.layouts import video_of
from sedcore.errors import InputError
from sedcore.files import stable_fraction

HELD_OUT_SHARE = 0.15
FEWEST_HELD_OUT = 5


def _marks(clip: Clip) -> set[str]:
    """A clip is known by its content and by its name, so neither renaming nor re-encoding moves it."""
    return {f"/{clip.digest}", video_of(clip.name) or clip.name}


def _draw(clip: Clip) -> float:
    return stable_fraction(f"held out {video_of(clip.name) or clip.digest}")


class Sides(BaseModel):
    trained: set[str] = set()
    held_out: set[str] = set()

    @classmethod
    def read(cls, path: Path) -> Sides:
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def deal(self, corpus: Corpus) -> tuple[list[Clip], list[Clip]]:
        """Give each new clip a side. Returns the clips to train on, and the held-out ones."""
        clips = corpus.clips
        self._spread_training(clips)
        fresh = sorted(
            (clip for clip in clips if not _marks(clip) & (self.trained | self.held_out)), key=_draw
        )
        judging = [clip for clip in clips if _marks(clip) & self.held_out and not _marks(clip) & self.trained]
        wanted = sum(_draw(clip) < HELD_OUT_SHARE for clip in fresh)
        wanted = max(wanted, min(FEWEST_HELD_OUT - len(judging), len(fresh) // 3))
        aside = {*judging, *fresh[:wanted]}
        taught = {label for clip in clips if clip not in aside for label in corpus.labels[clip.name].labels}
        for clip in [*reversed(fresh[:wanted]), *judging]:
            # A class cannot be learned if all its clips judge.
            if not taught.issuperset(labels := corpus.labels[clip.name].labels):
                taught.update(labels)
                aside.remove(clip)
        self.trained.update(*(_marks(clip) for clip in clips if clip not in aside))
        self._spread_training(clips)
        held_out = [clip for clip in clips if not _marks(clip) & self.trained]
        if len(held_out) < FEWEST_HELD_OUT:
            raise InputError(
                f"{len(clips)} labelled clips are too few to hold {FEWEST_HELD_OUT} out for judging; "
                "label more, or use seqsed train"
            )
        self.held_out.update(*map(_marks, held_out))
        return [clip for clip in clips if _marks(clip) & self.trained], held_out

    def _spread_training(self, clips: Sequence[Clip]) -> None:
        """A copy of a trained clip counts as trained, and so does a copy of that."""
        while linked := [m for m in map(_marks, clips) if m & self.trained and not m <= self.trained]:
            self.trained.update(*linked)
