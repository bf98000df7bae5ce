"""Frame scores in sed_scores_eval's format, and the polyphonic sound detection score from them."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from sedcore.base.clock import Clock
from sedcore.base.errors import InputError, refuse
from sedcore.base.extras import import_extra
from sedcore.base.outputs import Guard, is_stream
from sedcore.labels.sheets import as_text, from_text
from sedcore.labels.table import Event, LabelKind, LabelTable, classes_of

# The two scenarios of DCASE task 4: the first rewards exact times, the second few confusions.
SCENARIOS: dict[str, dict[str, Any]] = {
    "scenario_1": {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_ct": 0},
    "scenario_2": {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5},
}


class _WritableFrame(pd.DataFrame):
    """pandas 3 hands out read-only arrays, which sed_scores_eval's compiled code refuses."""

    @property
    def _constructor(self) -> type[_WritableFrame]:
        return _WritableFrame

    def to_numpy(self, *_args: Any, **_kwargs: Any) -> np.ndarray:
        return np.array(self)


def score_files(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The library wants one flat folder of files named after the audio, without its extension."""
    owners: dict[Path, str] = {}
    for name in names:
        stem = str(PurePosixPath(name).with_suffix(""))
        path = folder / f"{stem.replace('%', '%25').replace('/', '%2F')}.tsv"
        if owners.setdefault(path, name) != name:
            raise InputError(
                f"'{name}' and '{owners[path]}' would share one file of frame scores; rename one"
            )
    return {name: path for path, name in owners.items()}


def check_score_folder(folder: Path, names: Iterable[str], guard: Guard) -> None:
    files = score_files(folder, names).values()
    if folder.is_file() or is_stream(folder):
        raise InputError(f"{folder}: frame scores need a folder, with a file for each recording")
    if folder.exists() and set(folder.iterdir()) - set(files):
        raise InputError(f"{folder}: holds other files; choose a new or empty folder")
    guard.within(folder.absolute().parent).check(*files)


def score_writer(
    folder: Path, names: Iterable[str], classes: Sequence[str], clock: Clock, guard: Guard
) -> Callable[[str, np.ndarray, float], None]:
    """Writes a recording's scores, shape (frames, classes), given its name and its length in seconds."""
    # The library refuses any other file in the folder, so its record is kept beside it.
    files, guard = score_files(folder, names), guard.within(folder.absolute().parent)

    def write(name: str, scores: np.ndarray, seconds: float) -> None:
        guard.write(files[name], score_table(scores, classes, clock, seconds))

    return write


def score_table(scores: np.ndarray, classes: Sequence[str], clock: Clock, seconds: float) -> bytes:
    spans = np.array([clock.span(frame, frame + 1, seconds) for frame in range(len(scores))])
    table = pd.DataFrame(np.hstack([spans, scores]), columns=["onset", "offset", *map(as_text, classes)])
    return table.to_csv(sep="\t", index=False, float_format="%.6f", lineterminator="\n").encode()


def import_psds() -> ModuleType:
    return import_extra("sed_scores_eval", "psds", "a C compiler")


def psds(reference: LabelTable, folder: Path) -> dict[str, float]:
    """Both scenarios, over the files and classes of `reference`, up to 100 false alarms an hour."""
    library, classes, files = import_psds(), classes_of(reference), score_files(folder, reference)
    refuse([f"{path}: no such file of frame scores" for path in files.values() if not path.is_file()])
    if not classes or any(labels.has_unknown_time for labels in reference.values()):
        raise InputError("PSDS needs a reference that is fully labelled, with at least one event")
    # The library sees classes by number, since it cannot take every name.
    numbers = {label: str(index) for index, label in enumerate(classes)}
    scores = {name: _read_scores(path, numbers) for name, path in files.items()}
    truth = {
        name: [(a, b, numbers[label]) for a, b, label in _joined(labels.reduced_to(LabelKind.TIMED).events)]
        for name, labels in reference.items()
    }
    seconds = {name: float(table["offset"].iloc[-1]) for name, table in scores.items()}
    return {
        scenario: float(library.intersection_based.psds(scores, truth, seconds, alpha_st=1, **settings)[0])
        for scenario, settings in SCENARIOS.items()
        if len(classes) > 1 or not settings["alpha_ct"]
    }


def _read_scores(path: Path, numbers: dict[str, str]) -> pd.DataFrame:
    try:
        table = pd.read_csv(io.BytesIO(path.read_bytes()), sep="\t", dtype=float).rename(columns=from_text)
    except ValueError as error:
        raise InputError(f"{path}: not a table of frame scores: {error}") from None
    columns = ["onset", "offset", *numbers]
    refuse([f"{path}: has no column '{column}'" for column in columns if column not in table])
    return _WritableFrame(table[columns].to_numpy(), columns=["onset", "offset", *numbers.values()])


def _joined(events: Sequence[Event]) -> list[tuple[float, float, str]]:
    """Events of one class that touch or overlap become one, as the library requires."""
    joined: list[tuple[float, float, str]] = []
    for onset, offset, label, _ in sorted(events, key=lambda event: (event.label, event.onset)):
        if joined and joined[-1][2] == label and onset <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(offset, joined[-1][1]), label)
        elif offset > onset:
            joined.append((onset, offset, label))
    return joined
