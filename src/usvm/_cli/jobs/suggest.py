"""``usvm suggest``."""

from pathlib import Path

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs.data import read_inputs
from usvm._cli.jobs.outputs import table_writer
from usvm._files.writers import check_text, columns_of, write_sheet
from usvm._learn.labelling.sheet import sheet_of
from usvm._learn.labelling.suggestion import OFFERED_ROWS, suggested
from usvm._runtime.errors import InputError, counted, quoted


def run(flags: Learning, piles: list[str] | None, n: int, output: str | None) -> None:
    check_text(output)
    data = read_inputs(flags, [output], piles=piles, rejecting=True, pile_rows=OFFERED_ROWS, seed=flags.seed)
    data.refuse_generators()
    if data.prepared.given_pile is None:
        raise InputError("There is no pile to choose from: name a file or folder with --unlabelled.")
    with terminal.progress("Choosing rows"):
        rows, guesses = suggested(data.prepared, n, flags.seed)
    group = next((name for name, role in data.files.roles.items() if role == "group"), None)
    sheet = sheet_of(rows, guesses, data.files.tables, data.files.schema, group, Path(output or ".").parent)
    if output is None:
        with table_writer(None) as writer:
            writer.write(columns_of(sheet))
    else:
        write_sheet(output, sheet)
    destination = f" to {output}" if output else ""
    marker = quoted(flags.universum_label or "none")
    terminal.note(
        f"Wrote {counted(len(sheet), 'row')}{destination}, the most useful first.",
        f"Under {quoted(sheet.columns[-1])}, type each row's class, a new class, or {marker} for a stranger.",
        f"Then give the sheet after TRAIN, with --universum-label {marker} if it marks any strangers.",
    )
