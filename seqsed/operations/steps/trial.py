"""A model tried on labelled clips, in shards: detect, count, and add up. Each result is kept under `work`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from pydantic import TypeAdapter

from sedcore.audio.probe import Clip
from sedcore.base.files import cache_key, write_json
from sedcore.datasets.corpus import Corpus, labelled_key
from sedcore.labels.table import LabelTable
from sedcore.metrics.counts import Counts, ScoringSettings
from sedcore.metrics.evaluate import Tally, tally
from sedcore.metrics.scores import Scores, summarise
from sedcore.models.card import read_card
from seqsed.operations.base import Executor
from seqsed.operations.steps.training import ensure_features
from seqsed.storage.saved_model import SavedModel

TABLE = TypeAdapter(LabelTable)
# Fixed, so that finished shards serve again with any number of workers.
CLIPS_A_SHARD = 300
EXAMPLES = 3


@dataclass(frozen=True)
class Shard:
    """Some clips with their reference labels, and the files that receive their `events` and `counts`."""

    clips: Sequence[Clip]
    reference: LabelTable
    model: Path
    changes: Sequence[str]
    work: Path
    events: Path
    counts: Path

    def detect(self, device: str) -> None:
        from sedcore.models.recordings import detect_stored

        model = SavedModel(self.model, self.changes).load(device)
        write_json(self.events, detect_stored(model, self.clips, self.work))

    def found(self) -> LabelTable:
        return TABLE.validate_json(self.events.read_bytes())

    def score(self) -> None:
        seconds = {clip.name: clip.seconds for clip in self.clips}
        write_json(self.counts, tally(self.reference, self.found(), ScoringSettings(), seconds))

    def tally(self) -> Tally:
        return Tally.model_validate_json(self.counts.read_bytes())


class Trial:
    def __init__(self, model: Path, corpus: Corpus, work: Path, changes: Sequence[str] = ()) -> None:
        self.model, self.corpus, self.work, self.card = model, corpus, work, read_card(model)
        identity = (self.card.weights, self.card.classes, self.card.recipe, changes)
        self.features, self.shards = self.card.recipe.features, []
        for clips in batched(corpus.clips, CLIPS_A_SHARD):
            reference = {clip.name: corpus.labels[clip.name] for clip in clips}
            events = work / "detections" / f"{cache_key(*identity, [(c.name, c.digest) for c in clips])}.json"
            labels = labelled_key(clips, reference)
            counts = work / "scores" / f"{cache_key(events.name, labels, ScoringSettings())}.json"
            self.shards.append(Shard(clips, reference, model, changes, work, events, counts))

    def detect(self, executor: Executor, title: str, device: str) -> LabelTable:
        for front_end in self.card.recipe.front_ends:
            ensure_features(executor, f"{title}: features", self.corpus.clips, front_end, self.work)
        detect_shards(executor, title, self.shards, device)
        return self.found()

    def found(self) -> LabelTable:
        return {name: labels for shard in self.shards for name, labels in shard.found().items()}

    def scores(self) -> Scores:
        counts = Counts()
        for shard in self.shards:
            counts.update(shard.tally().counts)
        return summarise(counts)

    def draw_examples(self) -> str:
        from seqsed.reports.charts import example_detections

        found = self.found()
        shown = sorted(self.corpus.clips, key=lambda clip: not found[clip.name].events)[:EXAMPLES]
        return example_detections(shown, self.features, self.work, self.corpus.labels, found)


def detect_shards(executor: Executor, title: str, shards: Sequence[Shard], device: str) -> None:
    """Their features must be in the store."""
    executor.map(title, Shard.detect, [shard for shard in shards if not shard.events.exists()], device=device)


def score_shards(executor: Executor, shards: Sequence[Shard]) -> None:
    executor.map("Score", Shard.score, [shard for shard in shards if not shard.counts.exists()])
