"""The order in which clips come up, and the model's work in the background to rank them."""

import heapq
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sedcore.base.errors import InputError, collected
from seqsed.storage.label_project import Project
from seqsed.storage.saved_model import SavedModel
from seqsed.web.media import facts_of

if TYPE_CHECKING:
    from seqsed.web.assistant import Assistant

type ListName = Literal["uncertain", "random", "worst", "timing"]
LONGEST_SECONDS = 600
LISTED, WORTH_TIMING = 12, 5
# The ranking waits this long after a request, since more are likely to follow.
YIELD_SECONDS = 0.3
ROUND_CLIPS = 200


class Queue:
    def __init__(self, project: Project, device: str) -> None:
        self.project, self._device = project, device
        self.assistant: Assistant | None = None
        self.models_loaded = 0
        self._skipped: dict[tuple[ListName, str], float] = {}
        self._requests: set[object] = set()
        self._served_at, self._stopping = 0.0, threading.Event()
        self._ranker = threading.Thread(target=self._rank, daemon=True)
        self._ranker.start()

    def use_model(self, folder: Path) -> None:
        import torch

        from seqsed.web.assistant import Assistant

        # One clip is too little work to share, and the browser needs a core too.
        torch.set_num_threads(1)
        model = SavedModel(folder).load(self._device)
        self.project.add_classes(model.card.classes, typed=True)
        self.assistant = Assistant(model, self.project.paths, self.seconds)
        self.models_loaded, self._skipped = self.models_loaded + 1, {}

    def is_short(self, name: str) -> bool:
        return facts_of(self.project.paths[name])[0] <= LONGEST_SECONDS

    def seconds(self, name: str) -> float:
        if not self.is_short(name):
            raise InputError(f"The model helps only with clips of up to {LONGEST_SECONDS // 60} minutes")
        return facts_of(self.project.paths[name])[0]

    def skip(self, name: str, which: ListName) -> None:
        """It goes to the end of that list."""
        self._skipped[which, name] = time.monotonic()

    def found(self, text: str) -> list[tuple[str, None]]:
        """The clips that have every word of `text` in their name or labels."""
        words, labelled = text.casefold().split(), self.project.labelled()

        def has_words(name: str) -> bool:
            described = " ".join([name, *(labelled[name].tokens if name in labelled else ())]).casefold()
            return all(word in described for word in words)

        return [(name, None) for name in islice(filter(has_words, self.project.paths), LISTED)]

    def _worth_timing(self) -> list[tuple[str, float | None]]:
        """The few clips that show most of the classes that have few timed events, for the least drawing."""
        timed = self.project.timed_clips()
        have = Counter(label for labels in timed.values() for label in set(labels.labels))
        left = {
            name: (set(own.tokens), len(own.tokens) ** 0.25)
            for name, own in self.project.labelled().items()
            if own.tokens and name not in timed and ("timing", name) not in self._skipped
        }
        chosen: list[tuple[str, float | None]] = []
        while left and len(chosen) < WORTH_TIMING:
            best = max(
                left, key=lambda name: sum(1 / (1 + have[c]) ** 2 for c in left[name][0]) / left[name][1]
            )
            have.update(left.pop(best)[0])
            chosen.append((best, None))
        return chosen

    def first(self, which: ListName) -> list[tuple[str, float | None]]:
        """Names, each with its uncertainty or its fit where the list has one."""
        if which == "timing":
            return self._worth_timing()
        labelled, assistant = self.project.labelled(), self.assistant
        values: dict[str, float | None]
        if which == "worst":
            values = {n: assistant.rank(n, own) if assistant else None for n, own in labelled.items()}
        else:
            known = assistant.uncertainties if assistant and which == "uncertain" else {}
            values = {name: known.get(name) for name in self.project.shuffled if name not in labelled}
        sign = 1 if which == "worst" else -1
        return heapq.nsmallest(
            LISTED,
            values.items(),
            key=lambda item: (self._skipped.get((which, item[0]), 0), item[1] is None, sign * (item[1] or 0)),
        )

    def unranked(self) -> Iterator[str]:
        labelled, assistant = self.project.labelled(), self.assistant
        if assistant:
            yield from (n for n in self.project.shuffled if assistant.rank(n, labelled.get(n)) is None)

    @contextmanager
    def serving(self) -> Iterator[None]:
        self._requests.add(request := object())
        try:
            yield
        finally:
            self._served_at = time.monotonic()
            self._requests.remove(request)

    def _rank(self) -> None:
        names: list[str] = []
        while not self._stopping.wait(0 if names else 1):
            names = []
            # The table may be half edited by hand. The page says so, and the ranking waits.
            with collected([]):
                names, labelled = list(islice(self.unranked(), ROUND_CLIPS)), self.project.labelled()
            for name in names:
                while self._requests or time.monotonic() - self._served_at < YIELD_SECONDS:
                    time.sleep(0.05)
                if self.assistant and not self._stopping.is_set():
                    self.assistant.judge(name, labelled.get(name))

    def stop(self) -> None:
        self._stopping.set()
        self._ranker.join(10)
