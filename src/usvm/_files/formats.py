"""Choosing a file's reader."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from usvm._files import arrays, limits, tables
from usvm._files.block import Block
from usvm._files.errors import FileError, FilePath
from usvm._files.libsvm import is_libsvm, libsvm_blocks, stack
from usvm._files.options import Options
from usvm._files.text import extension, read_lines

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
WITH_PARTS = (*WORKBOOKS, ".npz", ".mat")
BINARY = (*WITH_PARTS, ".npy", ".parquet", ".pq")


def locate(source: FilePath) -> tuple[Path, str | None]:
    """Return the file, and the sheet or data set that ``FILE:PART`` names in it."""
    name, _, part = str(source).rpartition(":")
    if name.lower().endswith(WITH_PARTS) and not os.path.exists(source):
        return Path(name), part
    return Path(source), None


def read_blocks(source: FilePath, options: Options, width: int | None, *, whole: bool) -> Iterator[Block]:
    """Yield the rows of a file, text a batch at a time."""
    path, part = locate(source)
    if not os.path.isfile(path):
        raise FileError(path, "is not an ordinary file." if os.path.exists(path) else "does not exist.")
    empty = True
    for block in _read(path, part, options, width, whole):
        if len(block.numbers):
            empty = False
            yield block
    if empty:
        raise FileError(path, "has no rows of data.")


def read_block(source: FilePath, options: Options, width: int | None = None) -> Block:
    """Read a whole file."""
    blocks = list(read_blocks(source, options, width, whole=True))
    first, values = blocks[0], [block.values for block in blocks]
    return replace(
        first,
        values=stack(values) if first.indexed else pa.concat_tables(values) if blocks[1:] else first.values,
        labels=pa.concat_arrays([block.labels for block in blocks]) if first.indexed else first.labels,
        numbers=np.concatenate([block.numbers for block in blocks]),
        notes=[note for block in blocks for note in block.notes],
    )


def _read(path: Path, part: str | None, options: Options, width: int | None, whole: bool) -> Iterator[Block]:
    kind = extension(path)
    if kind in BINARY:
        if kind != path.suffix.lower():
            raise FileError(path, "must be unpacked first: only text is read compressed.")
        limits.check_size(path, path.stat().st_size)
    if kind in WORKBOOKS:
        yield from tables.sheet_blocks(path, part, options.decimal)
    elif kind in (".npy", ".npz"):
        yield arrays.read_numpy(path, part)
    elif kind == ".mat":
        yield arrays.read_matlab(path, part, options.examples_in, width)
    elif kind in BINARY:
        yield arrays.read_parquet(path)
    else:
        lines = read_lines(path, whole=whole)
        head = list(islice(lines, tables.HEAD_ROWS))
        if kind in (".libsvm", ".svm") or (kind not in (".csv", ".tsv") and is_libsvm(head)):
            yield from libsvm_blocks(path, chain(head, lines))
        else:
            yield from tables.csv_blocks(path, chain(head, lines), options.decimal)
