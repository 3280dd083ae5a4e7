"""``usvm generate``."""

from pathlib import Path

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs import generators
from usvm._cli.jobs.data import read_inputs
from usvm._features.parser import Cells, Parser
from usvm._features.units import written
from usvm._files.text import extension
from usvm._files.writers import write_rows
from usvm._runtime.errors import InputError, counted, quoted
from usvm._runtime.types import RawRows
from usvm._solver.kernels.features import stack


def run(flags: Learning, output: str, names: list[str]) -> None:
    makers = [generators.parse(name) for name in names]
    if None in makers:
        raise InputError(f"{quoted(names[makers.index(None)])} is not a generator ({generators.KNOWN}).")
    data = read_inputs(flags, [output], fits=False, finds_copies=False)
    if data.files.schema.encoded:
        raise InputError(
            "Generated rows are mixtures of feature vectors, so they cannot be written as texts or images. "
            "Give the generator to 'usvm compare' or 'usvm train' with --universum instead."
        )
    encoding, schema = data.prepared.encoding(), data.files.schema
    X, y = encoding.labelled.X, encoding.labelled.y
    rows = stack(
        [maker.generate(X, y, random_state=flags.seed + place) for place, maker in enumerate(makers)]
    )
    if encoding.preprocessor is not None:
        columns = encoding.preprocessor.columns_
        rows = _as_in_files(columns.undo(rows, np.random.default_rng(flags.seed)), columns.parser, output)
    write_rows(output, rows, schema.columns, schema.index_base)
    if data.files.parser.categories:
        terminal.note(
            "Where a generated row mixes categories, the one with the largest weight is written. Ties are "
            "broken at random."
        )
    terminal.note(f"Wrote {counted(rows.shape[0], 'row')} to {output}.")


def _as_in_files(cells: Cells, parser: Parser, output: str) -> RawRows:
    """Return the rows to write: a table with categories, dates and amounts as text, or else an array."""
    if not (parser.categories or (parser.units and extension(Path(output)) in (".csv", ".tsv"))):
        return cells.numbers
    table = parser.frame(cells)
    for j, unit in parser.units.items():
        table.isetitem(j, written(table.iloc[:, j].to_numpy(), unit))
    return table
