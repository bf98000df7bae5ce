"""Files whose labels lie on tiers: Praat's TextGrid and ELAN's EAF."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from sedcore.base.errors import InputError, library_errors
from sedcore.base.files import read_document
from sedcore.base.places import local_file
from sedcore.labels.table import Event

TIER_SUFFIXES = {".textgrid", ".eaf"}
# Intervals on one tier cannot overlap, so seqsed writes "events", "events 2" and so on.
OWN_TIER = "events"
OWN_TIERS = re.compile(rf"{OWN_TIER}( \d+)?")
DECLARED_SIZE = re.compile(r"^\s*(?:intervals|points): size = (\d+)", re.MULTILINE)
# Python and Praat write a time under 0.0001 s with an exponent, which praatio cannot read.
EXPONENT_TIME = re.compile(r"(?<== )\d[\d.]*e-\d+(?= *$)", re.MULTILINE)

# By name, each tier's onsets, offsets and texts.
type Tiers = dict[str, list[tuple[Any, Any, str]]]


def chosen_tiers(labels: Mapping[str, Collection[str]], names: str | None, source: str) -> list[str]:
    """The tiers that hold the events, from each tier's labels. `names` is the user's choice, with commas."""
    filled = [tier for tier in labels if any(labels[tier])]
    if names is not None:
        chosen = [names] if names in labels else [name.strip() for name in names.split(",")]
        if unknown := [name for name in chosen if name not in labels]:
            raise InputError(f"{source}: has no tier '{unknown[0]}', only {', '.join(labels)}")
        return chosen
    is_tier_a_class = all({*labels[tier]} <= {tier, ""} for tier in filled)
    if len(filled) > 1 and not is_tier_a_class and not all(map(OWN_TIERS.fullmatch, filled)):
        raise InputError(
            f"{source}: its labels could be in the tier {' or '.join(map(repr, filled[:5]))}; "
            "pass --label-column with the right name, or several with commas"
        )
    return filled or list(labels)


def tier_records(path: Path, names: str | None) -> list[dict[str, Any]]:
    tiers = _eaf_tiers(path) if path.suffix.lower() == ".eaf" else _textgrid_tiers(path)
    chosen = chosen_tiers({name: {one[2] for one in tier} for name, tier in tiers.items()}, names, str(path))
    spans = (span for name in chosen for span in tiers[name])
    return [{"onset": onset, "offset": offset, "event_label": label} for onset, offset, label in spans]


def _textgrid_tiers(path: Path) -> Tiers:
    """In Praat, an interval with no text is the gap between two events."""
    from praatio.utilities.textgrid_io import parseTextgridStr

    text, tiers = read_document(path)[0], dict[str, list[tuple[float, float, str]]]()
    with library_errors(path, "a TextGrid"):
        plain = EXPONENT_TIME.sub(lambda time: f"{float(time[0]):.12f}", text)
        found = parseTextgridStr(f"{plain}\n", includeEmptyIntervals=True)["tiers"]
        declared = list(map(int, DECLARED_SIZE.findall(text)))
        if not found or (declared and declared != [len(tier["entries"]) for tier in found]):
            raise InputError(f"{path}: lacks some of its tiers or intervals; save it again in Praat")
        for tier in found:
            name = f"{tier['name']} ({len(tiers) + 1})" if tier["name"] in tiers else tier["name"]
            # praatio undoes the doubling of quotes in all but the long form's points.
            is_escaped = declared and tier["class"] == "TextTier"
            tiers[name] = [
                (float(times[0]), float(times[-1]), label.replace('""', '"') if is_escaped else label)
                for *times, label in tier["entries"]
                if label.strip()
            ]
    return tiers


def _eaf_tiers(path: Path) -> Tiers:
    from pympi.Elan import Eaf

    with library_errors(path, "an ELAN file"):
        document = Eaf(str(local_file(path)), suppress_version_warning=True)
        spans = {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}

    def seconds(milliseconds: int | None) -> float | str:
        return "unaligned" if milliseconds is None else milliseconds / 1000

    return {name: [(seconds(a), seconds(b), text) for a, b, text, *_ in tier] for name, tier in spans.items()}


def textgrid_text(events: Sequence[Event], seconds: float | None) -> str:
    """Each event goes on the first tier with room for it. Those with no length go on tiers of points."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    end = max([seconds or 0, *(round(event.offset, 6) for event in events)]) or 1.0
    tiers: list[dict[str, Any]] = [{"class": "IntervalTier", "entries": []}]
    for event in events:
        onset, offset = round(event.onset, 6), round(event.offset, 6)
        kind, entry = ("IntervalTier", (onset, offset)) if offset > onset else ("TextTier", (onset,))
        for tier in tiers:
            last = tier["entries"][-1:]
            if tier["class"] == kind and (not last or (last[0][-2] <= onset and last[0][0] < onset)):
                break
        else:
            tiers.append(tier := {"class": kind, "entries": []})
        tier["entries"].append((*entry, event.label))
    span = {"xmin": 0, "xmax": end}
    names = [OWN_TIER, *(f"{OWN_TIER} {number}" for number in range(2, len(tiers) + 1))]
    named = [tier | span | {"name": name} for tier, name in zip(tiers, names, strict=True)]
    return getTextgridAsStr(span | {"tiers": named}, "long_textgrid", includeBlankSpaces=True)
