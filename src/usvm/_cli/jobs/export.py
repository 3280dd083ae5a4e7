"""``usvm export``."""

from usvm._cli import terminal
from usvm._export.export import require_extra
from usvm._files.errors import counted
from usvm._files.formats import read_tables
from usvm._files.options import Options
from usvm._store.plain import read_model


def run(path: str, folder: str, data: str | None, options: Options) -> None:
    require_extra()
    from usvm._export import check
    from usvm._export.folder import write_folder

    stored, given = read_model(path), None
    with terminal.progress("Exporting"):
        if data is not None:
            table = next(read_tables(data, options, stored.schema, whole=False))
            table = table.take(check.spread(len(table)))
            given = check.of_table(stored, table, stored.schema.locate(table)[0])
        files, count, difference = write_folder(stored, folder, given)
    rows = counted(count, "made-up row") if data is None else f"{counted(count, 'row')} of {data}"
    terminal.say(
        f"On {rows} the graph gives the model's labels, and numbers within {max(difference, 1e-12):.1g}."
    )
    terminal.note(f"Wrote {', '.join(files)} to {folder}.")
