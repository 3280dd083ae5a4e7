"""A comparison's summary for a terminal."""

import textwrap
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from usvm._comparison.result import Comparison
from usvm._plotting import printable
from usvm._report import decision, rejection, table, wording
from usvm._report.table import Table

_WIDTH = 80  # that a table is to fit in
_FOLDED = 26  # characters on one line of a cell, in a table that does not fit


def as_text(result: Comparison, train_command: str | None = None) -> str:
    """The decision, the line that makes the model, and the tables."""
    headline, *grounds = map(printable, decision.sentences(result))
    opening = [headline, *grounds]
    if train_command is not None:
        opening += ["", wording.making(result), f"  {printable(train_command)}"]
    tables = [table.scores(result), table.confusion(result, result.recommended)]
    if result.universums:
        tables.append(table.universums(result))
    tables.append(table.parameters(result))
    blocks = ["\n".join(opening), *(aligned(one) for one in tables if one.rows)]
    blocks.append(f"In brackets: {result.level:.0%} intervals. {wording.design(result)}")
    if result.rejection is not None:
        blocks.append(rejection.as_text(result.rejection))
    return "\n\n".join(blocks)


def aligned(content: Table) -> str:
    """In columns, with each cell on one line if the whole is narrow enough."""
    rows = [content.header, *content.rows]
    lines = _columns([[printable(cell.replace("\n", " ")) for cell in row] for row in rows])
    if max(map(cell_len, lines)) > _WIDTH:
        lines = _columns([list(line) for row in rows for line in zip_longest(*map(_fold, row), fillvalue="")])
    return "\n".join(lines)


def _fold(cell: str) -> list[str]:
    return [line for part in cell.split("\n") for line in textwrap.wrap(printable(part), _FOLDED)]


def _columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
