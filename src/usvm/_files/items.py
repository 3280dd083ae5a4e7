"""Reading raw texts and images: one text on each line, or one file for each example."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from usvm._files import limits
from usvm._files.errors import FileError, reading
from usvm._files.options import Options
from usvm._files.spelling import TEXT_NAME, word
from usvm._files.table import LABELS, Role, Table, strings
from usvm._files.text import extension, read_pieces
from usvm._runtime.errors import counted, listed, quoted

TABLES = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
IMAGES = tuple(".jpg .jpeg .jfif .png .bmp .gif .tif .tiff .webp .avif .ppm .pgm .pbm".split())  # noqa: SIM905
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_NAME_WORDS = 4  # the most words in a column's name, unless the name is a question from a form


def items_table(path: Path, items: Sequence[str], role: Role, lines: Sequence[int] = ()) -> Table:
    """Make a table of one column, of texts or of the paths of images."""
    table = Table(path, lines or range(1, len(items) + 1), [role], unit="line", declared={0: role})
    return table.fill([(0, items)])


def heads_texts(path: Path, line: str, options: Options) -> bool:
    """Whether the first line of a file that holds only texts is a header.

    A wrong guess would shift every prediction by a row, so an ambiguous file to predict is refused.
    """
    if options.header is not None:
        return options.header
    title = word(line.strip('" '))
    if title == word(options.texts[0]) or (" " not in title and TEXT_NAME.fullmatch(title)):
        return True
    if extension(path) not in (*TABLES, *WORKBOOKS):
        return False
    if options.predicting and title and (len(title.split()) <= _NAME_WORDS or title.endswith(("?", ":"))):
        problem = f"{quoted(line)} may be a header or a text. Say which with --header or --no-header."
        raise FileError(path, problem, "line 1")
    return re.fullmatch(r"\w+", title, re.ASCII) is not None


def read_plain_text(path: Path, pieces: Iterator[str], header: bool, keeps_blanks: bool) -> Iterator[Table]:
    """Yield a table for each piece. Blank lines at the file's end are never texts."""
    start, waiting = 1, ""
    for piece in pieces:
        text = (waiting + piece).rstrip("\n")
        lines, waiting = text.split("\n") if text else [], (waiting + piece)[len(text) + bool(text) :]
        texts = {number: line for number, line in enumerate(lines, start) if keeps_blanks or line.strip()}
        if start == 1 and header:
            texts.pop(1, None)
        yield items_table(path, list(texts.values()), "text", list(texts))
        start += len(lines)


def files_table(path: Path, root: Path, names: list[Path], kind: str, encoding: str | None) -> Table:
    """Make a table of the files that have these names below `root`, each an "image" or a "text"."""
    role: Role = "image" if kind == "image" else "text"
    items = [str(root / name) for name in names]
    if role == "text":
        limits.check_size(path, sum(map(os.path.getsize, filter(os.path.isfile, items))))
        items = ["".join(read_pieces(Path(item), whole=True, encoding=encoding)) for item in items]
    table = Table(path, range(1, len(names) + 1), ["file", role], unit="file", declared={0: "id", 1: role})
    return table.fill(enumerate([[name.as_posix() for name in names], items]))


def read_folder(path: Path, encoding: str | None) -> Table:
    """Read the images or the .txt files, whichever there are more of. Subfolder names are the labels."""
    with reading(path, "a folder"):
        root = path if path.is_dir() else path.parent
        found = [*path.glob("*"), *path.glob("*/**/*")] if path.is_dir() else [path]
        files = sorted(file.relative_to(root) for file in found if file.is_file())
        files = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
        images = [file for file in files if file.suffix.lower() in IMAGES]
        used = max(images, [file for file in files if file.suffix.lower() == ".txt"], key=len)
        if not used:
            raise FileError(path, f"holds no .txt files and no images ({', '.join(IMAGES)}).")
        if all(len(file.parts) > 2 and file.parts[0].lower() in SPLITS for file in used):
            raise FileError(path, f"is already split. Name one part, as in {path / used[-1].parts[0]}.")
        table = files_table(path, root, used, "image" if used is images else "text", encoding)
        table.cells[LABELS] = strings([file.parts[0] if len(file.parts) > 1 else "" for file in used])
    if others := sorted(set(files) - set(used)):
        table.note(f"skipped {counted(len(others), 'file')} of another type: {listed(others)}.")
    return table
