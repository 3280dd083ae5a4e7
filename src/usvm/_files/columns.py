"""The part that each column of a training table plays: label, number, category or nothing."""

import re
from collections import Counter
from typing import Any

import pyarrow.compute as pc

from usvm._files.block import Block
from usvm._files.cells import holds_numbers, to_words, word
from usvm._files.errors import FileError, listed, quoted
from usvm._files.options import Options

LABEL_NAMES = ("label", "labels", "class", "target", "y", "outcome", "diagnosis")
ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|index|rownames|unnamed: 0|__index_level_\d+__|column 1)|.*[a-z]I[dD]"
)
MAX_CATEGORIES = 1000


def find_column(block: Block, wanted: str) -> str:
    """Return the column with this name, or else at this position."""
    names: list[str] = block.values.column_names
    for name in names:
        if word(name) == word(wanted):
            return name
    if re.fullmatch(r"-?[1-9]\d{0,8}", wanted) and abs(position := int(wanted)) <= len(names):
        return names[position - (position > 0)]
    raise FileError(block.path, f"has no column {quoted(wanted)}. Its columns, from 1, are {listed(names)}.")


def label_column(block: Block, options: Options) -> str:
    """Return the label column that the user names, or else the likeliest one, with a note."""
    if options.label is not None:
        return find_column(block, options.label)
    dropped = {find_column(block, name) for name in options.drop}
    names: list[str] = [name for name in block.values.column_names if name not in dropped]

    def rank(name: str) -> int:
        """Give 2 to text or two values, 1 to a few whole numbers, and 0 to what cannot be classes."""
        labels = set(to_words(block.values[name], block.decimal, options.match_case)) - {None}
        if not 2 <= len(labels) <= max(3, min(len(block.numbers) // 2, MAX_CATEGORIES)):
            return 0
        if len(labels) == 2 or not holds_numbers(block.values[name]):
            return 2
        return int(all(re.fullmatch(r"-?\d+", label) for label in labels))

    called = [name for usual in LABEL_NAMES for name in names if word(name) == usual]
    likely = [name for name in called if word(name) != "y" or rank(name)]  # y may be a coordinate
    likely = likely or sorted(filter(rank, names[-1:] + names[:1]), key=rank, reverse=True)
    if not likely:
        raise FileError(block.path, f"has no clear label column. Choose one of {listed(names)} with --label.")
    block.note(f"took the labels from {quoted(likely[0])}. Choose another column with --label.")
    return likely[0]


def feature_columns(block: Block, label: str | None, options: Options) -> tuple[list[str], list[str]]:
    """Return the names of the features, and of those among them that are categories."""
    dropped = {find_column(block, name) for name in options.drop}
    categorical = {find_column(block, name) for name in options.categorical}
    features, text = [], []
    for name, column in zip(block.values.column_names, block.values.columns, strict=True):
        if name == label or name in dropped:
            continue
        numeric = name not in categorical and holds_numbers(column)
        if name not in categorical and (reason := _useless(column, numeric, block.named and name)):
            block.note(f"left out {quoted(name)}, which {reason}.")
            continue
        features.append(name)
        if not numeric:
            text.append(name)
            words = Counter(filter(None, to_words(column, block.decimal, options.match_case)))
            if len(words) < pc.count_distinct(column).as_py():
                block.note(f"in {quoted(name)}, values that differ only in case or spacing count as one.")
            if lone := [category for category, count in words.items() if count == 1]:
                block.note(f"{quoted(name)} has {listed(lone)} only once, each a category of its own.")
    if not features:
        raise FileError(block.path, "has no column that can serve as a feature.")
    return features, text


def _useless(column: Any, numeric: bool, name: str | bool) -> str | None:
    count = len(column) - column.null_count
    if not count:
        return "is empty"
    called_id = isinstance(name, str) and ID_NAME.fullmatch(name)
    if numeric and not called_id:
        return None
    distinct = pc.count_distinct(column).as_py()
    if distinct == count > 3 or (not numeric and distinct > min(max(20, count // 2), MAX_CATEGORIES)):
        return f"looks like an identifier or free text ({distinct:,} different values in {count:,} rows)"
    return None
