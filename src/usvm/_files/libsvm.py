"""LIBSVM text: a label, then ``index:value`` pairs. Arrow splits and converts whole batches of lines."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from usvm._files import limits
from usvm._files.block import Block
from usvm._files.cells import NUMBER, to_floats
from usvm._files.errors import FileError, FilePath, quoted
from usvm._files.text import read_lines
from usvm._types import Array, Rows

PAIR = f"[0-9]+:{NUMBER}"
BATCH_CHARACTERS = 2**22


def read_libsvm(path: FilePath) -> tuple[Array, Rows]:
    """Read a LIBSVM file in which every row has a number for a label.

    Returns
    -------
    labels : ndarray of float
    X : CSR matrix
        Column j is index j as written, so the width is the highest index plus one. Indices may come in
        any order; of a repeated one, the last value counts.
    """
    blocks = list(libsvm_blocks(Path(path), read_lines(Path(path), whole=True)))
    if not blocks:
        raise FileError(path, "has no rows.")
    for block in blocks:
        row = pc.index(pc.match_substring_regex(block.labels, f"^{NUMBER}$").fill_null(False), False).as_py()
        if row >= 0:
            raise block.error(row, f"the label {quoted(block.labels[row].as_py() or '')} is not a number.")
    return np.concatenate([to_floats(b.labels) for b in blocks]), stack([b.values for b in blocks])


def stack(matrices: list[Rows]) -> Rows:
    """Stack CSR matrices, widening each to the widest."""
    width = max(X.shape[1] for X in matrices)
    wide = [sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width)) for X in matrices]
    return sparse.vstack(wide, format="csr")


def is_libsvm(lines: Iterable[str]) -> bool:
    """Tell whether any of a file's first lines starts as a LIBSVM row does."""
    return any(
        re.match(r"\s*(?:[^\s#;,]+(?:,\d+)*\s+)?(?:qid|-?\d+):[^\s;:]*(?:\s|$)", line) for line in lines
    )


def libsvm_blocks(path: Path, lines: Iterable[str]) -> Iterator[Block]:
    """Parse lines a few megabytes at a time."""
    texts, numbers, size = [], [], 0
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            texts.append(text)
            numbers.append(number)
            size += len(text)
        if size >= BATCH_CHARACTERS:
            yield _parse(path, texts, numbers)
            texts, numbers, size = [], [], 0
    if texts:
        yield _parse(path, texts, numbers)


def _parse(path: Path, texts: list[str], numbers: list[int]) -> Block:
    lines = pa.array(texts, pa.large_string())
    split = pc.utf8_split_whitespace(lines)
    tokens, starts = split.flatten(), np.asarray(split.offsets)[:-1]
    first = tokens.take(starts)
    labelled = ~np.asarray(pc.match_substring_regex(first, r":|\d,\d"))
    block = Block(path, None, np.array(numbers), pc.if_else(labelled, first, None), "line", indexed=True)
    is_pair = np.ones(len(tokens), dtype=bool)
    is_pair[starts[labelled]] = False
    pairs, rows = tokens.filter(is_pair), np.asarray(pc.list_parent_indices(split))[is_pair]

    def require(right: Array, problem: str) -> None:
        if not right.all():
            at = int(right.argmin())
            raise block.error(rows[at], f"{quoted(pairs[at].as_py())} {problem}.")

    # Whole lines are several times quicker to check than their tokens, which show where a fault lies.
    if not pc.all(pc.match_substring_regex(lines, rf"^(?:[-+.\w]+|{PAIR})(?:[ \t]+{PAIR})*$")).as_py():
        well_formed = np.asarray(pc.match_substring_regex(pairs, f"^{PAIR}$"))
        require(well_formed, "is not index:value, with a whole index and a finite number")
    indices, values = to_floats(pc.split_pattern(pairs, ":").flatten()).reshape(-1, 2).T
    require(indices <= limits.MAX_INDEX, f"has an index above the limit of {limits.MAX_INDEX:,}")
    require(np.isfinite(values), "has a value too large for a 64-bit float")

    width = int(indices.max(initial=0)) + 1
    places = rows * width + indices.astype(np.int64)
    if (np.diff(places) <= 0).any():
        places, last = np.unique(places[::-1], return_index=True)
        if len(last) < len(values):
            block.note("where a line repeats an index, its last value counts.")
        values = values[::-1][last]
    indptr = np.searchsorted(places, np.arange(len(texts) + 1) * width)
    block.values = sparse.csr_matrix((values.copy(), places % width, indptr), shape=(len(texts), width))
    block.values.eliminate_zeros()
    return block
