"""Which clips train and which judge. A clip that any version trained on never judges."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sedcore.audio.survey import Clip
from sedcore.base.errors import InputError
from sedcore.base.files import stable_fraction
from sedcore.datasets.corpus import Corpus

HELD_OUT_SHARE = 0.15
FEWEST_HELD_OUT = 5


def _marks(clip: Clip) -> set[str]:
    """A clip is known by its content, name and source, so neither renaming nor re-encoding moves it."""
    return {f"/{clip.digest}", clip.name, clip.source} - {"", clip.digest}


def _source(clip: Clip) -> str:
    return clip.source or clip.digest


def _draw(source: str) -> float:
    return stable_fraction(f"held out {source}")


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
        sources: dict[str, list[Clip]] = {}
        for clip in clips:
            sources.setdefault(_source(clip), []).append(clip)
        marks = {source: set[str]().union(*map(_marks, own)) for source, own in sources.items()}
        classes = {
            s: {c for clip in own for c in corpus.labels[clip.name].labels} for s, own in sources.items()
        }
        teachers = Counter(label for own in classes.values() for label in own)
        untrained = sorted((source for source in sources if not marks[source] & self.trained), key=_draw)
        fresh = [source for source in untrained if not marks[source] & self.held_out]
        aside, judging = set[str](), 0
        for source in [*(source for source in untrained if marks[source] & self.held_out), *fresh]:
            is_needed = judging < min(FEWEST_HELD_OUT, len(clips) // 3) and 2 * len(sources[source]) <= len(
                clips
            )
            is_drawn = marks[source] & self.held_out or _draw(source) < HELD_OUT_SHARE
            # A class cannot be learned if all its clips judge.
            if (is_drawn or is_needed) and all(teachers[c] > 1 for c in classes[source]):
                teachers.subtract(classes[source])
                aside.add(source)
                judging += len(sources[source])
        self.trained.update(*(marks[source] for source in sources if source not in aside))
        self._spread_training(clips)
        held_out = [clip for clip in clips if not _marks(clip) & self.trained]
        if len(held_out) < FEWEST_HELD_OUT:
            raise InputError(
                f"{len(clips)} labelled clips of {len(sources)} recordings are too few to hold "
                f"{FEWEST_HELD_OUT} out for judging, from recordings that no version trained on; "
                "label more, or use seqsed train"
            )
        self.held_out.update(*map(_marks, held_out))
        return [clip for clip in clips if _marks(clip) & self.trained], held_out

    def _spread_training(self, clips: Sequence[Clip]) -> None:
        """A copy of a trained clip counts as trained, and so does a copy of that."""
        while linked := [m for m in map(_marks, clips) if m & self.trained and not m <= self.trained]:
            self.trained.update(*linked)
