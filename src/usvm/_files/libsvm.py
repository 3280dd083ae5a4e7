"""LIBSVM text: a label, then ``index:value`` pairs. Arrow splits and converts whole batches of lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from usvm._files import limits
from usvm._files.errors import FileError, FilePath
from usvm._files.spelling import NUMBER, is_number
from usvm._files.table import LABELS, Table, strings
from usvm._files.text import read_pieces
from usvm._runtime.errors import quoted
from usvm._runtime.types import Array, SparseRows

PAIR = f"[0-9]+:{NUMBER}"


def read_libsvm(path: FilePath) -> tuple[Array, SparseRows]:
    """Read a LIBSVM file in which every row has a number for a label.

    Returns
    -------
    labels : ndarray of float
    X : CSR matrix
        Column j is index j as written, so the width is the highest index plus one. Indices may come in
        any order; of a repeated one, the last value counts.
    """
    tables = list(libsvm_tables(Path(path), read_pieces(Path(path), whole=True)))
    if not tables:
        raise FileError(path, "has no rows.")
    for table in tables:
        for row, label in enumerate(table.typed(LABELS)):
            if not is_number(label):
                raise table.error(row, f"the label {quoted(label)} is not a number.")
    labels = np.concatenate([table.typed(LABELS).astype(np.float64) for table in tables])
    return labels, stack([table.matrix for table in tables])


def stack(matrices: Sequence[SparseRows]) -> SparseRows:
    """Stack CSR matrices, widening each to the widest."""
    width = max(X.shape[1] for X in matrices)
    wide = [sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width)) for X in matrices]
    stacked: SparseRows = sparse.vstack(wide, format="csr")
    return stacked


def pairs_of(row: SparseRows, index_base: int) -> str:
    """Return a row as LIBSVM text. A row of zeros still gets a pair, so that the format can be recognised."""
    pairs = sorted(zip(row.indices.tolist(), row.data.tolist(), strict=True))
    return " ".join(f"{j + index_base}:{x!r}" for j, x in pairs) or f"{index_base}:0"


def is_libsvm(lines: Iterable[str]) -> bool:
    """Whether most tokens after the labels on these lines are pairs such as ``3:0.5``."""
    rows = [line.partition("#")[0].split()[:20] for line in lines]
    tokens = [token for row in rows for token in row[":" not in "".join(row[:1]) :]]
    return 2 * sum(re.fullmatch(r"(?:qid|-?\d+):[^;:]*", token) is not None for token in tokens) > len(tokens)


def libsvm_tables(path: Path, pieces: Iterable[str], start: int = 1) -> Iterator[Table]:
    """Parse each piece of text. The first begins on line `start`."""
    for piece in pieces:
        texts = [line.partition("#")[0].strip() for line in piece.split("\n")]
        if any(texts):
            yield _parse(path, list(filter(None, texts)), start + np.flatnonzero(list(map(bool, texts))))
        start += len(texts) - 1


def _parse(path: Path, texts: list[str], numbers: Array) -> Table:
    lines = pa.array(texts, pa.large_string())
    split = pc.utf8_split_whitespace(lines)
    tokens, starts = split.flatten(), np.asarray(split.offsets)[:-1]
    first = tokens.take(starts)
    labelled = ~np.asarray(pc.match_substring_regex(first, r":|\d,\d"))
    labels = strings(pc.if_else(labelled, first, None))
    table = Table(path, numbers, [], cells={LABELS: labels}, unit="line", indexed=True)
    is_pair = np.ones(len(tokens), dtype=bool)
    is_pair[starts[labelled]] = False
    pairs, rows = tokens.filter(is_pair), np.asarray(pc.list_parent_indices(split))[is_pair]

    def require(right: Array, problem: str) -> None:
        if not right.all():
            at = int(right.argmin())
            raise table.error(rows[at], f"{quoted(pairs[at].as_py())} {problem}.")

    # Checking whole lines is several times faster. Tokens are checked only to locate an error.
    if not pc.all(pc.match_substring_regex(lines, rf"^(?:[-+.\w]+|{PAIR})(?:[ \t]+{PAIR})*$")).as_py():
        well_formed = np.asarray(pc.match_substring_regex(pairs, f"^{PAIR}$"))
        require(well_formed, "is not index:value, with an integer index and a finite value")
    indices, values = np.asarray(pc.split_pattern(pairs, ":").flatten().cast(pa.float64())).reshape(-1, 2).T
    require(indices <= limits.MAX_INDEX, f"has an index above the limit of {limits.MAX_INDEX:,}")
    require(np.isfinite(values), "has a value too large for a 64-bit float")

    width = int(indices.max(initial=0)) + 1
    places = rows * width + indices.astype(np.int64)
    if (np.diff(places) <= 0).any():
        places, last = np.unique(places[::-1], return_index=True)
        if len(last) < len(values):
            table.note("where a line repeats an index, the last value is used.")
        values = values[::-1][last]
    indptr = np.searchsorted(places, np.arange(len(texts) + 1) * width)
    table.matrix = sparse.csr_matrix((values.copy(), places % width, indptr), shape=(len(texts), width))
    table.matrix.eliminate_zeros()
    return table
