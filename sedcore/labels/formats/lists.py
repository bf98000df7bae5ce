"""Cells that hold a list of labels, and the slips that would make such a list mean something else."""

import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from sedcore.base.errors import InputError
from sedcore.labels.sheets import Row, Sheet, as_text, from_text, join_line, split_line
from sedcore.labels.table import END, START, LabelKind, boundary_fault

LIST_COLUMNS = {
    LabelKind.BOUNDARIES: "event_boundaries",
    LabelKind.SEQUENCE: "event_sequence",
    LabelKind.TAGS: "event_labels",
}
# In place of labels: nobody has listened yet. An empty cell says that there are no events.
TO_DO = "(to do)"
# As Python, NumPy and R print a list of strings.
PRINTED_LIST = re.compile(r"\[(.*)\]|c\((.*)\)|character\(0\)", re.DOTALL)
CERTAIN_LIST = re.compile(r"""\[\]|\[['"].*\]|c\(".*\)|\[[^][,]*+,[^][]*+\]""", re.DOTALL)
PRINTED_ITEM = re.compile(r"""'([^']*+)'|"([^"]*+)"|([^,\s][^,]*+)""")
LONGEST_WORD = 30


def label_of(cell: str) -> str:
    return unicodedata.normalize("NFC", from_text(cell)).replace("\N{NO-BREAK SPACE}", " ")


def list_cell(tokens: Iterable[str]) -> str:
    return join_line(map(as_text, tokens), ",")


def list_cells(sheet: Sheet, row: Row, first: int, end: int) -> list[str]:
    """The cells from `first` up to `end`. A list in the last column may have spilled into further ones."""
    cells = row.cells[first : None if end >= sheet.width else end]
    return [" ".join(cells)] if sheet.separator == " " else cells


def token_lists(sheet: Sheet, first: int, end: int) -> list[list[str]]:
    """Each row's labels."""
    cells = [list_cells(sheet, row, first, end) for row in sheet.rows]
    is_printed, class_of = are_printed_lists(map(",".join, cells)), cache(label_of)
    return [
        _printed_items(found)
        if is_printed and (found := PRINTED_LIST.fullmatch(",".join(own)))
        else [class_of(token) for cell in own for token in split_line(cell, ",") if token]
        for own in cells
    ]


def _printed_items(found: re.Match[str]) -> list[str]:
    inside = "".join(found.groups(""))
    return [label_of(item) for groups in PRINTED_ITEM.findall(inside) if (item := "".join(groups).strip())]


def are_printed_lists(cells: Iterable[str]) -> bool:
    """Whether some cell is like `['dog', 'bell']`. A class such as `[noise]` is not."""
    return any(CERTAIN_LIST.fullmatch(cell) for cell in cells if cell.endswith(("]", ")")))


def list_kind(sheet: Sheet, first: int, end: int) -> LabelKind:
    """The kind of lists whose heading does not say it, where they leave no doubt."""
    lists = token_lists(sheet, first, end)
    if any(lists) and not any(map(boundary_fault, lists)):
        return LabelKind.BOUNDARIES
    known = {token for tokens in lists for token in tokens}
    is_paired = any(token.endswith(START) and token.removesuffix(START) + END in known for token in known)
    may_be_boundaries = is_paired or all(token.endswith((START, END)) for token in known)
    if any(len(set(tokens)) < len(tokens) for tokens in lists) and not may_be_boundaries:
        return LabelKind.SEQUENCE
    raise InputError(
        f"{sheet.source}: has no header that says what its labels are; add one such as "
        "'filename event_sequence', or pass --label-kind sequence, tags or boundaries"
    )


def separation_doubt(sheet: Sheet, column: int, end: int, classes: Iterable[str]) -> tuple[Row, str] | None:
    """A row whose labels may run together in one cell, or over into the next column, and what to do."""
    if not any("," in row[column] for row in sheet.rows):
        cells = [",".join(filter(None, list_cells(sheet, row, column, end))) for row in sheet.rows]
        if doubtful := run_together(cells):
            return sheet.rows[cells.index(doubtful)], (
                f"'{doubtful[:60]}' may be several labels or one; "
                f'put commas between labels or, if it is one class, write the cell as "{doubtful[:60]},"'
            )
    if end >= sheet.width or end == sheet.columns["filename"]:
        return None
    known = set(classes)
    beside = [row for row in sheet.rows if row[end] in known and row[column] not in ("", TO_DO)]
    # Where a whole list also has a class beside it, that column is meant to hold classes.
    if not beside or any("," in row[column] for row in beside):
        return None
    return beside[0], (
        f"'{beside[0][end]}' is a class, but stands under '{sheet.header[end]}'; "
        f'put the list of labels in quotes or, if it is whole, write the cell as "{beside[0][column]},"'
    )


def run_together(cells: Collection[str]) -> str | None:
    """A cell that seems to hold several labels, in a column where no comma shows how they are separated."""
    if any("," in cell for cell in cells):
        return None
    distinct = [cell for cell in dict.fromkeys(cells) if cell and cell != TO_DO]
    marked = next((cell for cell in distinct if ";" in cell or "|" in cell), None)
    joined = next(filter(None, (_joined_by(mark, distinct) for mark in " />+-")), None)
    return marked or joined or _spelled(distinct)


def _joined_by(mark: str, cells: Sequence[str]) -> str | None:
    """`car horn` is a class, but not if its words recur, swap places or are classes themselves."""
    whole, orders = set(cells), dict[frozenset[str], str]()
    for cell in cells:
        if len(words := [word.strip() for word in cell.split(mark) if word.strip()]) > 1:
            is_reordered = orders.setdefault(own := frozenset(words), cell) != cell
            # Names such as "Corvus corone corone" and "chiff-chaff-chiff" repeat a word too.
            is_repeated = 1 < len(own) < len(words) and not own.isdisjoint(whole)
            if own <= whole or is_repeated or (is_reordered and mark in " >"):
                return cell
    vocabulary = {word for own in orders for word in own}
    return next(iter(orders.values())) if mark in " >" and len(orders) > 2 * len(vocabulary) > 0 else None


def _spelled(cells: Sequence[str]) -> str | None:
    """Birdsong is often typed with a letter for each syllable: many strings over few sets of letters."""
    if not cells or not all(cell.isalpha() and cell.isascii() for cell in cells):
        return None
    longest = max(cells, key=len)
    share_letters = 2 * len(cells) >= 3 * len(set(map(frozenset, cells))) and len(longest) > 4
    return longest if share_letters or statistics.median(map(len, cells)) > LONGEST_WORD else None


def unmistakable(cells: Sequence[str]) -> list[str]:
    """Cells to write. Where they could be misread, a comma after one shows that it is a single label."""
    doubtful = {run_together(cells), TO_DO}
    return [f"{cell}," if cell in doubtful or are_printed_lists([cell]) else cell for cell in cells]
