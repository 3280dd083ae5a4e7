"""A search's scores, cut into the two-dimensional slices that heat maps show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm._estimators.wrapper import last_step
from usvm._report.table import SYMBOLS, value_text
from usvm._types import Array

_SVM = ("C", "degree", "gamma")
_UNIVERSUM = ("ratio", "epsilon")


@dataclass(frozen=True)
class Slice:
    """One step with one Universum. Arrays have a row for each y, and NaN where nothing was tried."""

    step: int
    universum: str
    axes: dict[str, list[str]]  # the symbol and values of x, and then of y if there is one
    values: Array  # in the units of `criterion`
    decimals: int
    merit: Array  # by rank in the whole search: the best is 1, the worst near 0
    chosen: tuple[int, ...] | None  # row and column
    others: str  # what became of the parameters that are on neither axis


def criterion(search: Any) -> str:
    """What the search chose by, as the slices show it."""
    if search.scoring is not None:
        scorer = search.scoring
        name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))
        return f"{name} score on the held-out rows (higher is better)"
    kind = "cost-weighted " * bool(search.class_weight) + "smooth " * (search.search == "auto")
    return f"{kind}error on the held-out rows, in per cent (lower is better)"


def slices(search: Any) -> list[Slice]:
    """One for each step and Universum, in the order of the steps."""
    results = search.cv_results_
    keys = list(zip(results["step"].tolist(), results["universum"].tolist(), strict=True))
    # `params` keeps each value's type, where a column turns 0.1 beside "scale" into text.
    points = [one | {"ratio": ratio} for one, ratio in zip(results["params"], results["ratio"], strict=True)]
    svm = last_step(search.svm_).get_params()
    plain = next(
        i for i, one in enumerate(results["params"]) if not keys[i][1] and one.items() <= svm.items()
    )
    scores = results["mean_test_score"]
    values, decimals = (100 * (1 - scores), 2) if search.scoring is None else (scores, 4)
    merit = 1 - (results["rank_test_score"] - 1) / len(scores)

    def cut(step: int, universum: str) -> Slice:
        # No trial is made twice, so a later step leaves out the points that an earlier one has tried.
        members = [i for i, key in enumerate(keys) if key[0] <= step and key[1] == universum]
        names = _UNIVERSUM + _SVM if step == 2 else _SVM + _UNIVERSUM if universum else _SVM
        levels = {
            name: sorted(
                {points[i][name] for i in members}, key=lambda value: (isinstance(value, str), value)
            )
            for name in names
            if name in points[members[0]]
        }
        shown = [name for name in levels if len(levels[name]) > 1][:2] or [names[0]]
        cells = {i: (0, *(levels[name].index(points[i][name]) for name in shown[::-1]))[-2:] for i in members}
        grids = np.full((2, *(np.max(list(cells.values()), axis=0) + 1)), np.nan)
        for i in sorted(members, key=scores.__getitem__):  # the best of a cell comes last
            row, column = cells[i]
            grids[:, row, column] = values[i], merit[i]
        others = [
            f"best of {len(tried)} values of {SYMBOLS[name]}"
            if len(tried) > 1
            else f"{SYMBOLS[name]} = {value_text(tried[0])}"
            for name, tried in levels.items()
            if name not in shown
        ]
        axes = {SYMBOLS[name]: [value_text(value) for value in levels[name]] for name in shown}
        chosen = cells.get(search.best_index_ if universum else plain)
        return Slice(step, universum, axes, grids[0], decimals, grids[1], chosen, ", ".join(others))

    return [cut(*key) for key in sorted(dict.fromkeys(keys), key=lambda key: key[0])]
