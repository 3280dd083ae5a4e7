"""The role of each column of a training table: as the user says, the file declares, or it looks."""

import re
from collections import Counter

import numpy as np
import pyarrow.compute as pc

from usvm._errors import InputError
from usvm._files.errors import FileError, listed, quoted
from usvm._files.items import IMAGES
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, NUMBER_LIKE, WITH_UNIT, word
from usvm._files.table import LABELS, Role, Table, strings

FEATURES = ("feature", "category", "text", "image")
ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|index|rownames|unnamed: 0|__index_level_\d+__|column 1)|.*[a-z]I[dD]"
)
TEXT_NAME = re.compile(r"(?i)(.*[ _.-])?(text|message|sentence|review|comment|title|headline|description)s?")
MAX_CATEGORIES = 1000
SAMPLE_ROWS = 5000  # of a column that is searched for prose or leaks
TURN = "If each column is an example, add --examples-in columns."


def assign_roles(table: Table, options: Options) -> dict[int, Role]:
    """Return the role of every column, by position, with a note on each doubt."""
    table.find_label(options.label)
    if not table.names:
        if any([options.drop, options.categorical, options.groups, options.id, options.keep, options.text]):
            raise FileError(table.path, "is sparse, and flags that name columns apply to tables only.")
        if LABELS not in table.cells:
            raise FileError(table.path, "has no labels.")
        return {}
    _refuse_turned(table, options)
    given = _given_roles(table, options)
    kept = set(map(table.find, options.keep))
    declared = {j: role for j, role in table.declared.items() if j not in kept}
    roles = {j: role for j, role in declared.items() if role not in ("feature", "category")} | given
    if options.label is not None:
        roles = {j: role for j, role in roles.items() if role != "label" or j in given}
    if LABELS not in table.cells and "label" not in roles.values():
        roles[_likeliest_label(table, [j for j in range(len(table.names)) if j not in roles], options)] = (
            "label"
        )

    X = table.floats(range(len(table.names)))
    empty, worded = np.isnan(X[0]), np.isinf(X).any(axis=0)
    empty[empty] = np.isnan(X[:, empty]).all(axis=0)
    with np.errstate(invalid="ignore"):
        counting = (np.diff(X[:5], axis=0) == 1).all(axis=0) & (len(table) >= 5)
    left_out = {}
    for j, name in enumerate(table.names):
        if j in roles:
            continue
        is_words = declared.get(j) == "category" or (worded[j] and not _holds_numbers(table, j))
        if empty[j]:
            roles[j], left_out[j] = "dropped", "is empty."
        elif counting[j] and j not in kept and (np.diff(X[:, j]) == 1).all():
            roles[j], left_out[j] = "id", "rises by 1 on every row, as a row number does. Use it with --keep."
        elif is_words or (table.named and ID_NAME.fullmatch(name)):
            roles[j] = _role_of_cells(table, j, is_words, j in kept)
            if roles[j] == "id":
                left_out[j] = "looks like an identifier. Use it with --keep, or as free text with --text."
        else:
            roles[j] = "feature"
    if not set(roles.values()) & set(FEATURES):
        j, roles[j] = _last_resort(table, [j for j in left_out if roles[j] == "id"])
        del left_out[j]
    for j, reason in left_out.items():
        table.note(f"left out {quoted(table.names[j])}, which {reason}")
    return dict(sorted(roles.items()))


def known_categories(table: Table, column: int, match_case: bool) -> list[str]:
    """Return a column's categories, with a note on those that may be mistyped."""
    counts, name = Counter(filter(None, table.words(column, match_case))), quoted(table.names[column])
    if len(counts) < len(set(table.words(column, match_case=True)) - {None}):
        table.note(f"in {name}, values that differ only in case count as one.")
    if lone := [category for category, count in counts.items() if count == 1]:
        table.note(f"{name} has {listed(lone)} only once, each a category of its own.")
    return sorted(counts)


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
        raise InputError(f"--keep makes {listed(clash)} a feature, but another flag does not.")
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
    if not likely or (likely[0] == 0 and len(table.distinct(0)[0]) == len(table) > 3 < len(columns)):
        problem = f"has no clear label column. Choose one of {listed(table.names)} with --label. {TURN}"
        raise FileError(table.path, problem)
    table.note(f"took the labels from {quoted(table.names[likely[0]])}. Choose another column with --label.")
    return likely[0]


def _holds_numbers(table: Table, column: int) -> bool:
    """Tell whether most cells are meant as numbers. The others are then mistakes, unless many are codes."""
    numbers = table.floats([column])
    if column not in table.cells or not np.isinf(numbers).any():
        return True
    cells = pc.utf8_trim_whitespace(strings(table.cells[column])).filter(~np.isnan(numbers[:, 0]))
    others = cells.filter(pc.invert(pc.match_substring_regex(cells, f"{NUMBER_LIKE}|{WITH_UNIT}")))
    codes = pc.count_distinct(others.filter(pc.match_substring_regex(others, r"\pL"))).as_py()
    return 2 * len(others) < len(cells) and (codes <= 3 or len(others) <= max(10, len(cells) / 10))


def _role_of_cells(table: Table, column: int, is_words: bool, kept: bool) -> Role:
    """Tell ids from features, and among words, categories from names and prose."""
    count = int((~np.isnan(table.floats([column]))).sum())
    cells = table.distinct(column)[0]
    distinct, name = len(cells) - (count < len(table)), table.names[column]
    varied = distinct == count > 3 or (is_words and distinct > min(max(20, count // 2), MAX_CATEGORIES))
    # Prose has several words in lower case, or a long run in a script that has no case. Names have capitals.
    sample = cells[:SAMPLE_ROWS]
    words = [one for cell in sample for one in cell.split()]
    plain = sum(one[0].isalpha() and not one[0].isupper() for one in words)
    unspaced = sum(map(len, re.findall("[\u0e00-\u0eff\u3040-\u9fff]", "".join(sample)))) / 2
    called_text = TEXT_NAME.fullmatch(name) is not None
    is_long = is_words and max(len(words), unspaced) >= 2.5 * len(sample)
    if is_long and (called_text or (varied and max(plain, unspaced) > 0.4 * len(words))):
        return "text"
    if varied and not kept:
        return "id"
    return "category" if is_words else "feature"


def _last_resort(table: Table, ids: list[int]) -> tuple[int, Role]:
    """Find the feature of a table that has only what looks like ids: images, short texts or a number."""
    for j in reversed(ids):
        cells = table.distinct(j)[0]
        if all(cell.lower().endswith(IMAGES) for cell in cells):
            return j, "image"
        if TEXT_NAME.fullmatch(table.names[j]) or 2 * sum(" " in cell for cell in cells) > len(cells):
            return j, "text"
    advice = f" Use {listed(table.names[j] for j in ids)} with --keep, or as free text with --text." * bool(
        ids
    )
    raise FileError(table.path, f"has no column that can serve as a feature.{advice}")
