"""Between the API's DataFrames and warnings, and the operations' tables."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sedcore.labels.formats.records import columns_of, records_of
from sedcore.labels.names import Loose
from sedcore.labels.read import Records
from sedcore.labels.table import LabelKind, LabelTable, poorest_kind
from seqsed.operations import base

type StrPath = str | os.PathLike[str]
type Labels = StrPath | pd.DataFrame


class _Warnings(base.Observer):
    def warn(self, text: str) -> None:
        warnings.warn(text, skip_file_prefixes=(str(Path(__file__).parents[1]),), stacklevel=2)


def perform(operation: Any, **options: Any) -> Any:
    return base.perform(operation, {name: _plain(value) for name, value in options.items()}, _Warnings())


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        rows = value.astype(object).where(value.notna(), None).to_dict("records")
        return Records(rows, tuple(value.attrs.get("loose", ())))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return (
        list(map(_plain, value))
        if isinstance(value, Iterable) and not isinstance(value, str | dict)
        else value
    )


def frame_of(table: LabelTable, skipped: Sequence[str] = ()) -> pd.DataFrame:
    kind = poorest_kind(table)
    frame = pd.DataFrame(records_of(table, kind), columns=columns_of(table, kind))
    if kind is LabelKind.TIMED:
        frame = frame.astype(dict.fromkeys(["onset", "offset", "confidence"], float))
    frame.attrs["loose"] = [name for name in table if isinstance(name, Loose)]
    warn(skipped, depth=4)
    return frame


def warn(skipped: Iterable[str], depth: int = 3) -> None:
    for reason in skipped:
        warnings.warn(f"skipped {reason}", stacklevel=depth)
