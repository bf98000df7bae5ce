"""The one way to split data: whole source recordings, in the order of a hash of their names.

Validation, cross-validation and the retraining gate all split so. A recording thus never leaks from one
side to the other, and keeps its side as the corpus grows.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from sedcore.audio.probe import Clip
from sedcore.base.errors import InputError
from sedcore.labels.table import LabelTable

# Fixed, so that a recording keeps its side whatever share of a mixed corpus is for testing.
TEST_SHARE = 0.2
GATE_SHARE, FEWEST_FOR_GATE = 0.15, 5
FEWEST_SOURCES = 3


def draw(name: str, purpose: str = "") -> float:
    """A number in [0, 1) that depends on the name alone. Draws for different purposes are independent."""
    text = f"{purpose} {name}" if purpose else name
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48


def source_of(clip: Clip) -> str:
    return clip.source or clip.digest


def grouped(clips: Iterable[Clip], key: Callable[[Clip], str] = source_of) -> dict[str, list[Clip]]:
    groups: dict[str, list[Clip]] = {}
    for clip in clips:
        groups.setdefault(key(clip), []).append(clip)
    return groups


def hold_out(
    groups: Mapping[str, Sequence[Clip]],
    labels: LabelTable,
    *,
    purpose: str,
    share: float,
    is_needed: Callable[[int, int], bool] = lambda held, size: False,
    always: Collection[str] = (),
    never: Collection[str] = (),
) -> list[Clip]:
    """The clips of the groups whose draw is under `share`, or that are in `always`.

    Another group is taken too if it `is_needed`, given how many clips are held out so far and its size.
    The last group to hold a class always stays for training.
    """
    classes = {name: {c for clip in own for c in labels[clip.name].labels} for name, own in groups.items()}
    groups_left = Counter(label for own in classes.values() for label in own)
    held: list[Clip] = []
    for name in sorted(groups.keys() - never, key=lambda name: (name not in always, draw(name, purpose))):
        is_wanted = name in always or draw(name, purpose) < share or is_needed(len(held), len(groups[name]))
        if is_wanted and all(groups_left[label] > 1 for label in classes[name]):
            groups_left.subtract(classes[name])
            held += groups[name]
    return held


def validation_split(clips: Sequence[Clip], labels: LabelTable, share: float) -> list[Clip]:
    """Among very few recordings, one would be too large a share, so then their clips and parts are drawn."""
    by_source = len({clip.source for clip in clips}) >= FEWEST_SOURCES
    groups = grouped(clips, lambda clip: clip.source if by_source else clip.content)
    return hold_out(groups, labels, purpose="validation", share=share, is_needed=lambda held, _: not held)


def assign_folds(sources: Iterable[str], count: int) -> dict[str, int]:
    """Each recording's fold for cross-validation, from 0. Folds take recordings in turn."""
    return {source: turn % count for turn, source in enumerate(sorted(set(sources), key=draw))}


def _identities(clip: Clip) -> set[str]:
    """A clip is known by its content, name and source, so neither renaming nor re-encoding moves it."""
    return {f"/{clip.digest}", clip.name, clip.source} - {"", clip.digest}


class LastingSplit(BaseModel):
    """The split of a growing corpus, kept between trainings. A clip once trained on is never held out."""

    trained: set[str] = set()
    held_out: set[str] = set()

    @classmethod
    def read(cls, path: Path) -> LastingSplit:
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def assign(self, clips: Sequence[Clip], labels: LabelTable) -> tuple[list[Clip], list[Clip]]:
        """Give each new clip a side. Returns the clips to train on, and the held-out ones."""
        self._mark_copies_trained(clips)
        groups, fewest = grouped(clips), min(FEWEST_FOR_GATE, len(clips) // 3)
        drawn = hold_out(
            groups,
            labels,
            purpose="held out",
            share=GATE_SHARE,
            is_needed=lambda held, size: held < fewest and 2 * size <= len(clips),
            always={source_of(clip) for clip in clips if _identities(clip) & self.held_out},
            never={source_of(clip) for clip in clips if _identities(clip) & self.trained},
        )
        self.trained.update(*map(_identities, set(clips) - set(drawn)))
        self._mark_copies_trained(clips)
        held_out = [clip for clip in clips if not _identities(clip) & self.trained]
        if len(held_out) < FEWEST_FOR_GATE:
            raise InputError(
                f"{len(clips)} labelled clips of {len(groups)} recordings are too few to hold "
                f"{FEWEST_FOR_GATE} out for judging, from recordings that no version trained on; "
                "label more, or use seqsed train"
            )
        self.held_out.update(*map(_identities, held_out))
        return [clip for clip in clips if _identities(clip) & self.trained], held_out

    def _mark_copies_trained(self, clips: Sequence[Clip]) -> None:
        """A copy of a trained clip counts as trained, and so does a copy of that."""
        while linked := [i for i in map(_identities, clips) if i & self.trained and not i <= self.trained]:
            self.trained.update(*linked)
