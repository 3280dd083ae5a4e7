"""Writing a sheet to label, as a table or as a page."""

from collections.abc import Sequence
from pathlib import Path

from usvm._cli import terminal
from usvm._cli.jobs.data import Inputs
from usvm._cli.jobs.outputs import table_writer
from usvm._files.labels import NO_CLASS
from usvm._files.writers import columns_of, is_page, write_sheet
from usvm._learn.labelling.page import Card, Heading, cards_of, stranger_flag, write_page
from usvm._learn.labelling.sheet import cells_of, items_in, sheet_of
from usvm._learn.task.examples import RANDOM, Examples
from usvm._runtime.errors import quoted
from usvm._runtime.types import Array


def write(
    output: str | None,
    rows: Examples,
    guesses: Array,
    data: Inputs,
    *,
    title: str,
    advice: str,
    kinds: Array | None = None,
    headings: Sequence[Heading] = (),
) -> None:
    """Write pile rows as a sheet, with any cluster numbers (`kinds`). Only a page shows titles and advice."""
    sheet = sheet_of(rows, guesses, data.files, Path(output or ".").parent, kinds)
    label, marker = sheet.columns[-1], stranger_label(data)
    how = (
        f"In the {quoted(label)} column of {output or 'the output'}, type each row's class (it may be a new "
        f"one), or {quoted(marker)} for a row of no class."
    )
    if output is None:
        with table_writer(None) as writer:
            writer.write(columns_of(sheet))
    elif is_page(output):
        numbers = [None] * len(rows) if kinds is None else kinds.tolist()
        cards = [
            card._replace(guess="" if way == RANDOM else str(guess), kind=kind)
            for card, way, guess, kind in zip(
                cards_for(rows, data, output), rows.picked, guesses, numbers, strict=True
            )
        ]
        classes = data.files.schema.classes
        write_page(
            output,
            sheet,
            label,
            cards,
            title=title,
            advice=advice,
            classes=classes,
            stranger=marker,
            inputs=data.flags.train,
            kinds=headings,
        )
        how = f"Open {output} in a browser, label its rows, and save them in the same folder."
    else:
        write_sheet(output, sheet)
    flag = stranger_flag(marker)
    terminal.note(f"{how} Then give the filled file to 'usvm train', after any other training files{flag}.")


def cards_for(rows: Examples, data: Inputs, output: str) -> list[Card]:
    cells = cells_of(rows, data.files, Path(output).parent)
    return cards_of(cells, items_in(cells, data.files.schema), Path(output).parent)


def stranger_label(data: Inputs) -> str:
    """The label that marks a stranger in a sheet."""
    is_taken = NO_CLASS in data.files.schema.spellings
    return data.flags.universum_label or ("stranger" if is_taken else NO_CLASS)
