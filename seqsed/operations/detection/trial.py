"""A model's trial on labelled clips, in shards: detect, count, add up, report."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from sedcore.audio.survey import Clip
from sedcore.base.files import cache_key, write_json
from sedcore.labels.table import LabelTable
from sedcore.metrics.counts import Counts, ScoringSettings
from sedcore.metrics.evaluate import Tally, tally
from sedcore.metrics.scores import Scores, summarise
from sedcore.models.card import read_card

TABLE = TypeAdapter(LabelTable)
# Fixed, so that finished shards serve again with any number of workers.
CLIPS_A_RESULT = 300


class DetectionShard(BaseModel, frozen=True):
    """Some clips whose features are in the store, and the file that receives their events."""

    model: Path
    clips: list[Clip]
    work: Path
    result: Path
    changes: list[str]

    def run(self, device: str) -> None:
        from sedcore.models.model import Model
        from sedcore.models.recordings import detect_stored

        model = Model.load(self.model, device=device, changes=self.changes)
        write_json(self.result, detect_stored(model, self.clips, self.work))

    def read(self) -> LabelTable:
        return TABLE.validate_json(self.result.read_bytes())


class ScoreShard(BaseModel, frozen=True):
    detection: DetectionShard
    reference: LabelTable
    settings: ScoringSettings

    @property
    def result(self) -> Path:
        labels = [
            (name, labels.kind, labels.events, labels.tokens) for name, labels in self.reference.items()
        ]
        key = cache_key(self.detection.result.name, labels, self.settings)
        return self.detection.work / "scores" / f"{key}.json"

    def run(self) -> None:
        seconds = {clip.name: clip.seconds for clip in self.detection.clips}
        write_json(self.result, tally(self.reference, self.detection.read(), self.settings, seconds))

    def read(self) -> Tally:
        return Tally.model_validate_json(self.result.read_bytes())


def detection_shards(
    model: Path, clips: Sequence[Clip], work: Path, changes: Sequence[str] = ()
) -> list[DetectionShard]:
    card = read_card(model)
    shards = []
    for part in batched(clips, CLIPS_A_RESULT):
        key = cache_key(
            card.weights, card.classes, card.recipe, changes, [(clip.name, clip.digest) for clip in part]
        )
        result = work / "detections" / f"{key}.json"
        shards.append(
            DetectionShard(model=model, clips=list(part), work=work, result=result, changes=list(changes))
        )
    return shards


def score_shards(
    detections: Sequence[DetectionShard], reference: LabelTable, settings: ScoringSettings
) -> list[ScoreShard]:
    return [
        ScoreShard(
            detection=shard, reference={c.name: reference[c.name] for c in shard.clips}, settings=settings
        )
        for shard in detections
    ]


def all_detections(shards: Sequence[DetectionShard]) -> LabelTable:
    return {name: labels for shard in shards for name, labels in shard.read().items()}


def total_scores(shards: Sequence[ScoreShard]) -> Scores:
    counts = Counts()
    for shard in shards:
        counts.update(shard.read().counts)
    return summarise(counts)


class TrialReport(BaseModel, frozen=True):
    shards: list[ScoreShard]
    note: str

    @property
    def result(self) -> Path:
        key = cache_key([shard.result.name for shard in self.shards], self.note)
        return self.shards[0].detection.work / "reports" / f"{key}.html"

    def run(self) -> None:
        from sedcore.models.model import Model
        from seqsed.reports.page import write_report

        detections = [shard.detection for shard in self.shards]
        write_report(
            self.result,
            model=Model.load(detections[0].model, device="cpu"),
            clips=[clip for shard in detections for clip in shard.clips],
            reference={name: labels for shard in self.shards for name, labels in shard.reference.items()},
            found=all_detections(detections),
            scores=total_scores(self.shards),
            clip_f={name: f for shard in self.shards for name, f in shard.read().clip_f.items()},
            scoring=self.shards[0].settings,
            note=self.note,
        )
