"""Choosing a file's reader."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from usvm._files import arrays, limits, typed
from usvm._files.delimited import first_lines, read_delimited
from usvm._files.errors import FileError, FilePath
from usvm._files.folders import IMAGES, items_table, read_folder
from usvm._files.layout import grid_table
from usvm._files.libsvm import is_libsvm, libsvm_tables, stack
from usvm._files.options import Options
from usvm._files.schema import Schema
from usvm._files.spelling import word
from usvm._files.table import Table
from usvm._files.text import extension, read_pieces

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
WITH_PARTS = (*WORKBOOKS, ".npz", ".mat")
BINARY = (*WITH_PARTS, ".npy", ".parquet", ".pq")


def locate(source: FilePath) -> tuple[Path, str | None]:
    """Return the file, and the sheet or data set that ``FILE:PART`` names in it."""
    name, _, part = str(source).rpartition(":")
    if name.lower().endswith(WITH_PARTS) and not os.path.exists(source):
        return Path(name), part
    return Path(source), None


def read_tables(source: FilePath, options: Options, schema: Schema | None, *, whole: bool) -> Iterator[Table]:
    """Yield the rows of a file, text a piece at a time. The training file's `schema` settles doubts."""
    path, part = locate(source)
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise FileError(path, "is not an ordinary file." if os.path.exists(path) else "does not exist.")
    tables = filter(len, _read(path, part, options, schema, whole))
    first = next(tables, None)
    if first is None:
        raise FileError(path, "has no rows of data.")
    return chain([first], tables)


def read_table(source: FilePath, options: Options, schema: Schema | None = None) -> Table:
    """Read a whole file."""
    tables = list(read_tables(source, options, schema, whole=True))
    first = tables[0]
    if len(tables) == 1:
        return first
    return replace(
        first,
        lines=np.concatenate([table.lines for table in tables]),
        cells={
            j: pa.chunked_array([chunk for table in tables for chunk in table.cells[j].chunks])
            for j in first.cells
        },
        matrix=stack([table.matrix for table in tables]) if first.indexed else None,
        notes=[note for table in tables for note in table.notes],
    )


def _read(
    path: Path, part: str | None, options: Options, schema: Schema | None, whole: bool
) -> Iterator[Table]:
    kind = extension(path)
    known = schema.positions if schema and schema.named else {}
    if kind in BINARY:
        if kind != path.suffix.lower():
            raise FileError(path, "must be unpacked first: only text is read compressed.")
        limits.check_size(path, path.stat().st_size)
    if path.is_dir() or kind in IMAGES:
        yield read_folder(path)
    elif kind in WORKBOOKS:
        yield typed.read_workbook(path, part, options, known)
    elif kind in (".npy", ".npz", ".mat"):
        yield arrays.read_matrix(path, part, options.examples_in, schema.width if schema else None)
    elif kind in (".parquet", ".pq", ".arff"):
        table = typed.read_arff(path) if kind == ".arff" else typed.read_parquet(path)
        if options.examples_in == "columns" and len(table):
            order = sorted(range(len(table.names)), key=lambda j: table.declared.get(j) != "id")
            records = [(j + 1, [table.header[j], *table.typed(j)]) for j in order]
            table = grid_table(path, records, "column", replace(options, examples_in=None), known)
        yield table
    else:
        pieces = read_pieces(path, whole=whole or options.examples_in == "columns")
        first = next(pieces, "")
        lines = first_lines(first)
        if schema and _is_plain_text(lines, kind, schema):
            yield from _plain_tables(path, chain([first], pieces))
        elif kind in (".libsvm", ".svm") or (kind not in (".csv", ".tsv") and is_libsvm(lines)):
            yield from libsvm_tables(path, chain([first], pieces))
        else:
            yield from read_delimited(path, first, pieces, options, known)


def _is_plain_text(lines: list[str], kind: str, schema: Schema) -> bool:
    """For a model of one text, a file holds a text on each line unless it shows the training table's form."""
    if list(schema.encoded.values()) != ["text"]:
        return False
    filled = list(filter(str.strip, lines))
    if any(
        word(cell.strip('" ')) in map(word, schema.encoded)
        for line in filled[:5]
        for cell in re.split("[\t,;|]", line)
    ):
        return False
    marks = ",;\t" if kind in (".csv", ".tsv") else "\t"
    return not any(sum(mark in line for line in filled) > 0.9 * len(filled) for mark in marks) and not (
        marks != "\t" and any(line[0] == '"' for line in filled)
    )


def _plain_tables(path: Path, pieces: Iterator[str]) -> Iterator[Table]:
    start = 1
    for piece in pieces:
        texts = {number: line for number, line in enumerate(piece.split("\n"), start) if line.strip()}
        start += piece.count("\n")
        if texts:
            yield items_table(path, list(texts.values()), "text", list(texts))
