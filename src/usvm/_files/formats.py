"""Choosing a file's reader."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from usvm._files import arrays, items, limits, typed
from usvm._files.arff import read_arff
from usvm._files.delimited import first_lines, read_delimited
from usvm._files.errors import FileError, FilePath
from usvm._files.libsvm import is_libsvm, libsvm_tables, stack
from usvm._files.options import Options
from usvm._files.schema import Schema
from usvm._files.table import Table, joined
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
    if schema is not None:
        known, codes = schema.positions if schema.named else (), [*schema.categories, *schema.ids]
        options = replace(options, known=known, label=options.label or schema.label, categorical=codes)
    tables = filter(len, _read(source, options, schema, whole))
    first = next(tables, None)
    if first is None:
        raise FileError(source, "has no rows of data.")
    return chain([first], tables)


def read_table(source: FilePath, options: Options, schema: Schema | None = None) -> Table:
    """Read a whole file."""
    tables = list(read_tables(source, options, schema, whole=True))
    first = tables[0]
    if len(tables) == 1:
        return first
    matrices = [table.matrix for table in tables]
    texts = {j for table in tables for j in table.cells}
    return replace(
        first,
        lines=np.concatenate([table.lines for table in tables]),
        cells={j: joined(table.text(j) for table in tables) for j in texts},
        matrix=stack(matrices) if first.indexed else np.concatenate(matrices),
        notes=[note for table in tables for note in table.notes],
    )


def _read(source: FilePath, options: Options, schema: Schema | None, whole: bool) -> Iterator[Table]:
    path, part = locate(source)
    kind, turned = extension(path), options.examples_in == "columns"
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise FileError(path, "is not an ordinary file." if os.path.exists(path) else "does not exist.")
    if kind in BINARY:
        if kind != path.suffix.lower():
            raise FileError(path, "must be unpacked first: only text is read compressed.")
        limits.check_size(path, path.stat().st_size)
    if path.is_dir() or kind in items.IMAGES:
        yield items.read_folder(path)
    elif kind in WORKBOOKS:
        yield typed.read_workbook(path, part, options)
    elif kind in (".npy", ".npz", ".mat"):
        yield arrays.read_matrix(path, part, options.examples_in, schema.width if schema else None)
    elif kind in (".parquet", ".pq", ".arff"):
        table = read_arff(path) if kind == ".arff" else typed.read_parquet(path)
        yield typed.turn(table, options) if turned and len(table) else table
    else:
        pieces = read_pieces(path, whole=whole or turned)
        first = next(pieces, "")
        lines = first_lines(first)
        texts = [name for name, role in schema.encoded.items() if role == "text"] if schema else []
        if schema and len(texts) == 1 and items.is_plain_text(lines, kind, texts[0], schema.width):
            yield from items.read_plain_text(path, chain([first], pieces), texts[0], options.header)
        elif lines[0].lower().startswith("@relation "):
            yield read_arff(path)
        elif kind in (".libsvm", ".svm") or (kind not in (".csv", ".tsv") and is_libsvm(lines)):
            yield from libsvm_tables(path, chain([first], pieces))
        else:
            yield from read_delimited(path, first, pieces, options)
