"""The review page's routes. A detection is named by its recording, times and class, not by its place."""

import json
from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException
from pydantic import TypeAdapter, ValidationError

from sedcore.base.errors import InputError
from sedcore.base.files import cache_key
from sedcore.labels.coverage import Intervals
from sedcore.labels.table import LabelTable, Status
from seqsed.operations import train
from seqsed.operations.steps.detections import ReadsDetections
from seqsed.storage.review_project import Decision, Detection, Order, Review
from seqsed.web.app import check_project, page_app
from seqsed.web.trainer import Trainer

LISTED, NEIGHBOURS = 3, 50
DETECTION = TypeAdapter(Detection)


@dataclass
class Session:
    """`review` is replaced once the user turns to the detections of a new model."""

    source: ReadsDetections
    training: train.Request
    labels: Path
    comparison: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.detections = self.source.read()
        self.review = Review(self.detections.table, self.labels, self.detections.paths)
        self.key = cache_key(str(self.source.audio.resolve()), str(self.labels.resolve()))
        self.renewed = self.source.model_copy(
            update={
                "detections": self.labels.with_name(f"{self.labels.stem}-detections.tsv"),
                "label_column": None,
            }
        )

    def compare(self) -> str:
        self.comparison = compared(self.review, self.renewed.read().table)
        return f"Trained {self.training.out}"

    def turn_to_new_detections(self) -> None:
        self.review = Review(self.renewed.read().table, self.labels, self.detections.paths)
        self.comparison = []


def compared(review: Review, new: LabelTable) -> list[dict[str, Any]]:
    """For each class, how many detections of each status the `new` model keeps, and how many it adds."""
    statuses, counts = review.statuses(), Counter[tuple[str, str]]()
    for name, old in review.found.items():
        sides = old.events, new[name].events if name in new else ()
        for label in {event.label for events in sides for event in events}:
            before, after = ([event for event in events if event.label == label] for events in sides)
            was, now = (Intervals(event[:2] for event in events) for events in (before, after))
            for onset, offset, *_ in before:
                status = statuses.get(
                    Detection(name, round(onset, 6), round(offset, 6), label), Status.UNSURE
                )
                group = {Status.CONFIRMED: "confirmed", Status.UNSURE: "unreviewed"}.get(status, "rejected")
                counts[label, group] += 1
                counts[label, f"{group}_kept"] += now.share_of(onset, offset) > 0
            counts[label, "new"] += sum(not was.share_of(*event[:2]) for event in after)
    columns = [
        f"{group}{kept}" for group in ("confirmed", "rejected", "unreviewed") for kept in ("", "_kept")
    ]
    labels = sorted({label for label, _ in counts})
    return [
        {"label": label} | {column: counts[label, column] for column in [*columns, "new"]} for label in labels
    ]


def reviewing_app(session: Session, trainer: Trainer) -> FastAPI:
    app = page_app("review.html", session.detections.paths, trainer)

    def parsed(name: str) -> Detection:
        try:
            detection = DETECTION.validate_json(name)
        except ValidationError:
            raise HTTPException(404, "There is no such detection.") from None
        # One of an earlier model can still be decided, as by a tab that was left open.
        if (
            detection.name not in session.detections.paths
            or not 0 <= detection.onset <= detection.offset <= 1e6
        ):
            raise HTTPException(404, "There is no such detection.")
        return detection

    named = Annotated[Detection, Depends(parsed)]

    @app.get("/api/status")
    def status(order: Order = "sample", label: str = "") -> dict[str, Any]:
        return {
            "file": str(session.labels),
            "project": session.key,
            "classes": session.review.known_classes(),
            "tallies": [tally._asdict() for tally in session.review.tallies()],
            "queue": [json.dumps(own) for own in session.review.upcoming(order, label, LISTED)],
            "training": trainer.status,
            "comparison": session.comparison,
        }

    @app.get("/api/detection")
    def context(detection: named) -> dict[str, Any]:
        review = session.review
        others = review.found[detection.name].events if detection.name in review.found else ()
        place = bisect(others, detection.onset, key=lambda event: event.onset)
        near = others[max(0, place - NEIGHBOURS) : place + NEIGHBOURS]
        return {
            "confidence": review.confidences.get(detection),
            "decision": review.decision(detection),
            "near": near,
        }

    @app.put("/api/answer")
    def decide(before: Decision, after: Decision, detection: named, key: str = "") -> dict[str, Any]:
        check_project(session.key, key)
        return {
            "saved": session.review.decide(detection, before, after),
            "answer": session.review.decision(detection),
        }

    @app.post("/api/skip")
    def skip(detection: named) -> None:
        session.review.skip(detection)

    @app.post("/api/train")
    def start_training() -> None:
        if not session.review.file.table:
            raise InputError("Review some detections first.")
        training, out = session.training, session.renewed.detections
        detecting = {"model": training.out, "audio": training.audio, "out": out, "device": training.device}
        trainer.start({"train": dict(training), "detect": detecting}, session.compare)

    app.post("/api/adopt")(session.turn_to_new_detections)
    return app
