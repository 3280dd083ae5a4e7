"""The file of --class-names."""

from usvm._files.errors import FilePath
from usvm._files.formats import locate, read_table
from usvm._files.options import Options
from usvm._files.text import extension, read_lines


def read_class_names(source: FilePath, encoding: str | None) -> list[tuple[str, str]]:
    """Each row's name and description, which may be blank. The first row may be a header.

    A .txt file has a name on each line, and a tab before any description.
    """
    path = locate(source)[0]
    if extension(path) == ".txt" and path.is_file():
        rows = [line.partition("\t")[::2] for line in read_lines(path, whole=True, encoding=encoding)]
    else:
        table = read_table(source, Options(header=False, encoding=encoding))
        descriptions = table.typed(1) if len(table.names) > 1 else [""] * len(table)
        rows = list(zip(table.typed(0), descriptions, strict=True))
    return [(name.strip(), description.strip()) for name, description in rows if name.strip()]
