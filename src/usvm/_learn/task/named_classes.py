"""The file of --class-names: the classes' descriptions, and a training row for a class that has none."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from usvm._features.schema import Schema
from usvm._files.dialect import is_one_column
from usvm._files.errors import FileError, FilePath
from usvm._files.formats import locate, read_table
from usvm._files.items import TABLES, items_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, spelling
from usvm._files.table import LABELS, Table, strings
from usvm._files.text import extension, read_lines
from usvm._learn.class_names import words_in
from usvm._learn.task.examples import NAME
from usvm._runtime.errors import listed

_HEADING = re.compile(r"(.* )?((name|label|intent|topic|id|description|meaning)s?|class(es)?|categor(y|ies))")


class NamedClasses:
    """The contents of a class-names file: a table, or a .txt file with lines of name[<tab>description]."""

    def __init__(
        self, source: FilePath, encoding: str | None, labels: Collection[str], schema: Schema
    ) -> None:
        """A name matches one of the training `labels` if it has the same spelling or the same words."""
        self.path = locate(source)[0]
        rows, known = _rows(source, encoding), {_words(label): label for label in labels}
        known |= {spelling(label, None, schema.match_case): label for label in labels}
        if rows and _is_header(rows[0], schema) and _words(rows[0][0]) not in known:
            is_swapped = _words(rows[0][0]).rstrip("s") in ("description", "meaning")
            rows = [(second, first) if is_swapped else (first, second) for first, second in rows[1:]]
        if not rows:
            raise FileError(source, "contains no class names.")
        self.descriptions: dict[str, str] = {}  # by label, and blank if there is none
        for name, description in rows:
            label = known.get(spelling(name, None, schema.match_case)) or known.get(_words(name), name)
            self.descriptions[label] = f"{self.descriptions.get(label, '')} {description}".strip()

    def table(self, labels: list[str], schema: Schema) -> Table:
        """Return a training table with one row for each label, whose text is its name and description."""
        if set(schema.encoded.values()) != {"text"}:
            problem = "describes classes in words, so the rows must be texts. Name their column in --text."
            raise FileError(self.path, problem)
        texts = [": ".join(filter(None, [words_in(label), self.descriptions[label]])) for label in labels]
        if wordless := [label for label, text in zip(labels, texts, strict=True) if not text]:
            raise FileError(self.path, f"has no words to learn {listed(wordless)} from. Add a description.")
        table = _texts_table(self.path, texts, list(schema.encoded))
        table.cells[LABELS], table.picked = strings(labels), np.full(len(labels), NAME)
        table.literal.add(LABELS)
        return table


def _is_header(row: tuple[str, str], schema: Schema) -> bool:
    """Whether the first row is a header. "Topic name" is a heading, but "change name" is a class."""
    name, description = map(_words, row)
    if name in (*LABEL_NAMES, _words(schema.label or "label")):
        return True
    found = [_HEADING.fullmatch(cell) for cell in (name, description)]
    is_plain = found[0] and (found[0][1] is None or _HEADING.fullmatch(found[0][1].strip()))
    return bool(is_plain or (found[1] and found[1][1] is None))


def _texts_table(path: Path, texts: list[str], columns: list[str]) -> Table:
    if len(columns) == 1:
        return items_table(path, texts, "text")
    return Table(path, range(1, len(texts) + 1), columns).fill((j, texts) for j in range(len(columns)))


def _words(label: str) -> str:
    return words_in(label) or label


def _rows(source: FilePath, encoding: str | None) -> list[tuple[str, str]]:
    path = locate(source)[0]
    is_text = extension(path) in (".txt", *TABLES) and path.is_file()
    lines = list(read_lines(path, whole=True, encoding=encoding)) if is_text else []
    if is_text and extension(path) == ".txt":
        rows = [line.partition("\t")[::2] for line in lines]
    else:
        texts = ["name"] if is_text and is_one_column(lines) else []  # or spaces would split the names
        table = read_table(source, Options(header=False, encoding=encoding, texts=texts))
        descriptions = table.typed(1) if len(table.names) > 1 else [""] * len(table)
        rows = list(zip(table.typed(0), descriptions, strict=True))
    return [(name.strip(), description.strip()) for name, description in rows if name.strip()]
