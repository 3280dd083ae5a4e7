"""A table of text, and its alignment in a terminal. The macro `cells` of parts.html puts one on a page."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from usvm._compare.plots.text import printable

_WIDTH = 80  # a table wider than this has its cells wrapped
_FOLDED = 35  # characters per line in a wrapped cell


@dataclass(frozen=True)
class TextTable:
    """The first cell of each row names it. A second line in a cell is an aside, such as an interval."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def aligned(content: TextTable) -> str:
    """Format the table in aligned columns, with each cell on one line if the table is narrow enough."""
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
