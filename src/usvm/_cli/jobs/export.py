"""``usvm export``."""

from usvm._cli import terminal
from usvm._files.options import Options
from usvm._model.export import require_extra
from usvm._model.store.file import read_model
from usvm._runtime.errors import counted


def run(path: str, folder: str, data: str | None, options: Options) -> None:
    require_extra()
    from usvm._model.export import check
    from usvm._model.export.folder import write_folder

    model = read_model(path)
    with terminal.progress("Exporting"):
        given = None if data is None else check.of_file(model, data, options)
        files, count, difference = write_folder(model, folder, given)
    rows = counted(count, "synthetic row") if data is None else f"{counted(count, 'row')} of {data}"
    terminal.say(
        f"Checked on {rows}: the exported graph predicts the same labels as the model, and its numeric "
        f"outputs differ by at most {max(difference, 1e-12):.1g}."
    )
    if given is not None and given.file is None:
        terminal.note(f"The check did not test predict.py's file reader, since {data} is not a .csv file.")
    terminal.note(f"Wrote {', '.join(files)} to {folder}.")
