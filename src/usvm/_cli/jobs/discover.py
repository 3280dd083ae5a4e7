"""``usvm discover``."""

from pathlib import Path

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs import sheets
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._files.writers import check_text
from usvm._learn.labelling.discovery import GROUPED_ROWS, Kind, check_kinds, kinds_in
from usvm._learn.labelling.page import MOST_ROWS, Heading
from usvm._learn.labelling.sheet import cells_of, items_in
from usvm._runtime.errors import InputError, counted, quoted

_EXAMPLES, _CHARACTERS = 3, 100  # that are printed of a kind, and of each
TYPICAL_ROWS = 25  # of each kind, in the sheet
_ADVICE = (
    "Each kind shows its most typical rows. Answer a whole kind at its heading, and then any row that does "
    "not fit. A new name makes a new class."
)


def run(flags: Learning, piles: list[str] | None, n: int, output: str | None) -> None:
    check_text(output)
    check_kinds(n)
    data = read_inputs(
        flags,
        [output],
        piles=piles,
        rejecting=True,
        needs_classes=False,
        pile_rows=GROUPED_ROWS,
        seed=flags.seed,
    )
    data.refuse_generators()
    if data.prepared.given_pile is None:
        raise InputError("There is no pile to find kinds in: name a file or folder with --unlabelled.")
    with terminal.progress("Finding kinds"):
        kinds = kinds_in(data.prepared, n, flags.seed)
    headings = list(map(_heading, range(len(kinds)), kinds))
    try:
        terminal.say(*_summary(kinds, headings, data))
    finally:  # a closed pipe may not cost the file
        if output is not None and kinds:
            _write(output, kinds, headings, data)
    if output is None and kinds:
        terminal.note("-o NAME.html writes a page on which one click answers a kind.")


def _size(kind: Kind) -> int:
    """With the copies of its rows."""
    return round(float(kind.rows.weights.sum()))


def _heading(number: int, kind: Kind) -> Heading:
    remark = counted(_size(kind), "row")
    if _size(kind) > len(kind.rows):
        remark += f", of which {len(kind.rows):,} different ones were read"
    if kind.nearest is not None:
        remark += f"; the nearest class is {quoted(kind.nearest)}"
    return Heading(f"Kind {number}{f': {kind.words}' if kind.words else ''}", remark, _guess(kind))


def _guess(kind: Kind) -> str:
    return "" if kind.nearest is None else str(kind.nearest)


def _summary(kinds: list[Kind], headings: list[Heading], data: Inputs) -> list[str]:
    what = "rows" if data.prepared.is_pile_alone else "strangers"
    if not kinds:
        return [f"Found no kind of {what} in the pile."]
    size = len(data.prepared.given_pile or ())
    held = sum(map(_size, kinds))
    lines = [f"Found {counted(len(kinds), 'kind')} of {what}, with {held:,} of the pile's {size:,} rows."]
    for kind, heading in zip(kinds, headings, strict=True):
        cells = cells_of(kind.rows.take(np.arange(_EXAMPLES)), data.files, Path()).fillna("").astype(str)
        items = [name for name in cells if name in items_in(cells, data.files.schema)]
        examples = (
            " · ".join(row[name] for name in items)
            or ", ".join(f"{name} {cell}" for name, cell in row.items())
            for row in cells.to_dict("records")
        )
        lines += ["", f"{heading.title} ({heading.remark})"]
        lines += [f"  {_shortened(example)}" for example in examples]
    return lines


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…"


def _write(output: str, kinds: list[Kind], headings: list[Heading], data: Inputs) -> None:
    pile = data.prepared.task.pile
    assert pile is not None
    parts = [kind.rows.numbers[: min(TYPICAL_ROWS, MOST_ROWS // len(kinds))] for kind in kinds]
    rows = pile.take(np.searchsorted(pile.numbers, np.concatenate(parts)))
    numbers = np.repeat(np.arange(len(kinds)), list(map(len, parts)))
    guesses = np.array(list(map(_guess, kinds)), object)[numbers]
    terminal.note(f"The sheet has {counted(len(rows), 'typical row')}.")
    sheets.write(
        output,
        rows,
        guesses,
        data,
        title="Kinds in the pile",
        advice=_ADVICE,
        kinds=numbers,
        headings=headings,
    )
