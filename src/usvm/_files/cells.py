"""What a cell means: a number, a missing value, or a word however it is spelt."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm._files.block import Block
from usvm._files.errors import quoted
from usvm._types import Array

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# Anything meant as a quantity. A column of these is converted or refused, never taken for categories.
NUMBER_LIKE = r"(?i)^[-+−($€£ ]*(?:[.,]?[0-9][0-9.,'’ \xa0]*(?:e[-+]?[0-9]+)?|inf|infinity)[-)%$€£ \xa0]*$"
WITH_UNIT = r"^[-+]?(?:[0-9.,]*[0-9][ \xa0]|[0-9]+[.,][0-9]+)[a-zµμ°][a-z/²³]{0,5}$"
MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", ".", "#n/a", "<na>", "\\n"})


def tidy(column: Any) -> Any:
    """Return an Arrow column as numbers or trimmed text, with null for every missing value."""
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.is_in(pc.ascii_lower(column), pa.array(MISSING, column.type)), None, column)


def _plain_numbers(column: Any) -> Array | None:
    """Convert a column that needs no cleaning, which is the usual case and far quicker than any pattern."""
    try:
        return np.asarray(column.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def holds_numbers(column: Any) -> bool:
    """Tell whether most cells are meant as numbers, which makes the others mistakes."""
    if _plain_numbers(column) is not None:
        return True
    return bool(pc.mean(pc.match_substring_regex(column, f"{NUMBER_LIKE}|{WITH_UNIT}")).as_py() > 0.5)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Find the decimal mark from the cells that can only be read one way, as 1,5 can and 1,500 cannot."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        found = re.fullmatch(r"[-+−]?[0-9.,' \xa0]*([.,])[0-9]+(?:[eE][-+]?[0-9]+)?", cell)
        if found and cell.count(found[1]) == 1 and not re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell):
            votes[found[1]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def to_floats(text: Any) -> Array:
    """Convert Arrow text that matches NUMBER, correctly rounded."""
    return np.asarray(pc.ascii_ltrim(text, "+").cast(pa.float64()))


def to_numbers(block: Block, name: str) -> Array:
    """Return a column as floats with NaN for missing values, or point at the first cell that is no number."""
    column = cells = block.values[name]
    numbers = None if block.decimal == "," else _plain_numbers(column)
    if numbers is None:
        column = pc.replace_substring(column, "−", "-")
        if block.decimal:
            mark, gap = re.escape(block.decimal), "[,' \xa0]" if block.decimal == "." else "[.' \xa0]"
            grouped = pc.match_substring_regex(column, rf"^[+-]?[1-9]\d{{0,2}}({gap}\d{{3}})+({mark}\d*)?$")
            if pc.any(grouped).as_py():
                column = pc.if_else(grouped, pc.replace_substring_regex(column, gap, ""), column)
        if block.decimal == ",":  # a point that is left over must not pass for a decimal mark
            column = pc.replace_substring(pc.replace_substring(column, ".", "!"), ",", ".")
        numbers = to_floats(pc.if_else(pc.match_substring_regex(column, f"^{NUMBER}$"), column, None))
    wrong = np.flatnonzero(~np.isfinite(numbers) & np.asarray(cells.is_valid()))
    if wrong.size:
        cell = cells[int(wrong[0])].as_py()
        advice = "Correct it, or name the column in --drop or --categorical."
        if re.fullmatch(r"[-+]?\d[\d.]*,[\d.,]+" if block.decimal != "," else r"[-+]?[\d,]*\.\d+", str(cell)):
            advice = "Its decimal mark is unclear: use one mark throughout, and give it with --decimal."
        raise block.error(
            wrong[0], f"{quoted(cell)} in column {quoted(name)} is not a finite number. {advice}"
        )
    return numbers


def word(text: str, match_case: bool = False) -> str:
    """Reduce a name to what its spellings share. The apostrophe is the one that disarms a formula."""
    text = unicodedata.normalize("NFC" if match_case else "NFKC", re.sub(r"^'(?=[-+=@])", "", text))
    return " ".join((text if match_case else text.casefold()).split())


def to_words(column: Any, decimal: str | None, match_case: bool) -> Array:
    """Return labels or categories in one spelling each (1, 1.0 and +1 are "1"), with None where missing."""
    distinct = pc.unique(column)
    words = [
        None if value is None else spelling(value, decimal, match_case) for value in distinct.to_pylist()
    ]
    return np.array(words, dtype=object).take(np.asarray(pc.index_in(column, distinct)))


def spelling(value: object, decimal: str | None = None, match_case: bool = False) -> str:
    """Return the one spelling of a label or category."""
    text = word(str(value), match_case)
    number = text.replace("−", "-").replace(decimal or ".", ".")
    if re.fullmatch(r"[+-]?[0-9]{1,18}", number):
        return str(int(number))
    return repr(float(number) + 0.0).removesuffix(".0") if re.fullmatch(NUMBER, number) else text
