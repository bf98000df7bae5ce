"""JAMS files. They are plain JSON, and the jams library would take a second to import."""

from typing import Any

from pydantic import BaseModel

from sedcore.base.errors import InputError
from sedcore.base.settings import parse_as
from sedcore.labels.formats.records import records_of
from sedcore.labels.table import ClipLabels, LabelKind

JAMS_VERSION = "0.3.4"
EVENT_NAMESPACES = ("scaper", "sound_event", "tag_", "segment_open")


class _Observation(BaseModel):
    time: float
    duration: float
    value: Any
    confidence: Any = None


class _Annotation(BaseModel):
    namespace: str
    data: list[_Observation] | dict[str, Any]


class _Jams(BaseModel):
    annotations: list[_Annotation]


def event_records(document: Any, source: str) -> list[dict[str, Any]]:
    """scaper's background is not an event."""
    annotations = parse_as(_Jams, document, source).annotations
    of_events = [one.data for one in annotations if one.namespace.startswith(EVENT_NAMESPACES)]
    usable = [data for data in of_events if isinstance(data, list)]
    if len(usable) != 1:
        raise InputError(
            f"{source}: has {len(usable)} annotations of sound events or tags; it needs exactly one"
        )
    return [
        {
            "onset": one.time,
            "offset": round(one.time + one.duration, 9),
            "event_label": one.value.get("label") if isinstance(one.value, dict) else one.value,
            "confidence": one.confidence,
        }
        for one in usable[0]
        if not (isinstance(one.value, dict) and one.value.get("role") == "background")
    ]


def document_of(name: str, labels: ClipLabels, seconds: float | None) -> dict[str, Any]:
    duration = max([seconds or 0, *(event.offset for event in labels.events)])
    data = [
        {"time": onset, "duration": round(offset - onset, 9), "value": label, "confidence": confidence}
        for _, onset, offset, label, confidence in records_of({name: labels}, LabelKind.TIMED)
        if label is not None
    ]
    annotation = {"namespace": "tag_open", "time": 0, "duration": duration, "data": data, "sandbox": {}}
    return {
        "file_metadata": {"title": name, "duration": duration, "jams_version": JAMS_VERSION},
        "annotations": [annotation | {"annotation_metadata": {"annotation_tools": "seqsed"}}],
        "sandbox": {},
    }
