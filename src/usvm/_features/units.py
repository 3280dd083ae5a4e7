"""Columns whose numbers are written as dates, percentages or amounts of money.

A column's *unit* is its symbol, such as "%" or "$". For dates it is `ISO`, or else a `strptime` format. A
format with a two-digit year may end in the earliest year that it can mean, as in "%d/%m/%y from 1930".
"""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from usvm._files.errors import FileError
from usvm._files.spelling import UNIT_MARKS
from usvm._files.table import Table, floats_of, strings
from usvm._runtime.errors import InputError, listed, quoted
from usvm._runtime.types import Array

ISO = "ISO8601"
_IS_ISO = r"^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?$"
_MAY_BE_DATE = re.compile(r"\d{1,4}([-/.]) ?\w{1,9}\1 ?\d{1,4}\b.*|.*\b[A-Za-z]{3,9}\.? (\d\d?,? )?\d{4}\b.*")
_IS_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])")
_IS_AMOUNT = re.compile(r"[-+−]?[\d.,']*\d")
_OF_TWEETS = "%a %b %d %H:%M:%S %z %Y"  # which pandas does not guess
_FIRST_YEAR = 1969  # the earliest year that `strptime` gives for two digits
_SAMPLE = 2000  # cells of a column that decide its unit
_DATED = 0.9  # the share of those cells that must fit a date format; the others are then mistakes


def is_date(unit: str) -> bool:
    return unit not in UNIT_MARKS


def units_of(table: Table, columns: Iterable[int]) -> tuple[dict[int, str], dict[int, FileError]]:
    """Return the unit of each column that has one, and an error for each column whose dates are ambiguous."""
    X = table.matrix
    worded = [
        j for j in columns if j in table.cells and 2 * np.isinf(X[:, j]).sum() > (abs(X[:, j]) > 0).sum()
    ]
    units, unclear = {}, {}
    for j in worded:
        try:
            if unit := _unit_of(table, j):
                units[j] = unit
        except FileError as error:
            unclear[j] = error
    return units, unclear


def _unit_of(table: Table, column: int) -> str | None:
    is_filled = ~np.isnan(table.matrix[:, column])
    cells = pc.utf8_trim_whitespace(table.text(column).filter(is_filled)).unique().to_pylist()
    cells = [cell for cell in cells if cell != "0"] or cells  # zero is often written with no symbol
    cells = cells[:: len(cells) // _SAMPLE + 1]
    for mark in UNIT_MARKS:
        amounts = [cell for cell in cells if mark in cell and _IS_AMOUNT.fullmatch(_bare(cell, mark))]
        if 2 * len(amounts) > len(cells):
            return mark
    if table.date_format and _share_fitting(cells, table.date_format) >= _DATED:
        return _with_century(table.date_format, cells)
    if np.isfinite(_iso_seconds(cells)).mean() >= _DATED:
        # With no day, they may be seasons, as 2012-13 is, or codes, as 4010-01 is.
        has_days = any(len(cell) > len("2024-12") for cell in cells)
        return ISO if has_days or all(map(_IS_MONTH.fullmatch, cells)) else None
    # "May" is a poor example, since it does not show whether month names are abbreviated.
    example = min(filter(_MAY_BE_DATE.fullmatch, cells), key=lambda cell: "may" in cell.lower(), default="")
    shares = {form: _share_fitting(cells, form) for form in _formats(example) or [_OF_TWEETS]}
    best = [form for form in shares if shares[form] == max(shares.values()) >= _DATED]
    if len(best) > 1 and best[-1].startswith("%y") and _ends_in_year(cells):
        best.pop()
    if len(best) > 1:
        dates = f"the dates in {quoted(table.names[column])}, such as {quoted(cells[0])}"
        advice = "Say which with --date-format, or name the column in --drop or --categorical."
        raise FileError(table.path, f"{dates}, fit {' and '.join(best)}. {advice}")
    return _with_century(best[0], cells) if best else None


def _share_fitting(cells: list[str], form: str) -> float:
    try:
        return float(np.isfinite(_seconds(cells, form)).mean())
    except (ValueError, re.error) as error:
        raise InputError(f"{quoted(form)} is not a date format. An example of one is %d/%m/%Y.") from error


def _ends_in_year(cells: list[str]) -> bool:
    """Whether dates like 15/03/24 end in the year. Days vary more; hyphens often put the year first."""
    numbers = [found for cell in cells if len(found := re.findall(r"\d+", cell)) > 2]
    firsts = {found[0] for found in numbers}
    lasts = {found[2] for found in numbers}
    return len(firsts) > 2 * len(lasts) or (len(firsts) >= len(lasts) and "-" not in cells[0][:3])


def _with_century(form: str, cells: list[str]) -> str:
    """Add the earliest year to a format with two-digit years, far from those in use, so 55 stays near 70."""
    if "%y" not in form or " from " in form:
        return form
    years = _times(cells, form).dt.year.dropna().unique()
    firsts = np.arange(_FIRST_YEAR, 1909, -1)
    distances = abs((firsts[:, None] - years + 50) % 100 - 50).min(axis=1)
    first = firsts[np.minimum(distances, 20).argmax()]
    return form if first == _FIRST_YEAR else f"{form} from {first}"


def numbers_in(table: Table, column: int, unit: str, is_lenient: bool = False) -> Array:
    """Return a column's amounts without their symbol, or its dates as seconds since 1970; NaN if missing.

    An invalid cell raises an error. With `is_lenient`, it gets a note and counts as missing.
    """
    name = quoted(table.names[column])
    if unit == "%" and column in table.shown:
        table.cells[column] = table.shown[column]
    cells, codes = table.distinct(column)
    plain = floats_of(strings(cells), table.decimal)
    is_array = not table.named and table.unit == "row"  # an array holds seconds, and bare amounts
    if is_date(unit):
        values = _iso_seconds(cells)
        if unit != ISO:
            values = np.where(np.isfinite(values), values, _seconds(cells, unit))
        elif not is_lenient and np.isnan(values).all():  # a spreadsheet may have reformatted ISO dates
            values = _in_own_form(table, column, cells)
        if is_array or (is_lenient and column not in table.cells):
            values = np.where(np.isfinite(plain), plain, values)
    else:
        values = _amounts(cells, unit, table.decimal, is_text=column in table.cells)
        is_unmarked = np.isfinite(plain) & (plain != 0)
        if is_unmarked.any() and (table.objects or not is_array):
            is_share = is_unmarked & (np.abs(plain) <= 1)
            if unit == "%" and not is_lenient and 2 * is_share.sum() > is_unmarked.sum():
                row = int(is_share[codes].argmax())
                share = plain[codes[row]]
                doubt = f"{quoted(cells[codes[row]])} in column {name} may be {share:g}% or {100 * share:g}%"
                raise table.error(row, f"{doubt}. Write it with its % sign, as in training.")
            table.note(f"{name} has numbers without {unit}, which are read as if they had it.")
    is_wrong = ~np.isfinite(values) & ~np.isnan(plain)
    if is_wrong.any() and not is_lenient:
        row = int(is_wrong[codes].argmax())
        problem = f"{quoted(cells[codes[row]])} in column {name} is not {_described(unit)}."
        raise table.error(row, f"{problem} Correct it, or name the column in --drop or --categorical.")
    if is_wrong.any():
        wrong = listed(compress(cells, is_wrong))
        table.note(
            f"{name} has {wrong}, which cannot be read like the dates or amounts in training. Such values "
            "are treated as missing."
        )
    return np.asarray(np.where(is_wrong | np.isnan(plain), np.nan, values)[codes])


def _in_own_form(table: Table, column: int, cells: list[str]) -> Array:
    """Parse dates in a format detected from the cells. Return seconds, or NaN if the format is unclear."""
    with suppress(FileError):
        if np.isinf(table.matrix[:, column]).any() and "%Y" in (form := _unit_of(table, column) or ""):
            return _seconds(cells, form)
    return np.full(len(cells), np.nan)


def written(values: Array, unit: str) -> list[str]:
    """Format dates or amounts as cells that `numbers_in` reads back."""
    if is_date(unit):
        return [f"{time}" for time in np.round(values * 1e6).astype(np.int64).astype("datetime64[us]")]
    return [f"{value!r}{unit}" for value in values.tolist()]


def _described(unit: str) -> str:
    if not is_date(unit):
        return f"a number in {unit}, or its decimal mark needs --decimal"
    return "a date such as 2024-12-31" if unit == ISO else f"a date such as 2024-12-31, or of the form {unit}"


def _amounts(cells: list[str], mark: str, decimal: str | None, is_text: bool) -> Array:
    """Parse amounts that have this symbol. A cell that is not an amount gives infinity."""
    bare = [_bare(cell, mark) for cell in cells]
    values = floats_of(strings(bare), decimal or ("." if mark in "$£" else None))
    if mark == "€" and not decimal and is_text:  # 1.320 may mean 1320
        return np.where([bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell)) for cell in bare], np.inf, values)
    return values


def _bare(amount: str, mark: str) -> str:
    """Strip the symbol and any formula-escaping apostrophe. As in accounts, (5) is -5 and a dash is 0."""
    bare = re.sub(r"^\((.*)\)$", r"-\1", "".join(amount.removeprefix("'").replace(mark, "").split()))
    return "0" if bare == "-" and mark in amount else bare


def _iso_seconds(cells: list[str]) -> Array:
    """Parse ISO dates into seconds since 1970, with NaN for other cells. A time with no zone is in UTC."""
    is_iso = np.asarray(pc.match_substring_regex(strings(cells), _IS_ISO))
    return _seconds([cell if fits else "" for cell, fits in zip(cells, is_iso, strict=True)], ISO)


def _seconds(cells: list[str], unit: str) -> Array:
    times = _times(cells, unit).dt.tz_localize(None).dt.as_unit("us").to_numpy()
    return np.asarray((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _times(cells: list[str], unit: str) -> pd.Series:
    form, _, first_year = unit.partition(" from ")
    times = pd.to_datetime(pd.Series(cells, dtype=object), format=form, utc=True, errors="coerce")
    if first_year:
        return times.mask(times.dt.year >= int(first_year) + 100, times - pd.DateOffset(years=100))
    return times


def _formats(cell: str) -> list[str]:
    """Return the formats that a date may have: day or month first and, last, a two-digit year first."""
    # pandas cannot guess a two-digit year, and guesses a 12-hour time only if it equals the 24-hour time.
    cell = re.sub(r"(?i)\d\d?(:[\d:.]+ ?)[AP]M", r"11\1AM", cell)
    if re.fullmatch(r"(\d\.\d+|\d+\.\d)\.\d\d", cell):  # a version number, such as 3.1.12
        return []
    short = re.match(r"(\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2\d\d\b(.*)", cell)
    if short and short[3].isdigit():  # only its time is left to guess
        mark = short[2]
        iso = _guessed_format(f"2000-11-22{short[4]}")
        orders = ["dmy", "mdy", "ymd"] if iso.startswith("%Y-%m-%d") else []
        return [
            mark.join(f"%{letter}" for letter in order) + iso.removeprefix("%Y-%m-%d") for order in orders
        ]
    if short:
        form = _guessed_format(f"{short[1]}{short[2]}{short[3]}{short[2]}2000{short[4]}").replace("%Y", "%y")
    else:
        form = _guessed_format(cell)
    if "%y" not in form.lower() or not re.search("%[mbB]", form):
        return []
    swapped = form.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    return [form, swapped] if re.match(r"%[dm].%[dm]", form) else [form]


def _guessed_format(cell: str) -> str:
    with warnings.catch_warnings(action="ignore"):
        return pd.tseries.api.guess_datetime_format(cell) or ""
