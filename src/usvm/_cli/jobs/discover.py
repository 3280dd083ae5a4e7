"""``usvm discover``."""

from pathlib import Path

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs import sheets
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._files.writers import check_text
from usvm._learn.labelling.discovery import GROUPED_ROWS, Kind, check_kinds, kinds_in, typical_places
from usvm._learn.labelling.page import MOST_ROWS, Heading
from usvm._learn.labelling.sheet import cells_of, items_in
from usvm._learn.task.examples import Examples
from usvm._runtime.errors import InputError, counted, quoted, shortened

_EXAMPLES, _CHARACTERS = 3, 100  # examples printed for each cluster, and characters of each example
_REPEATED, _FEWEST_COPIES = 0.02, 10  # the least share and count at which a repeated row is reported
TYPICAL_ROWS = 25  # the most rows of each cluster in the sheet
_ADVICE = (
    "Each cluster shows some typical rows. Label a whole cluster at its heading, then correct any row that "
    "does not fit. Typing a new name creates a new class."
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
    if data.prepared.is_pile_alone and flags.universum:
        raise InputError("--universum needs labelled rows, or --class-names.")
    if data.prepared.given_pile is None:
        raise InputError("There are no unlabelled rows to cluster: name a file or folder with --unlabelled.")
    with terminal.progress("Finding clusters"):
        kinds = kinds_in(data.prepared, n, flags.seed)
    headings = list(map(_heading, range(len(kinds)), kinds))
    try:
        terminal.say(*_summary(kinds, headings, data))
    finally:  # write the file even if standard output is a closed pipe
        if output is not None and kinds:
            _write(output, kinds, headings, data)
    if output is None and kinds:
        terminal.note("Use -o NAME.html to write a page on which one click labels a whole cluster.")


def _heading(number: int, kind: Kind) -> Heading:
    remark = counted(len(kind.rows), "row")
    if (size := round(float(kind.rows.weights.sum()))) > len(kind.rows):
        remark += f", representing {size:,} rows of the pile"
    if kind.nearest is not None:
        remark += f"; the nearest class is {quoted(kind.nearest)}"
    return Heading(f"Cluster {number}{f': {kind.words}' if kind.words else ''}", remark, _guess(kind))


def _guess(kind: Kind) -> str:
    return "" if kind.nearest is None else str(kind.nearest)


def _summary(kinds: list[Kind], headings: list[Heading], data: Inputs) -> list[str]:
    what = "rows" if data.prepared.is_pile_alone else "strangers"
    if not kinds:
        return [f"Found no clusters of {what} in the pile."]
    pile = data.prepared.task.pile
    assert pile is not None
    held = sum(len(kind.rows) for kind in kinds)
    found = f"Found {counted(len(kinds), 'cluster')} of {what}"
    lines = [f"{found}, covering {held:,} of {len(pile):,} distinct unlabelled rows."]
    for kind, heading in zip(kinds, headings, strict=True):
        lines += ["", f"{heading.title} ({heading.remark})"]
        lines += [f"  {example}" for example in _examples(kind.rows.take(np.arange(_EXAMPLES)), data)]
    frequent = pile.take(np.argsort(-pile.weights, kind="stable")[:_EXAMPLES])
    if len(
        frequent := frequent.where(frequent.weights >= max(_REPEATED * pile.weights.sum(), _FEWEST_COPIES))
    ):
        lines += ["", "The most often repeated rows (each is counted once above):"]
        counts = zip(frequent.weights, _examples(frequent, data), strict=True)
        lines += [f"  {count:,.0f} times: {example}" for count, example in counts]
    return lines


def _examples(rows: Examples, data: Inputs) -> list[str]:
    """Return a line for each row: its texts and images, or else all its cells."""
    cells = cells_of(rows, data.files, Path()).fillna("").astype(str)
    items = [name for name in cells if name in items_in(cells, data.files.schema)]
    lines = (
        " · ".join(row[name] for name in items) or ", ".join(f"{name} {cell}" for name, cell in row.items())
        for row in cells.to_dict("records")
    )
    return [shortened(" ".join(line.split()), _CHARACTERS) for line in lines]


def _write(output: str, kinds: list[Kind], headings: list[Heading], data: Inputs) -> None:
    pile = data.prepared.task.pile
    assert pile is not None
    count = min(TYPICAL_ROWS, MOST_ROWS // len(kinds))
    parts = [kind.rows.numbers[typical_places(len(kind.rows), count)] for kind in kinds]
    rows = pile.take(np.searchsorted(pile.numbers, np.concatenate(parts)))
    numbers = np.repeat(np.arange(len(kinds)), list(map(len, parts)))
    guesses = np.array(list(map(_guess, kinds)), object)[numbers]
    terminal.note(f"Chose {counted(len(rows), 'typical row')} of these clusters for you to label.")
    sheets.write(
        output,
        rows,
        guesses,
        data,
        title="Clusters in the unlabelled rows",
        advice=_ADVICE,
        kinds=numbers,
        headings=headings,
    )
