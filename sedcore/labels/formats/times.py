"""Times as people and programs write them, with a decimal point or comma, or as minutes and seconds."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property

from sedcore.base.errors import InputError
from sedcore.labels.sheets import TIME, Row, Sheet

THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
# Thousands that leave no doubt, since they are set off by spaces or followed by the other mark.
GROUPED = re.compile(
    r"\d{1,3}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*+(?:(?!(?P=mark))[.,]\d++|(?<=[ ']\d{3}))"
)
UNIT = re.compile(r" ?(s|sec|secs|seconds)$")


def seconds_of(cell: str) -> float:
    """`cell` must match `TIME`."""
    if ":" not in cell:
        return float(cell.replace(",", "."))
    parts = reversed(cell.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**place for place, part in enumerate(parts)), 9)


class TimeReader:
    """Reads the times in some columns of a sheet. A comma is a decimal mark only if they all allow it."""

    def __init__(self, sheet: Sheet, columns: Sequence[int]) -> None:
        self._sheet, self._columns = sheet, columns

    def _cells(self) -> Iterator[str]:
        return (row[column] for row in self._sheet.rows for column in self._columns)

    @cached_property
    def _has_points(self) -> bool:
        return any("." in cell and "," not in cell for cell in self._cells())

    @cached_property
    def _may_be_thousands(self) -> bool:
        # A spreadsheet separates by semicolons only where the comma is the decimal mark.
        return self._sheet.separator != ";" and all(THOUSANDS.fullmatch(c) for c in self._cells() if "," in c)

    def seconds(self, row: Row, column: int, name: str) -> float:
        # Nearly every cell is so plain, and tables run to millions of rows.
        if (cell := row[column]).isascii() and cell.replace(".", "", 1).isdigit():
            return float(cell)
        if not TIME.fullmatch(cell):
            cell = UNIT.sub("", unicodedata.normalize("NFKC", cell))
            if grouped := GROUPED.fullmatch(cell):
                return seconds_of(cell.replace(grouped["mark"], ""))
            if not TIME.fullmatch(cell):
                raise InputError(
                    f"{row.origin}: {name} is '{row[column]}', not a number of seconds or a time like 1:30.5"
                )
        if "," in cell and self._has_points:
            raise InputError(f"{row.origin}: {name} '{cell}' has a comma, but other times use a point")
        if "," in cell and self._may_be_thousands:
            raise InputError(
                f"{row.origin}: {name} '{cell}' may mean {cell.replace(',', '')} or {seconds_of(cell)} s; "
                "write times with a decimal point and no thousands separator"
            )
        return seconds_of(cell)
