"""``usvm suggest``."""

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs import sheets
from usvm._cli.jobs.data import read_inputs
from usvm._files.writers import check_text, is_page
from usvm._learn.labelling.page import MOST_ROWS
from usvm._learn.labelling.suggestion import OFFERED_ROWS, suggested
from usvm._learn.task.examples import RANDOM
from usvm._runtime.errors import InputError, counted

_ADVICE = (
    "Give each row a class, a new class name or “None of these”, and skip any row that is unclear. Rows "
    "without a suggested label were chosen at random to validate the model; label those too."
)


def run(flags: Learning, piles: list[str] | None, n: int, random_share: float, output: str | None) -> None:
    check_text(output)
    if is_page(output) and n > MOST_ROWS:
        raise InputError(f"A page holds at most {MOST_ROWS:,} rows. Lower -n, or write a CSV file.")
    data = read_inputs(flags, [output], piles=piles, rejecting=True, pile_rows=OFFERED_ROWS, seed=flags.seed)
    data.refuse_generators()
    if data.prepared.given_pile is None:
        raise InputError(
            "There are no unlabelled rows to choose from: name a file or folder with --unlabelled."
        )
    with terminal.progress("Choosing rows"):
        rows, guesses = suggested(data.prepared, n, random_share, flags.seed)
    n_random = int((rows.picked == RANDOM).sum())
    sizes = {"as the most informative": len(rows) - n_random, "at random": n_random}
    parts = [f"{size:,} {name}" for name, size in sizes.items() if size]
    terminal.note(f"Chose {counted(len(rows), 'row')}: {', then '.join(parts)}.")
    sheets.write(output, rows, guesses, data, title="Rows to label", advice=_ADVICE)
