"""The labels of the training files: which are classes, and which mark the Universum."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._files.spelling import (
    LABEL_NAMES,
    MISSING,
    TRUTH,
    has_unlabelled_mark,
    is_number,
    meant,
    respellings,
    spelling,
    word,
)
from usvm._files.table import LABELS, Table, strings
from usvm._runtime.errors import counted, listed, quoted
from usvm._runtime.types import Array

NO_CLASS = "none"  # the label of a stranger in a sheet
_SLIPS = 0.02  # the share of rows with several 1s that may be mistakes among one-hot labels
# Two or more labels as JSON, Python or Label Studio's CSV writes them.
_is_list = re.compile(r"""(\{"choices": ?)?\[(["']).*\2, ?["'].*\]\}?""").fullmatch


def divide_labels(columns: list[tuple[Table, int]], options: Options) -> tuple[list[Any], list[str]]:
    """Return the classes in their most frequent spelling, and the labels that mark the Universum."""
    table = columns[0][0]
    is_marker_given = options.universum_label is not None
    if not is_marker_given and _sheets_mark_strangers(columns, options):
        options = replace(options, universum_label=NO_CLASS)
    _blank_minus_ones(columns, options)
    written: dict[str, Counter[str]] = {}
    found_in: dict[str, Table] = {}
    for source, column in columns:
        own = _written(source, column, options, written)
        _refuse_doubtful_labels(source, column, own, options)
        respelt = {new for new, old in respellings(own, written).items() if old not in own}
        for label in (label for label in own if label not in respelt):
            written[label] = written.get(label, Counter()) + own[label]
            found_in.setdefault(label, source)
    if not written:
        advice = " Give each class a subfolder." if table.path.is_dir() else ""
        raise FileError(table.path, f"has no labels.{advice}")

    def find(label: str) -> str:
        found = meant(label, written, options.match_case)
        if found is None:
            problem = f"has no row labelled {quoted(label)}. Its labels are {listed(sorted(written))}."
            raise FileError(table.path, problem)
        return found

    marker = options.universum_label
    outside: set[str] = set()
    # A labelling sheet may contain no stranger, so with a sheet the marker need not occur.
    if marker is not None and (
        meant(marker, written, options.match_case) or all(source.picked is None for source, _ in columns)
    ):
        outside = {find(marker)}
    if options.classes:
        outside |= set(written) - set(map(find, options.classes))
    elif (
        not (is_marker_given and outside)
        and "-2" in written
        and (table.indexed or table.path.suffix.lower() == ".mat")
    ):
        if len(written) - len(outside) == 2 and not options.rejecting:
            table.note("treated -2 as a class, not as the Universum, because there is only one other label.")
        else:
            outside.add("-2")
    counts = [counter for label, counter in written.items() if label not in outside]
    classes = sorted(counter.most_common(1)[0][0] for counter in counts)
    if len(classes) < (1 if options.rejecting else 2):
        raise FileError(table.path, f"needs at least two classes, but has {listed(classes) or 'none'}.")
    for source, _ in columns:
        firsts = [written[label] for label in written if label not in outside and found_in[label] is source]
        if firsts and source is not table:
            added = listed(next(iter(counter)) for counter in firsts)
            advice = (
                ""
                if source.picked is not None
                else " If a label marks strangers, name it in --universum-label."
            )
            source.note(f"adds to the classes: {added}.{advice}")
        if source.picked is None and (
            lone := [label for counter in firsts for label in counter if counter.total() == 1]
        ):
            doubt = "Is it a measurement, not a class?" if len(lone) > 10 else "Is it mistyped?"
            source.note(f"only one row each has the label {listed(lone)}. {doubt}")
    for counter in counts:
        if len(counter) > 1 and not options.merge_case:
            table.note(f"treated {listed(counter)} as one label. Keep them apart with --match-case.")
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in classes)
    return sorted(map(int, classes)) if whole else classes, sorted(outside)


def _sheets_mark_strangers(columns: list[tuple[Table, int]], options: Options) -> bool:
    """Whether a sheet has the label `none`, and neither --classes nor another file makes it a class."""
    having = [table for table, column in columns if NO_CLASS in map(word, table.distinct(column)[0])]
    is_class = NO_CLASS in map(word, options.classes) or not all(table.marks_strangers for table in having)
    return bool(having) and not is_class


def _blank_minus_ones(columns: list[tuple[Table, int]], options: Options) -> None:
    labels = {label for table, column in columns for label in _written(table, column, options, ())}
    is_named = "-1" in map(spelling, [*options.classes, options.universum_label])
    if is_named or not has_unlabelled_mark(labels, 1 if options.rejecting else 2):
        return
    for table, column in columns:
        cells, codes = table.distinct(column)
        kept = ["" if spelling(cell, table.decimal) == "-1" else cell for cell in cells]
        if kept != cells:
            table.cells[column] = strings(kept).take(codes)
            table.note("treated -1 as no label. To keep it as a class, list all the classes in --classes.")


def _refuse_doubtful_labels(
    table: Table, column: int, written: dict[str, Counter[str]], options: Options
) -> None:
    """Raise an error where guessing could merge classes, lose a class or invent one."""
    for label, counter in written.items():
        frequent = [typed for typed, count in counter.items() if count >= max(3, counter.total() / 10)]
        is_code = len(label) <= 2 or any(
            typed[1:] not in (label[1:], label[1:].upper()) for typed in frequent
        )
        if (
            len(frequent) > 1
            and is_code
            and label not in {*TRUTH, "y", "n"}
            and label.isalpha()
            and not options.merge_case
        ):
            problem = f"has the labels {listed(sorted(frequent))}, which differ only in case."
            raise FileError(
                table.path, f"{problem} Say whether case matters: --match-case or --no-match-case."
            )
    if options.classes:
        return
    cells, codes = table.distinct(column)
    lists = _lists_of_labels(cells, table.decimal)
    has_codes = any(
        re.fullmatch("[A-Z]{2,5}", cell) and cell.lower() not in {*MISSING, *TRUTH} for cell in cells
    )
    for code, cell in enumerate(cells):
        if cell in lists:
            problem = f"has several labels, {quoted(cell)}, and a row can have only one class."
            advice = "Keep one, or list the classes in --classes."
        elif "na" not in map(word, written) and (cell == "Na" or (cell == "NA" and has_codes)):
            problem = f"the label {quoted(cell)} may be a class or a missing value."
            advice = f"List the classes in --classes, and include {cell} only if it is a class."
        else:
            continue
        raise table.error(int(np.argmax(codes == code)), f"{problem} {advice}")


def _written(table: Table, column: int, options: Options, known: Iterable[str]) -> dict[str, Counter[str]]:
    """For each label in a file, keyed by its canonical spelling, count the ways in which it is written."""
    cells, codes = table.distinct(column)
    asked = [*options.classes, *filter(None, [options.universum_label]), *known]
    missing = {""} if table.path.is_dir() else table.missing(column, asked)
    written: dict[str, Counter[str]] = {}
    for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
        if cell.lower() not in missing:
            label = spelling(cell, table.decimal, options.match_case)
            written.setdefault(label, Counter())[spelling(cell, table.decimal, True)] += count
    return written


def one_hot_columns(table: Table, label: int) -> list[int]:
    """Return the run of 0/1 columns that starts or ends at `label`, if it is nearly one-hot, or else []."""

    def are_apart(ones: Array, others: Array) -> bool:
        return bool((ones & others).sum() <= min(_SLIPS * len(table), ones.sum() / 4, others.sum() / 4))

    for step in (-1, 1) if _is_flag(table, label) else ():
        run, ones = [label], _flags(table, label) == 1
        while _is_flag(table, j := run[-1] + step) and are_apart(ones, _flags(table, j) == 1):
            run, ones = [*run, j], ones | (_flags(table, j) == 1)
        if len(run) > 1 and ones[~np.isnan(_flags(table, label))].mean() > 0.9:
            return sorted(run)
    return []


def check_further_labels(table: Table, label: int, features: set[int], has_items: bool) -> None:
    """Report 0/1 columns next to a 0/1 label column, since multi-label data is stored that way.

    In a table with a text or an image they are usually further labels, so this raises an error. In other
    tables they are most often yes/no answers or a category's dummy variables, so it only adds a note.
    """
    if word(table.names[label]) in LABEL_NAMES or not _is_flag(table, label):
        return
    sides = range(label - 1, -1, -1), range(label + 1, len(table.names))
    run = [j for side in sides for j in takewhile(lambda j: j in features and _is_flag(table, j), side)]
    if len(run) < 2:
        return
    doubt = (
        f"{listed(table.names[j] for j in sorted(run))}, which hold only 0 and 1, like the label column "
        "next to them"
    )
    advice = "If they are further labels, name them in --drop"
    if has_items:
        raise FileError(table.path, f"has {doubt}. {advice}. If they are features, name them in --keep.")
    table.note(f"kept {doubt}. {advice}.")


def _is_flag(table: Table, column: int) -> bool:
    values = _flags(table, column) if table.named and 0 <= column < len(table.names) else np.empty(0)
    return set(np.unique(values[~np.isnan(values)])) in ({0}, {1}, {0, 1})


def _flags(table: Table, column: int) -> Array:
    """Return a column's numbers, with 1 for true and 0 for false."""
    values: Array = table.matrix[:, column]
    if np.isfinite(values).any():
        return values
    cells, codes = table.distinct(column)
    truths = np.array([{"true": 1, "false": 0}.get(cell.lower(), np.inf) for cell in cells])
    return np.where(np.isnan(values), np.nan, truths[codes])


def set_one_hot_labels(table: Table, columns: list[int]) -> None:
    """Label each row with the name of the column that has its only 1. Any other row gets no label."""
    ones = np.column_stack([_flags(table, j) for j in columns]) == 1
    if (several := np.flatnonzero(ones.sum(axis=1) > 1)).size:
        first = f"{table.unit} {table.lines[several[0]]}"
        table.note(f"rows with a 1 for several classes, as on {first}, are treated as unlabelled.")
    names = np.array([table.names[j] for j in columns], dtype=object)
    table.cells[LABELS] = strings(np.where(ones.sum(axis=1) == 1, names[ones.argmax(axis=1)], "").tolist())
    table.literal.add(LABELS)


def _lists_of_labels(cells: list[str], decimal: str | None) -> set[str]:
    """Return the cells that name several labels. ``a;b`` does if both are labels, or if ``b;a`` occurs."""
    known = set(cells)
    parts = {
        cell: tuple(re.split(r"\s*[|;,]\s*", spelling(cell, decimal, True).strip("[]"))) for cell in cells
    }
    orders = Counter(map(frozenset, set(parts.values())))

    def is_joined(own: tuple[str, ...]) -> bool:
        return len(set(own)) > 1 and all(own) and (known.issuperset(own) or orders[frozenset(own)] > 1)

    def is_doccanos(own: list[str]) -> bool:
        return len(own) > 1 and all(own) and not known.isdisjoint(own) and not any(map(is_number, own))

    return {
        cell for cell in cells if _is_list(cell) or is_joined(parts[cell]) or is_doccanos(cell.split("#"))
    }


def note_unlabelled(table: Table, column: int, rows: Array, piling: bool) -> None:
    """Note what happens to these unlabelled rows, and how to keep a label that only looks missing."""
    cells, codes = table.distinct(column)
    spelt = sorted({cells[code] for code in codes[rows]} - {""})
    advice = f" To keep {listed(spelt)} as a class, list all the classes in --classes." if spelt else ""
    which = f"{counted(len(rows), 'row')} with no label, the first on {table.unit} {table.lines[rows[0]]}"
    fate = (
        f"added to the pile {which}. To leave such rows out, add --unlabelled none"
        if piling
        else f"left out {which}"
    )
    table.note(f"{fate}.{advice}")
