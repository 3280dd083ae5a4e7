"""The data of a run: readers for the three file formats, and the role of each row."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from warnings import warn

import numpy as np
import scipy.sparse as sp

from usvm._cli.universvm.options import Arguments
from usvm._files import limits
from usvm._files.errors import FileError, reading
from usvm._files.libsvm import read_libsvm, stack
from usvm._files.text import read_lines
from usvm._runtime.errors import InputError, counted, quoted
from usvm._runtime.types import Array, SparseRows

_UNIVERSUM, _UNLABELLED = -2, -3
_KEEP_LABEL = (0, -99)


@dataclass(frozen=True)
class DataFiles:
    """All rows in loading order, as a precomputed kernel numbers them, and the indices for each role."""

    X: SparseRows
    labels: Array
    training: Array
    universum: Array
    test: Array
    unlabelled: Array
    largest_index: int  # the largest feature index in DATA

    def classes(self, rows: Array) -> list[int]:
        """Return the classes of these rows, in order of first appearance."""
        return [label for label in dict.fromkeys(self.labels[rows].tolist()) if label >= -1]


def load(options: Arguments) -> DataFiles:
    inputs = [
        (options.data, None),
        (options.universum, _UNIVERSUM),
        (options.test, None),
        (options.unlabelled, _UNLABELLED),
    ]
    matrices, columns, sources, largest_indices = [], [], [], []
    for source, (path, role) in enumerate(inputs):
        if path is None:
            continue
        file = read(path, options.format)
        _refuse_overwriting(file.source, path, options)
        labels = file.labels
        if role is not None:
            labels[:] = role
        odd = np.flatnonzero(labels != np.clip(labels, -(2**31), 2**31).round())
        if odd.size:
            raise FileError(
                path, f"the label {labels[odd[0]]:g} is not a 32-bit integer.", f"row {odd[0] + 1}"
            )
        print(f"examples: {len(labels)}   features: {file.largest_index}")
        matrices.append(file.X)
        largest_indices.append(file.largest_index)
        columns.append(labels.astype(np.int64))
        sources.append(np.full(len(labels), source))
    labels = np.concatenate(columns)
    tested = np.concatenate(sources) == 2  # the rows of -T
    unused = np.count_nonzero(~tested & (labels < _UNLABELLED))
    if unused:
        warn(f"{options.data}: left out {counted(int(unused), 'row')} with a label below -3.", stacklevel=1)
    data = DataFiles(
        stack(matrices),
        labels,
        training=np.flatnonzero(~tested & (labels >= -1)),
        universum=np.flatnonzero(~tested & (labels == _UNIVERSUM)),
        test=np.flatnonzero(tested),
        unlabelled=np.flatnonzero(~tested & (labels == _UNLABELLED)),
        largest_index=largest_indices[0],
    )
    print(f" \tNumber of training examples: {len(data.training)}")
    print(f" \tNumber of test examples: {len(data.test)}")
    print(f"\tNumber of unlabeled examples: {len(data.unlabelled)}")
    print(f" \tNumber of examples in universum: {len(data.universum)}")
    print(f"Data contains {len(data.classes(data.training))} classes ")
    return data


def _refuse_overwriting(source: Path, named: Path, options: Arguments) -> None:
    for output in options.outputs:
        if output.is_file() and output.samefile(source):
            raise InputError(f"{output} holds the rows of {named}, and would be overwritten.")


def folds(data: DataFiles, count: int) -> list[tuple[Array, Array]]:
    """Each fold's training and test rows: consecutive blocks of each class, the remainder in the last."""
    if count > len(data.training):
        raise InputError(
            f"-v {count} asks for more folds than there are labelled rows ({len(data.training)})."
        )
    members = [data.training[data.labels[data.training] == label] for label in data.classes(data.training)]
    numbers, dealt = [], 0
    for size in map(len, members):
        if size >= count:
            numbers.append(np.minimum(np.arange(size) // (size // count), count - 1))
        else:  # assign the rows of small classes round-robin, so that no fold stays empty
            numbers.append(np.arange(dealt, dealt + size) % count)
            dealt += size
    rows, fold = np.concatenate(members), np.concatenate(numbers)
    return [(np.sort(rows[fold != k]), rows[fold == k]) for k in range(count)]


@dataclass(frozen=True)
class DataFile:
    """One file's labels, and CSR rows whose column j is index j as written."""

    labels: Array
    X: SparseRows
    largest_index: int  # as UniverSVM counts it, for the default gamma
    source: Path  # the file that holds the rows: for a split file, the one that it names


def read(path: Path, format: int) -> DataFile:
    """Read one data file. `format` is the value of -B."""
    if format == 1:
        return _read_binary(path)
    if format == 2 or next(read_lines(path, whole=True), "").startswith("f"):
        return _read_split(path)
    return _read_text(path)


def _read_text(path: Path) -> DataFile:
    labels, X = read_libsvm(path)
    return DataFile(labels, X, X.shape[1] - 1, path)


def _read_binary(path: Path) -> DataFile:
    """Read a file of 32-bit words: the row count and a width, then dense rows, or sparse ones for width 0."""
    with reading(path, "a binary file"):
        limits.check_size(path, path.stat().st_size)
        content = path.read_bytes()
    words = np.frombuffer(content, np.int32, len(content) // 4)
    if len(content) % 4 or len(words) < 2 or not 0 < words[0] <= len(words) or words[1] < 0:
        raise FileError(path, "does not start as a binary data file does. Text needs -B 0.")
    count, dense_width = int(words[0]), int(words[1])
    if dense_width:
        labels, rows, indices, values = _dense(path, words[2:], count, dense_width)
    else:
        labels, rows, indices, values = _sparse(path, words[2:], count)
    for right, problem in [
        ((indices >= 0) & (indices <= limits.MAX_INDEX), f"an index is not from 0 to {limits.MAX_INDEX:,}."),
        (np.isfinite(values), "a value is NaN or infinite."),
    ]:
        if not right.all():
            raise FileError(path, problem, f"row {rows[right.argmin()] + 1}")
    width = max(dense_width, int(indices.max(initial=0)) + 1)
    places, last = np.unique((rows * width + indices)[::-1], return_index=True)
    X = sp.csr_matrix((values[::-1][last], np.divmod(places, width)), (len(labels), width), np.float64)
    X.eliminate_zeros()
    return DataFile(labels.astype(np.float64), X, dense_width or width - 1, path)


def _dense(path: Path, words: Array, count: int, width: int) -> tuple[Array, Array, Array, Array]:
    if len(words) != count * (width + 1):
        raise FileError(path, f"does not have the size of {count:,} rows of {width:,} values, as it claims.")
    table = words.reshape(count, width + 1)
    rows, indices = np.nonzero(table[:, 1:])
    return table[:, 0], rows, indices, table[rows, indices + 1].view(np.float32)


def _sparse(path: Path, words: Array, count: int) -> tuple[Array, Array, Array, Array]:
    starts, at = np.empty(count, np.int64), 0
    for row in range(count):
        size = int(words[at + 1]) if at + 1 < len(words) else -1
        if not 0 <= size <= (len(words) - at - 2) // 2:
            raise FileError(path, "is cut short or damaged.", f"row {row + 1}")
        starts[row], at = at, at + 2 + 2 * size
    if at < len(words):
        raise FileError(path, f"goes on after the {count:,} rows that it claims.")
    sizes = words[starts + 1]
    rows = np.repeat(np.arange(count), sizes)
    places = np.arange(len(rows)) + (starts + 2 - (np.cumsum(sizes) - sizes))[rows]
    return words[starts], rows, words[places], words[places + sizes[rows]].view(np.float32)


def _read_split(path: Path) -> DataFile:
    """Read a split file: four keys with values, then row numbers in another file, perhaps with new labels."""
    words = [(word, at) for at, line in enumerate(read_lines(path, whole=True), 1) for word in line.split()]
    if len(words) < 8:
        raise FileError(
            path, "a split file starts with file_name, binary_file, supply_indices and supply_new_labels."
        )

    def whole(word: str, line: int) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,10}", word):
            raise FileError(path, f"{quoted(word)} in a split file is not a whole number.", f"line {line}")
        return int(word)

    binary, selects, relabels = (bool(whole(*words[place])) for place in (3, 5, 7))
    data = (_read_binary if binary else _read_text)(path.parent / words[1][0])
    if not selects:
        return data
    labels = data.labels
    chosen = np.zeros(len(labels), bool)
    for place in range(8, len(words), 1 + relabels):
        row, line = whole(*words[place]), words[place][1]
        if not 1 <= row <= len(labels):
            raise FileError(path, f"there is no row {row}: they run from 1 to {len(labels)}.", f"line {line}")
        if chosen[row - 1]:
            raise FileError(path, f"row {row} is listed twice.", f"line {line}")
        chosen[row - 1] = True
        if relabels and place + 1 == len(words):
            raise FileError(path, f"row {row} lacks its new label.", f"line {line}")
        label = whole(*words[place + 1]) if relabels else 0
        if label not in _KEEP_LABEL:
            labels[row - 1] = label
    if not chosen.any():
        raise FileError(path, "selects no rows.")
    return replace(data, labels=labels[chosen], X=data.X[chosen])
