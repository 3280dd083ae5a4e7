"""``usvm suggest``."""

from pathlib import Path

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._cli.jobs.outputs import table_writer
from usvm._files.labels import NO_CLASS
from usvm._files.writers import check_text, columns_of, write_sheet
from usvm._learn.labelling.sheet import sheet_of
from usvm._learn.labelling.suggestion import OFFERED_ROWS, suggested
from usvm._learn.task.examples import RANDOM
from usvm._runtime.errors import InputError, counted, quoted


def run(flags: Learning, piles: list[str] | None, n: int, random_share: float, output: str | None) -> None:
    check_text(output)
    data = read_inputs(flags, [output], piles=piles, rejecting=True, pile_rows=OFFERED_ROWS, seed=flags.seed)
    data.refuse_generators()
    if data.prepared.given_pile is None:
        raise InputError("There is no pile to choose from: name a file or folder with --unlabelled.")
    with terminal.progress("Choosing rows"):
        rows, guesses = suggested(data.prepared, n, random_share, flags.seed)
    group = next((name for name, role in data.files.roles.items() if role == "group"), None)
    sheet = sheet_of(rows, guesses, data.files.tables, data.files.schema, group, Path(output or ".").parent)
    if output is None:
        with table_writer(None) as writer:
            writer.write(columns_of(sheet))
    else:
        write_sheet(output, sheet)
    destination = f" to {output}" if output else ""
    marker = stranger_label(data)
    n_random = int((rows.picked == RANDOM).sum())
    flag = "" if marker == NO_CLASS else f", with --universum-label {quoted(marker)}"
    sizes = {"most useful": len(sheet) - n_random, "random": n_random}
    parts = [f"{size:,} {name}" for name, size in sizes.items() if size]
    terminal.note(
        f"Wrote {counted(len(sheet), 'row')}{destination}: {', and then '.join(parts)}.",
        f"Under {quoted(sheet.columns[-1])}, type each row's class, a new class, or {quoted(marker)} for a "
        f"stranger. Then give the sheet after TRAIN{flag}.",
    )


def stranger_label(data: Inputs) -> str:
    """What marks one in a sheet."""
    is_taken = NO_CLASS in data.files.schema.spellings
    return data.flags.universum_label or ("stranger" if is_taken else NO_CLASS)
