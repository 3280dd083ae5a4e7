"""The table of a comparison, SVM beside U-SVM."""

import textwrap
from collections import Counter
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, set_cell_size

from usvm._comparison.result import Outcome, Result
from usvm._plotting import printable

SYMBOLS = {
    "kernel": "Kernel",
    "C": "C",
    "gamma": "γ",
    "degree": "Degree",
    "coef0": "coef0",
    "C_universum": "C*",
    "ratio": "C*/C",
    "epsilon": "ε",
}
_NOTHING = "–"
_WIDEST = 32  # characters of a cell on one line of text


def rows(result: Result) -> list[tuple[str, str, str]]:
    """A label, the SVM's cell and the U-SVM's. Numbers are means over the draws, parameters typical ones."""
    svm, usvm = _cells(result, result.svm), _cells(result, result.usvm)
    return [(printable(label), svm[label], printable(cell)) for label, cell in usvm.items()]


def as_text(result: Result) -> str:
    """The verdict, and the table in aligned columns."""
    table = [
        line
        for row in [("", "SVM", "U-SVM"), *rows(result)]
        for line in zip_longest(*(textwrap.wrap(cell, _WIDEST) for cell in row), fillvalue="")
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = ["   ".join(map(set_cell_size, line, widths)).rstrip() for line in table]
    return "\n".join([result._headline, result._evidence, "", *lines])


def choices(result: Result) -> Counter[str | None]:
    """In how many draws each Universum was chosen. None stands for the plain SVM."""
    return Counter(draw.usvm.params["universum"] for draw in result.draws)


def value_text(value: Any) -> str:
    """A parameter to four digits, in whole numbers rather than powers where it is large."""
    return f"{float(f'{value:.4g}'):g}" if isinstance(value, float) else str(value)


def _cells(result: Result, outcome: Outcome) -> dict[str, str]:
    errors = {"Training error": outcome.train_error, "Test error": outcome.test_error}
    errors[result.metric.capitalize()] = outcome.weighted_error
    errors |= {f"Test error in class {label}": error for label, error in outcome.class_errors.items()}
    params, universum = outcome.params, outcome.params["universum"]
    cells = {label: f"{error:.2%}" for label, error in errors.items()}
    cells["Support vectors, labelled"] = f"{outcome.n_support:,.0f}"
    cells["Support vectors, Universum"] = f"{outcome.n_universum_support:,.0f}"
    cells |= {symbol: value_text(params[name]) for name, symbol in SYMBOLS.items() if name in params}
    cells["Universum"] = universum or "none"
    if universum is None:
        cells["C*"] = cells["ε"] = _NOTHING
    if len(result.draws) > 1:
        cells["Chosen in"] = f"{choices(result)[universum]} of {len(result.draws)} draws"
    if outcome is result.svm:
        cells["Support vectors, Universum"] = cells["Universum"] = cells["Chosen in"] = _NOTHING
    return cells
