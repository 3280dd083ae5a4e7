"""Choosing a file's reader."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from usvm._files import arrays, items, limits, records, typed
from usvm._files.annotations import declare_bookkeeping
from usvm._files.arff import read_arff
from usvm._files.delimited import read_delimited
from usvm._files.dialect import first_lines, has_header_with, is_plain_text, unused_delimiter
from usvm._files.errors import FileError, FilePath
from usvm._files.items import WORKBOOKS
from usvm._files.libsvm import is_libsvm, libsvm_tables, stack
from usvm._files.options import Options
from usvm._files.spelling import word
from usvm._files.table import Table, joined
from usvm._files.text import extension, read_pieces, shows_utf8
from usvm._runtime.errors import quoted

WITH_PARTS = (*WORKBOOKS, ".npz", ".mat")
BINARY = (*WITH_PARTS, ".npy", ".parquet", ".pq", ".dta")
_AS_CSV = "Export the table as CSV, Excel or Parquet."
_RENAME = "If it is in fact delimited text, rename it to .csv."
_NOT_READ = {  # for each unsupported format, its extensions and what to do instead
    "an SPSS file": ("sav zsav por", "Export it from SPSS as CSV, Excel or Stata."),
    "a SAS file": ("sas7bdat xpt", _AS_CSV),
    "an R data file": ("rds rda rdata", _AS_CSV),
    "YAML": ("yaml yml", "Export its records as JSON or CSV."),
    "XML or HTML": ("xml html htm xrff", _AS_CSV),
    "a pickle, or other stored code": ("pkl pickle joblib pt pth", _AS_CSV),
    "HDF5": ("h5 hdf5 hdf h5ad", _AS_CSV),
    "Arrow, Avro or ORC": ("feather arrow avro orc", _AS_CSV),
    "a database": ("db sqlite sqlite3 duckdb mdb accdb", _AS_CSV),
    "a document": ("pdf doc docx odt rtf numbers xlsb", _AS_CSV),
    "an archive": ("zip tar tgz 7z rar zst", "Unpack it first."),
}


def locate(source: FilePath) -> tuple[Path, str | None]:
    """Return the file, and the sheet or data set that ``FILE:PART`` names in it."""
    name, _, part = str(source).rpartition(":")
    if name.lower().endswith(WITH_PARTS) and not os.path.exists(source):
        return Path(name), part
    return Path(source), None


def read_tables(source: FilePath, options: Options) -> Iterator[Table]:
    """Iterate over a file's rows as tables. A text file may give several, one for each piece."""
    tables = filter(len, _read(source, options))
    first = next(tables, None)
    if first is None:
        raise FileError(source, "has no rows of data.")
    return chain([first], tables)


def read_table(source: FilePath, options: Options) -> Table:
    """Read a whole file."""
    tables = list(read_tables(source, options))
    first = tables[0]
    first.date_format = options.date_format
    declare_bookkeeping(first)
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


def _read(source: FilePath, options: Options) -> Iterator[Table]:
    path, part = locate(source)
    kind = extension(path)
    if not (os.path.isfile(path) or os.path.isdir(path)):
        raise FileError(path, "is not an ordinary file." if os.path.exists(path) else "does not exist.")
    if path.is_dir() or kind in items.IMAGES:
        yield items.read_folder(path, options.encoding)
        return
    for name, (extensions, advice) in _NOT_READ.items():
        if kind[1:] in extensions.split():
            raise FileError(path, f"is {name}, which usvm does not read. {advice} {_RENAME}")
    if kind not in BINARY:
        yield from _read_text(path, kind, options)
        return
    if kind != path.suffix.lower():
        raise FileError(path, "must be unpacked first: only text files can be read compressed.")
    limits.check_size(path, path.stat().st_size)
    if kind in WORKBOOKS:
        yield typed.read_workbook(path, part, options)
    elif kind in (".npy", ".npz", ".mat"):
        yield arrays.read_matrix(path, part, options.examples_in, options.n_features)
    else:
        yield _turned((typed.read_stata if kind == ".dta" else typed.read_parquet)(path, options), options)


def _read_text(path: Path, kind: str, options: Options) -> Iterator[Table]:
    """Read a text file in the format that its extension shows, or else its first lines."""
    if options.encoding and options.encoding == options.usual_encoding and shows_utf8(path):
        options = replace(options, encoding="utf-8")
    whole = not options.predicting or options.examples_in == "columns"
    pieces = read_pieces(path, whole=whole, encoding=options.encoding)
    first = next(pieces, "")
    lines, is_table = first_lines(first), kind in items.TABLES
    if kind in (".json", ".jsonl", ".ndjson") or records.is_json(lines):
        text = "".join(read_pieces(path, whole=True, encoding=options.encoding or "utf-8"))
        yield _turned(records.read_json(path, text, options), options)
    elif kind == ".arff" or lines[0].lower().startswith("@relation "):
        yield _turned(read_arff(path, options.encoding), options)
    elif records.is_fasttext(lines, is_table):
        yield from records.fasttext_tables(path, chain([first], pieces))
    elif (may_be_texts := _may_be_texts(lines, options)) and is_plain_text(
        lines, is_table, options.n_features or 1
    ):
        yield from _read_texts(path, first, pieces, options, None)
    elif may_be_texts and (delimiter := unused_delimiter(lines)):
        yield from _read_texts(path, first, pieces, options, delimiter)
    elif kind in (".libsvm", ".svm") or (not is_table and is_libsvm(lines)):
        yield from libsvm_tables(path, chain([first], pieces))
    else:
        yield from read_delimited(path, first, pieces, options)


def _may_be_texts(lines: list[str], options: Options) -> bool:
    """Whether the model has one text column, and these lines have no header that names it among others."""
    return len(options.texts) == 1 and not has_header_with(lines, options.texts[0])


def _read_texts(
    path: Path, first: str, pieces: Iterator[str], options: Options, delimiter: str | None
) -> Iterator[Table]:
    """Read a file that holds only texts: one on each line, or quoted as CSV if a `delimiter` is given."""
    line = first.partition("\n")[0]
    header = items.heads_texts(path, line, options)
    if delimiter is None:
        tables = items.read_plain_text(path, chain([first], pieces), header, keeps_blanks=options.predicting)
    else:
        tables = read_delimited(path, first, pieces, replace(options, header=header), delimiter)
    for table in tables:
        table.declared[0] = "text"
        if header and options.header is None and word(line.strip('" ')) != word(options.texts[0]):
            table.note(f"treated {quoted(line)} as a header. If it is a text, add --no-header.")
        yield table


def _turned(table: Table, options: Options) -> Table:
    return typed.turn(table, options) if options.examples_in == "columns" and len(table) else table
