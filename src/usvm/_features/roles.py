"""Giving each column of a training table a role: from the flags, the file's metadata, or the column's values.

`_feature_roles` decides for both files and a caller's rows, and `_guess` holds the rules that depend on a
column's cells. A `Parser` keeps the result.
"""

import os
import re
from collections import Counter
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from usvm._features.leaks import (
    label_copies,
    note_leaks,
    refuse_telling_order,
    repeated_id,
    row_numbers,
    telling_columns,
)
from usvm._features.parser import Parser, in_python_terms
from usvm._features.units import units_of
from usvm._files.errors import FileError
from usvm._files.frames import (
    as_table,
    decimal_of,
    frame_table,
    holds_numbers_only,
    is_list_of_items,
    names_of,
)
from usvm._files.items import IMAGES
from usvm._files.labels import check_further_labels, one_hot_columns, set_one_hot_labels
from usvm._files.options import Options
from usvm._files.spelling import (
    LABEL_NAMES,
    NUMBER_LIKE,
    TEXT_NAME,
    WITH_UNIT,
    has_unlabelled_mark,
    spelling,
    word,
)
from usvm._files.table import LABELS, Role, Table
from usvm._runtime.errors import InputError, listed, quoted
from usvm._runtime.types import Array, RawRows, is_sparse

FEATURES = ("feature", "category", "text", "image")
ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|rownames|unnamed: 0|__index_\w+|column 1)|.*[a-z]I[dD]")
CASE_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|customer|user|(client|member|pt)(?=.))"
    r"[ _.-]?(id|no|nr|num|nbr|number|code|key|#)?\.?|mrn"
)
_JOINING_WORDS = frozenset({"the", "to", "for", "of", "on", "in", "is", "not", "my", "your", "and", "with"})
_DOUBLED_LETTERS = re.compile(r"(([a-z])\2+)+")  # as in genotypes and ratings, whose case has a meaning
MAX_CATEGORIES = 1000
_FEWEST_IN_LEVEL = 4  # rows per value, on average, for a column named like an id to be useful as a category
_FEW_LEVELS = 20
SAMPLE_ROWS = 5000  # the most distinct cells of a column that are checked for prose
_VERSION = r"^\d+(\.\d+)+\.\d\d?$|^\d+\.\d\d?(\.\d+)+$"  # such as 3.1.12: not thousands separators
TURN = "If each column is an example, add --examples-in columns."


class AssignedRoles(NamedTuple):
    """The roles of a training table's columns, and the parser that applies them."""

    roles: dict[int, Role]
    parser: Parser
    telling: dict[int, str]  # names of the features that almost give away the label, by parser position


def assign_roles(table: Table, options: Options) -> AssignedRoles:
    """Assign the roles for a training file. Each doubtful decision adds a note to the table."""
    table.find_label(options.label)
    if not table.names:
        if any([options.drop, options.categorical, options.groups, options.id, options.keep, options.text]):
            raise FileError(table.path, "is sparse, and flags that name columns apply to tables only.")
        if LABELS not in table.cells:
            raise FileError(table.path, "has no labels.")
        return AssignedRoles({}, Parser(0), {})
    _refuse_turned(table, options)
    roles = _stated_roles(table, options)
    roles |= _label_roles(table, roles, options)
    classes = _classes(table, roles, options)
    roles, units = _feature_roles(table, roles, options, classes)
    features = [j for j, role in roles.items() if role in FEATURES]
    parser = _parser(table, features, roles, units, options)
    _note_readings(table, parser, features, options)
    unkept = _unkept(table, roles, options)
    if LABELS not in table.cells:
        label = next(j for j, role in roles.items() if role == "label")
        guessed = (unkept.keys() & features) - set(map(table.find, options.categorical))
        check_further_labels(table, label, guessed, has_items=bool(parser.encoded))
    telling = telling_columns(table, unkept, units, classes)
    refuse_telling_order(table, telling, roles, units)
    note_leaks(table, unkept, telling)
    return AssignedRoles(roles, parser, {features.index(j): table.names[j] for j in telling})


def assign_roles_to_rows(
    X: RawRows,
    classes: Array | None,
    named: dict[str, Any],
    decimal: str | None,
    match_case: bool,
    date_format: str | None,
) -> AssignedRoles:
    """Assign the roles for a caller's training rows. `named` maps each flag, such as "drop", to columns."""
    rows = as_table(X, takes_items=True)
    if not rows.shape[0]:
        raise InputError("X needs at least one row.")
    if not rows.shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ','; got {decimal!r}.")
    names, width = names_of(rows), rows.shape[1]
    positions = {
        flag: _positions(flag, columns, list(getattr(rows, "columns", [])), width)
        for flag, columns in named.items()
    }
    if isinstance(rows, np.ndarray) and rows.dtype == object:
        rows = pd.DataFrame(rows).infer_objects()
    if names is None and holds_numbers_only(rows) and not any(positions.values()):
        return AssignedRoles({}, Parser(width, decimal=decimal), {})
    if is_sparse(rows):
        raise InputError("X is sparse, and the arguments that name columns apply to tables only.")
    table = frame_table(rows, decimal or decimal_of(rows))
    table.date_format = date_format
    for j, dtype in enumerate(getattr(rows, "dtypes", ())):
        if isinstance(dtype, pd.CategoricalDtype):
            table.declared[j] = "category"
            table.literal.add(j)
    flags: dict[str, Any] = {flag: [table.names[j] for j in own] for flag, own in positions.items()}
    options = Options(**flags, match_case=match_case)
    classes = np.full(len(table), -1) if classes is None else classes
    with in_python_terms(table):
        roles = _stated_roles(table, options)
        if (
            not roles
            and is_list_of_items(X)
            and not any(units_of(table, [0]))
            and not _holds_numbers(table, 0)
        ):
            roles = {0: "image" if _lists_images(table, 0) else "text"}
        roles, units = _feature_roles(table, roles, options, classes)
        parser = _parser(table, list(roles), roles, units, options)
        _check_merged_cases(table, parser, list(roles))
    telling = telling_columns(table, _unkept(table, roles, options), units, classes)
    refuse_telling_order(table, telling, roles, units)
    return AssignedRoles(roles, replace(parser, names=names), {j: table.names[j] for j in telling})


def _positions(flag: str, columns: Any, names: list[Any], width: int) -> list[int]:
    positions = []
    for column in [columns] if isinstance(columns, str) or not np.iterable(columns) else columns:
        if column in names:
            positions.append(names.index(column))
        elif isinstance(column, Integral) and -width <= int(column) < width:
            positions.append(int(column) % width)
        elif column is not None:
            known = f"the columns {listed(names)}" if names else f"unnamed columns, from 0 to {width - 1}"
            raise InputError(f"{flag} names {column!r}, but X has {known}.")
    return positions


def _stated_roles(table: Table, options: Options) -> dict[int, Role]:
    """Return the roles that the flags give, or else that the file declares."""
    kept = set(map(table.find, options.keep))
    overruled = ("category", "label") if options.label else ("category",)  # a category may still be an id
    roles = {j: role for j, role in table.declared.items() if role not in overruled and j not in kept}
    roles |= {j: "text" if _is_prose(table, j) else "id" for j, role in roles.items() if role == "string"}
    return roles | _given_roles(table, options)


def _label_roles(table: Table, stated: dict[int, Role], options: Options) -> dict[int, Role]:
    """Give the label role to one column or to one-hot columns, unless the format stores labels separately."""
    if LABELS in table.cells:
        return {}
    free = [j for j in range(len(table.names)) if j not in stated]
    unkept = set(free) - set(map(table.find, options.keep))
    labels = [j for j, role in stated.items() if role == "label"]
    if not labels:
        label = _likeliest_label(table, free, options)
        labels = [] if word(table.names[label]) in LABEL_NAMES else one_hot_columns(table, label)
        if labels and set(labels) <= unkept:
            set_one_hot_labels(table, labels)
            source = f"{listed(table.names[j] for j in labels)}, a column for each class"
        else:
            labels, source = [label], quoted(table.names[label])
        table.note(f"took the labels from {source}. Choose another column with --label.")
    return dict.fromkeys(labels, "label")


def _classes(table: Table, roles: dict[int, Role], options: Options) -> Array:
    """Return an integer code for each row's class, and −1 for a row that has no class."""
    column = LABELS if LABELS in table.cells else next(j for j, role in roles.items() if role == "label")
    codes, labels = pd.factorize(table.words(column, options.match_case, options.classes))
    wanted = {spelling(label, None, options.match_case) for label in options.classes} or set(labels)
    if not options.classes and has_unlabelled_mark(wanted, 1 if options.rejecting else 2):
        wanted.discard("-1")
    if options.universum_label is not None:
        wanted.discard(spelling(options.universum_label, None, options.match_case))
    return np.where(np.array([*(label in wanted for label in labels), False])[codes], codes, -1)


def _feature_roles(
    table: Table, settled: dict[int, Role], options: Options, classes: Array
) -> tuple[dict[int, Role], dict[int, str]]:
    """Add the roles of the remaining columns. Also return the units of those that hold dates or amounts."""
    free = [j for j in range(len(table.names)) if j not in settled]
    kept = set(map(table.find, options.keep))
    units, unclear = units_of(table, (j for j in free if j not in table.declared))
    roles: dict[int, Role] = {**settled, **dict.fromkeys(units, "feature")}
    guesses = _guess(table, [j for j in free if j not in units and j not in unclear], kept)
    has_items = {*roles.values(), *(role for role, _ in guesses.values())} & {"text", "image"}
    for j, error in unclear.items():
        if j in kept or not has_items:  # beside a text or an image, a date is seldom used
            raise error
        guesses[j] = "dropped", "has ambiguous dates. To use it, give --date-format."
    if not {*roles.values(), *(role for role, _ in guesses.values())} & set(FEATURES):
        guesses |= _last_resort(table, [j for j, (role, _) in guesses.items() if role == "id"])
    guessed: dict[int, Role] = {j: role for j, (role, _) in guesses.items()}
    guesses |= _leak_roles(table, roles | guessed, options, classes)
    for j, (role, reason) in guesses.items():
        roles[j] = role
        if reason:
            table.note(f"left out {quoted(table.names[j])}, which {reason}")
    return dict(sorted(roles.items())), units


def _leak_roles(
    table: Table, roles: dict[int, Role], options: Options, classes: Array
) -> dict[int, tuple[Role, str]]:
    """Return new roles for label copies, row numbers and repeated ids, unless no feature would remain."""
    if classes.max(initial=-1) < 0:
        return {}
    open_roles = _unkept(table, roles, options)
    features = [j for j, role in open_roles.items() if role in ("feature", "category", "text")]
    found: dict[int, tuple[Role, str]] = dict.fromkeys(
        label_copies(table, features, classes),
        ("dropped", "is a copy of the label. To use it, name it in --keep."),
    )
    numeric = [j for j, role in open_roles.items() if role == "feature"]
    found |= dict.fromkeys(
        row_numbers(table, numeric), ("id", "holds row numbers. To use it, name it in --keep.")
    )
    stated = {*map(table.find, options.categorical), *found}
    named = list(map(table.find, options.id))
    varied = [j for j, role in open_roles.items() if role == "id"]
    for j, role in open_roles.items():
        if not table.named or role not in ("id", "feature", "category") or j in stated:
            continue
        if word(table.names[j]) == "subject" and "text" in roles.values():
            is_numbered = all(re.search(r"\d|^$", cell) for cell in table.distinct(j)[0])
            (named if is_numbered else varied).append(j)  # or else it may be a message's title
        elif CASE_NAME.fullmatch(table.names[j]):
            named.append(j)
        elif ID_NAME.fullmatch(table.names[j]):
            is_no_category = role == "id" or _FEWEST_IN_LEVEL * len(table.distinct(j)[0]) > len(table)
            (named if is_no_category else varied).append(j)
    if (group := repeated_id(table, named, varied, classes)) is not None:
        # Any other repeated id, such as a visit id next to a patient id, is not a feature either.
        for j in {*named, *varied}:
            if roles[j] != "id" and repeated_id(table, {j} & {*named}, [j], classes) is not None:
                found[j] = "id", "looks like an identifier. To use it, name it in --keep."
        if options.groups is None:
            found[group] = (
                "group",
                "is an id that repeats, so rows with the same id are held out together. To use it as a "
                "feature, name it in --keep.",
            )
    return found if any(role in FEATURES and j not in found for j, role in roles.items()) else {}


def _unkept(table: Table, roles: dict[int, Role], options: Options) -> dict[int, Role]:
    kept = set(map(table.find, options.keep))
    return {j: role for j, role in roles.items() if j not in kept}


def _parser(
    table: Table, columns: list[int], roles: dict[int, Role], units: dict[int, str], options: Options
) -> Parser:
    """Build the parser for rows that consist of these columns of the table."""

    def having(*wanted: str) -> dict[int, int]:
        return {position: j for position, j in enumerate(columns) if roles[j] in wanted}

    return Parser(
        width=len(columns),
        names=[table.names[j] for j in columns],
        categories={
            position: _categories(table, j, options.match_case) for position, j in having("category").items()
        },
        encoded={position: roles[j] for position, j in having("text", "image").items()},
        units={position: units[j] for position, j in having("feature").items() if j in units},
        left_out=tuple(having("id", "group", "dropped")),
        decimal=options.decimal or table.decimal,
        match_case=options.match_case,
    )


def _categories(table: Table, column: int, match_case: bool) -> list[str]:
    return sorted(set(table.spell(table.distinct(column)[0], match_case, table.missing(column, ()))) - {""})


def _note_readings(table: Table, parser: Parser, features: list[int], options: Options) -> None:
    """Note which columns hold dates and amounts, and which categories may be mistyped."""
    for role, kind in (
        ("date", "dates, in seconds since 1970"),
        ("amount", "numbers, without their currency or percent signs"),
    ):
        if names := listed(parser.name(j) for j in parser.units if parser.role(j) == role):
            table.note(f"read {names} as {kind}. If a column holds category codes, name it in --categorical.")
    if not options.merge_case:
        _check_merged_cases(table, parser, features)
    for j in parser.categories:
        name, counts = quoted(parser.name(j)), Counter(table.words(features[j], parser.match_case))
        if lone := [category for category, count in counts.items() if category and count == 1]:
            table.note(f"{name} has {listed(lone)} only once. Each such value is a separate category.")


def _check_merged_cases(table: Table, parser: Parser, features: list[int]) -> None:
    for j, known in parser.categories.items():
        if len(known) == len(_categories(table, features[j], match_case=True)):
            continue
        name, counts = quoted(parser.name(j)), Counter(table.words(features[j], match_case=True))
        for category in filter(_DOUBLED_LETTERS.fullmatch, known):
            forms = sorted(
                form for form, count in counts.items() if count > 2 and word(form or "") == category
            )
            if len(forms) > 1 and not all(form.isupper() or form.islower() for form in forms):
                advice = "Say whether case matters: --match-case or --no-match-case."
                if table.is_callers:
                    advice = (
                        "Keep them apart with TablePreprocessor(match_case=True), or spell them the same way."
                    )
                raise FileError(
                    table.path, f"has {listed(forms)} in {name}, which differ only in case. {advice}"
                )
        table.note(f"in {name}, values that differ only in case are treated as the same category.")


def _refuse_turned(table: Table, options: Options) -> None:
    wanted = {word(options.label)} if options.label else set(LABEL_NAMES) - {"y"}
    if wanted & set(table.positions) or _holds_numbers(table, 0):
        return
    first = set(map(word, table.distinct(0)[0]))
    if wanted & first and len(first) > max(3, 0.9 * len(table)) and len(table.names) > 3:
        raise FileError(table.path, f"has a row called {listed(wanted & first)}, but no such column. {TURN}")


def _given_roles(table: Table, options: Options) -> dict[int, Role]:
    flags: dict[Role, list[str | None]] = {
        "category": [*options.categorical],
        "text": [*options.text],
        "dropped": [*options.drop],
        "id": [*options.id],
        "group": [options.groups],
        "label": [options.label],
    }
    roles = {table.find(name): role for role, names in flags.items() for name in names if name is not None}
    if clash := [name for name in options.keep if roles.get(table.find(name), "feature") not in FEATURES]:
        raise InputError(
            f"--keep makes {listed(clash)} a feature, but another flag gives it a different role."
        )
    return roles


def _likeliest_label(table: Table, columns: list[int], options: Options) -> int:
    def rank(j: int) -> int:
        """Give 2 to text or two values, 1 to a few whole numbers, and 0 to what cannot be classes."""
        if not 2 <= len(table.distinct(j)[0]) <= 10 * MAX_CATEGORIES:
            return 0
        labels = set(table.words(j, options.match_case)) - {None}
        if not 2 <= len(labels) <= max(3, min(len(table) // 2, MAX_CATEGORIES)):
            return 0
        if len(labels) == 2 or table.declared.get(j) == "category" or not _holds_numbers(table, j):
            return 2
        return int(all(re.fullmatch(r"-?\d+", label) for label in labels))

    called = [j for j in map(table.positions.get, LABEL_NAMES) if j is not None and j in columns]
    likely = [j for j in called if word(table.names[j]) != "y" or rank(j)]  # y may be a coordinate
    likely = likely or sorted(filter(rank, columns[-1:] + columns[:1]), key=rank, reverse=True)
    # In a transposed table whose first row holds the labels, "label" heads the column of feature names.
    heads_names = likely[:1] == [0] and min(len(table), len(columns)) > 3 and _is_varied(table, 0, False)
    if not likely or heads_names:
        problem = f"has no clear label column. Choose one of {listed(table.names)} with --label. {TURN}"
        raise FileError(table.path, problem)
    return likely[0]


def _guess(table: Table, columns: list[int], kept: set[int]) -> dict[int, tuple[Role, str]]:
    """Infer each column's role. Return it with the reason for leaving the column out, or "" if it is used."""
    X = table.matrix
    worded = np.asarray(np.isinf(X).any(axis=0))
    starts_counting = np.asarray((X[1:5] == X[:-1][:4] + 1).all(axis=0)) & (len(table) >= 5) & ~worded

    def guess(j: int) -> tuple[Role, str]:
        if np.isnan(X[0, j]) and np.isnan(X[:, j]).all():
            return "dropped", "is empty."
        if starts_counting[j] and j not in kept and (np.diff(X[:, j]) == 1).all():
            return "id", "rises by 1 on every row, like a row number. To use it, name it in --keep."
        is_words = table.declared.get(j) == "category" or (worded[j] and not _holds_numbers(table, j))
        if is_words and _lists_images(table, j):
            return "image", ""
        if is_words and _is_prose(table, j):
            return "text", ""
        is_suspect = is_words or (table.named and ID_NAME.fullmatch(table.names[j]))
        if is_suspect and j not in kept and _is_varied(table, j, is_words):
            return "id", (
                "looks like an identifier. To use it, name it in --keep, or in --text if it is free text."
            )
        return "category" if is_words else "feature", ""

    return {j: guess(j) for j in columns}


def _holds_numbers(table: Table, column: int) -> bool:
    """Whether most cells are meant as numbers. The other cells are then mistakes, unless many are codes."""
    numbers = table.matrix[:, column]
    if column not in table.cells or not np.isinf(numbers).any():
        return True
    cells, counts = (
        pc.utf8_trim_whitespace(table.cells[column]).filter(~np.isnan(numbers)).value_counts().flatten()
    )

    def matching(pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(cells, pattern))

    counts, is_word = np.asarray(counts), ~matching(NUMBER_LIKE)
    if len(counts) <= _FEW_LEVELS and is_word.any() and counts[is_word].min() > 1:
        return False  # a word that recurs among a few values, as in 2, 4, "more", is a category, not a typo
    is_other = (is_word & ~matching(WITH_UNIT)) | matching(_VERSION)
    n_cells, n_others = counts.sum(), counts[is_other].sum()
    n_codes = np.sum(is_other & matching(r"\pL"))
    return bool(2 * n_others < n_cells and (n_codes <= 3 or n_others <= max(10, n_cells / 10)))


def _is_varied(table: Table, column: int, is_words: bool) -> bool:
    """Whether all values are distinct, or there are too many distinct words for them to be categories."""
    count = int((~np.isnan(table.matrix[:, column])).sum())
    distinct = len(table.distinct(column)[0]) - (count < len(table))
    return distinct == count > 3 or (is_words and distinct > min(max(20, count // 2), MAX_CATEGORIES))


def _lists_images(table: Table, column: int) -> bool:
    """Whether a column holds paths of images that exist, relative to the table's folder."""
    cells = list(filter(None, table.distinct(column)[0]))
    is_named = bool(cells) and all(cell.lower().endswith(IMAGES) for cell in cells)
    is_found = is_named and any(os.path.isfile(table.path.parent / cell) for cell in cells[:20])
    if is_named and not is_found:
        name = quoted(table.names[column])
        table.note(f"did not find the images in {name}. Their paths must be relative to this file's folder.")
    return is_found


def _is_prose(table: Table, column: int) -> bool:
    """Whether a column holds free text: several words per cell, or a long run in a script without spaces.

    Unlike a column of names, it also has many uncapitalised words, or joining words such as "the", or a
    header such as "subject".
    """
    cells = table.distinct(column)[0][:SAMPLE_ROWS]
    words = [token for cell in cells for token in cell.split()]
    plain = sum(token[0].isalpha() and not token[0].isupper() for token in words)
    unspaced = len(re.findall("[\u0e00-\u0eff\u3040-\u9fff]", "".join(cells))) / 2
    is_long, is_many = max(len(words), unspaced) >= 2.5 * len(cells), len(cells) > min(20, len(table) // 2)
    if TEXT_NAME.fullmatch(table.names[column]):
        return is_long or _is_varied(table, column, True)
    has_joining_words = sum(token.lower() in _JOINING_WORDS for token in words) > 0.1 * len(words)
    is_subject = word(table.names[column]).endswith(("subject", "subject line", "summary"))
    return (
        is_long and is_many and (max(plain, unspaced) > 0.4 * len(words) or has_joining_words or is_subject)
    )


def _last_resort(table: Table, ids: list[int]) -> dict[int, tuple[Role, str]]:
    """Find a feature in a table whose columns all look like ids: a column of image paths, or of headlines."""
    for j in reversed(ids):
        cells = table.distinct(j)[0]
        if all(cell.lower().endswith(IMAGES) for cell in cells):
            return {j: ("image", "")}
        if 2 * sum(" " in cell for cell in cells) > len(cells):
            return {j: ("text", "")}
    advice = (
        f" To use {listed(table.names[j] for j in ids)}, name it in --keep, or in --text if it is free text."
    )
    raise FileError(table.path, f"has no column that can serve as a feature.{advice if ids else ''}")
