"""Records in JSON or JSON Lines, and fastText's labelled lines."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from usvm._files import limits
from usvm._files.annotations import settle_labels
from usvm._files.errors import FileError, reading
from usvm._files.items import items_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, encodable, word
from usvm._files.table import LABELS, Table, strings
from usvm._files.text import extension
from usvm._runtime.errors import quoted

_FASTTEXT = re.compile(r"(?<!\S)__label__(\S*)")
_SPACE = re.compile(r"[\s\x1e]*")


def is_json(lines: list[str]) -> bool:
    """Whether the lines start with a JSON record, with no words or cells after it on the same line."""
    start = "\n".join(lines[:5]).strip()
    return (
        bool(re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', start))
        and start.partition("\n")[0].rstrip()[-1] in "{}[],"
    )


def is_fasttext(lines: list[str], may_be_table: bool) -> bool:
    """Whether most lines start with ``__label__``. In a table, a delimiter would follow the label."""
    start = r"\s*__label__[^\s,;|]* " if may_be_table else r"\s*__label__"
    return 2 * sum(bool(re.match(start, line)) for line in lines) > sum(map(bool, lines))


def read_json(path: Path, text: str, options: Options) -> Table:
    """Read each key as a column, such as ``user.age`` if nested. A list of numbers gives several columns."""
    with reading(path, "JSON"):
        lines, records, unit = _records(path, text, options)
        if records and all(isinstance(record, str) for record in records):
            return items_table(path, list(map(_text, records)), "text")
        for line, record in zip(lines, records, strict=True):
            if not isinstance(record, dict):
                problem = 'is not a record, such as {"text": "hello", "label": "greeting"}.'
                raise FileError(path, problem, f"{unit} {line}")
        roles = settle_labels(records, options.label)
        labels = [options.label] if options.label else [*LABEL_NAMES]
        labels += [pattern for pattern, role in roles.items() if role == "label"]
        whole = set(map(word, [*options.drop, *options.id, *options.categorical, *labels]))
        rows = [dict(_unnested(record, "", whole)) for record in records]
        ragged = [name for name in _ragged(rows) if word(f"{name} 1") not in options.known]
        unspread = whole | set(map(word, ragged))
        rows = [dict(_spread(row, unspread)) for row in rows]
    names = list(dict.fromkeys(name for row in rows for name in row))
    filled = {name for row in rows for name, value in row.items() if value is not None}
    names = [name for name in names if name in filled or not _parts_of(name, names)]
    limits.check_size(path, 8 * len(names) * len(rows))
    table = Table(path, lines if names else [], list(map(_text, names)), unit=unit, decimal=".")
    table.literal = set(range(len(names)))
    for pattern, role in roles.items():
        table.declared |= {j: role for j, name in enumerate(names) if re.fullmatch(pattern, name)}
    for name in ragged:
        if word(name) not in whole and names.index(name) not in table.declared:
            table.declared[names.index(name)] = "id"
            table.note(f"left out {quoted(name)}, which holds lists of different lengths.")
    with reading(path, "JSON"):
        return table.fill((j, [_text(row.get(name)) for row in rows]) for j, name in enumerate(names))


def flattened(frame: pd.DataFrame, known: Collection[str], layout: list[str]) -> pd.DataFrame:
    """Expand a caller's columns of records or lists, where the training table has the expanded columns."""
    others = set(frame.columns.tolist()).difference(layout)
    nested = [
        name
        for name, dtype in (frame.dtypes.items() if others else ())
        if dtype == np.object_
        and isinstance(name, str)
        and word(name) not in known
        and _parts_of(name, layout)
        and all(isinstance(cell, dict) or _is_vector(cell) for cell in frame[name].dropna())
    ]
    if not nested:
        return frame
    rows = [
        dict(_spread(dict(_unnested(record, "", known)), known))
        for record in frame[nested].to_dict("records")
    ]
    wanted = [part for name in nested for part in _parts_of(name, layout) if part not in frame]
    return pd.concat([frame.drop(columns=nested), pd.DataFrame(rows, frame.index, wanted)], axis=1)


def _parts_of(name: str, names: list[str]) -> list[str]:
    return list(filter(re.compile(rf"{re.escape(name)}(\..+| \d+)").fullmatch, names))


def _records(path: Path, text: str, options: Options) -> tuple[list[int], list[Any], str]:
    """Return each record's number, the records, and what the numbers count: "line" or "record"."""
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_constant)
    values, lines = [], []
    line, start, end = 1, 0, 0
    while (end := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, end), end
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise FileError(path, f"is not valid JSON ({error.msg}).", f"line {error.lineno}") from error
        values.append(value)
        lines.append(line)
    only = values[0] if len(values) == 1 and extension(path) not in (".jsonl", ".ndjson") else None
    cells = (
        dict(_spread(dict(_unnested(only, "", ())), ())) if isinstance(only, dict) and options.known else {}
    )
    if isinstance(only, dict) and not any(
        word(key) in options.known and not isinstance(cells[key], list) for key in cells
    ):
        lists = [
            member
            for member in only.values()
            if isinstance(member, list) and member and isinstance(member[0], dict)
        ]
        if len(lists) == 1:  # such as {"data": [...]}
            values = lists
        elif only and all(isinstance(member, dict | list) for member in only.values()) and len(only) > 1:
            raise FileError(path, "is not a list of records. In pandas, write it with orient='records'.")
    if len(values) == 1 and isinstance(values[0], list):
        return list(range(1, len(values[0]) + 1)), values[0], "record"
    return lines, values, "line"


class _Number(str):
    """A JSON number, kept as it is written, so that a long id keeps its digits."""


def _constant(name: str) -> _Number | None:
    return None if name == "NaN" else _Number(name)


def _unnested(record: dict[str, Any], prefix: str, whole: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Yield nested values under dotted keys. Keys in `whole` are not expanded, here or in `_spread`."""
    for key, value in record.items():
        if isinstance(value, dict) and word(f"{prefix}{key}") not in whole:
            yield from _unnested(value, f"{prefix}{key}.", whole)
        else:
            yield f"{prefix}{key}", value


def _spread(row: dict[str, Any], whole: Collection[str]) -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if _is_vector(value) and len(value) and word(name) not in whole:
            yield from ((f"{name} {place}", number) for place, number in enumerate(value, 1))
        else:
            yield name, value


def _ragged(rows: list[dict[str, Any]]) -> list[str]:
    """The keys whose lists of numbers differ in length."""
    lengths = {(name, len(value)) for row in rows for name, value in row.items() if _is_vector(value)}
    return sorted(name for name, count in Counter(name for name, _ in lengths).items() if count > 1)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list | np.ndarray) and all(
        isinstance(member, _Number | Real | None) and not isinstance(member, bool) for member in value
    )


def _text(value: Any) -> str:
    if isinstance(value, list) and len(value) < 2:
        value = next(iter(value), None)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return encodable(text)


def fasttext_tables(path: Path, pieces: Iterator[str]) -> Iterator[Table]:
    """Yield a table for each piece. A line without ``__label__`` is an unlabelled row."""
    start = 1
    for piece in pieces:
        lines = {number: line for number, line in enumerate(piece.split("\n"), start) if line.strip()}
        labels = {number: set(_FASTTEXT.findall(line)) for number, line in lines.items()}
        if several := [number for number, own in labels.items() if len(own) > 1]:
            raise FileError(
                path, "has several labels, and a row can have only one class.", f"line {several[0]}"
            )
        table = items_table(path, [_FASTTEXT.sub("", line) for line in lines.values()], "text", list(lines))
        table.cells[LABELS] = strings([next(iter(own), "") for own in labels.values()])
        yield table
        start += piece.count("\n")
