"""Which of a table's first rows holds its names, judged by the cells below."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from usvm._files.spelling import LABEL_NAMES, MISSING, NUMBER_LIKE, is_number, word

HEAD_COLUMNS = 200  # of a wide table, these and the last two show enough

_number_like = re.compile(NUMBER_LIKE).match


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
    """Return the row on which the table starts, below any title, and whether that row holds names."""
    end = max(HEAD_COLUMNS, len(rows[-1]) - 2)
    rows = [[cell.strip() for cell in row[:HEAD_COLUMNS] + row[end:]] for row in rows]
    for at, row in enumerate(rows):
        if (count := sum(word(cell) in known for cell in row)) > min(1, len(row) - 1) and 2 * count > filled(
            row
        ):
            return at, True
    body = rows[len(rows) // 2 :][:20]
    width = max(map(filled, body))
    columns = list(zip(*(row for row in body if 2 * len(row) > width), strict=False))
    numeric = {j for j, column in enumerate(columns) if _mostly_numbers(column)}
    repeating = {j for j, column in enumerate(columns) if 2 * len(set(column)) <= len(column)}

    def holds_names(at: int) -> bool:
        row = rows[at]
        # Names, unlike categories, do not come again further down.
        texts = set(range(len(row))) - numeric
        new = {j for j in texts if not any(row[j] in later[j : j + 1] for later in rows[at + 1 :])}
        if not numeric:
            return 2 * len(new) > len(row)
        cells = [cell for j, cell in enumerate(row) if j in numeric and cell.lower() not in MISSING]
        words = sum(not _number_like(cell) for cell in cells)
        if 2 * words >= max(1, len(cells)) or any(word(row[j]) in LABEL_NAMES for j in new & repeating):
            return True
        # Columns can be named by numbers: 0, 1, 2, 3, or years and wavelengths in order beside a name.
        values = [float(cell) for cell in (cell.replace(",", ".") for cell in cells) if is_number(cell)]
        ordered = len(values) > 2 and set(np.sign(np.diff(values))) in ({1}, {-1})
        counting = all(cell == str(j) for j, cell in enumerate(cells[: HEAD_COLUMNS // 2]))
        beside_name = words > 0 or (bool(new & repeating) and len(values) > 3)
        return (counting and len(cells) > (1 if new else 3)) or (ordered and beside_name)

    def is_title(at: int) -> bool:
        row = rows[at]
        misfit = 2 * filled(row) <= width or filled(row) > max(map(len, body)) + 1
        if misfit and not any(_number_like(cell) for j, cell in enumerate(row) if j in numeric):
            return True
        # Titles are few, and a table of words alone gives no sign of a later header.
        below = range(at + 1, min(at + 6, len(rows) - 1) if numeric else 0)
        return any(filled(rows[k]) > filled(row) and holds_names(k) for k in below)

    start = next((at for at in range(len(rows)) if not is_title(at)), 0)
    return start, holds_names(start)


def has_worded_header(rows: list[list[str]]) -> bool:
    """Whether a first row with no number stands above numbers."""
    numbers = [any(_number_like(cell.strip()) for cell in row) for row in rows[:2]]
    return numbers == [False, True] and not any(cell.strip().lower() in MISSING for cell in rows[0][1:])


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(_number_like, cells))) > sum(cell.lower() not in MISSING for cell in cells)
