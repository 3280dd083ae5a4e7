"""A search's scores, cut into two-dimensional slices and drawn as heat maps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from usvm._compare.report.tables import SYMBOLS, value_text
from usvm._runtime.types import Array

_SVM = ("C", "degree", "gamma")
_UNIVERSUM = ("ratio", "epsilon")


@dataclass(frozen=True)
class Slice:
    """A heat map of the trials with one Universum or none. Arrays have a row per y, and NaN if untried."""

    universum: str
    axes: dict[str, list[str]]  # the symbol and values of x, and then of y if there is one
    values: Array  # in the units of `criterion`
    decimals: int
    merit: Array  # by rank in the whole search: the best is 1, the worst near 0
    chosen: tuple[int, ...] | None  # row and column
    others: str  # describes the settings that are on neither axis

    @property
    def n_tried(self) -> int:
        return int(np.isfinite(self.values).sum())


def criterion(search: Any) -> str:
    """Describe the search's selection criterion, in the units that the slices show."""
    if search.scoring is not None:
        scorer = search.scoring
        name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))
        return f"{name} score on the held-out rows (higher is better)"
    kind = "log loss" if search.search == "auto" else "error"
    if search.class_weight:
        kind = f"cost-weighted {kind}"
    return f"{kind} on the held-out rows, in per cent (lower is better)"


def slices(search: Any) -> list[Slice]:
    """Return a slice for each Universum and kind of model tried without a pile, the plain SVM's first."""
    results = search.cv_results_
    keys = {
        trial: (name, _kind(results, trial))
        for trial, name in enumerate(results["universum"])
        if results["step"][trial] < 3
    }
    return [
        _slice(search, [trial for trial, key in keys.items() if key == wanted])
        for wanted in sorted(dict.fromkeys(keys.values()), key=lambda key: bool(key[0]))
    ]


def _kind(results: dict[str, Any], trial: int) -> tuple[str, ...]:
    """Describe a trial's kind of model: its loss, and other settings that vary but are on neither axis."""
    params, scaled = results["params"][trial], results["scaled"]
    words = [f"{params['loss']} loss"]
    if params.get("multi_class") == "stacked":
        words.append("stacked")
    if len(set(results.get("param_kernel", ()))) > 1:
        words.insert(0, f"{params['kernel']} kernel")
    if len(set(scaled)) > 1 and params.get("kernel") != "adaptive":
        words.append("standardised" if scaled[trial] else "not standardised")
    return tuple(words)


def _slice(search: Any, trials: list[int]) -> Slice:
    results = search.cv_results_
    first = trials[0]
    universum = str(results["universum"][first])
    # `params` keeps each value's type, whereas a `param_` column with both 0.1 and "scale" holds strings.
    points = {trial: results["params"][trial] | {"ratio": results["ratio"][trial]} for trial in trials}
    names = [name for name in (_UNIVERSUM + _SVM if universum else _SVM) if name in points[first]]
    if universum and points[first]["universum_loss"] == "squared":
        names.remove("epsilon")
    levels = {name: sorted({point[name] for point in points.values()}, key=_numbers_first) for name in names}
    shown = [name for name in names if len(levels[name]) > 1][:2] or names[:1]

    def cell(trial: int) -> tuple[int, int]:
        places = [levels[name].index(points[trial][name]) for name in shown]
        return places[1] if len(places) > 1 else 0, places[0]

    scores = results["mean_test_score"]
    values, decimals = (100 * (1 - scores), 2) if search.scoring is None else (scores, 4)
    merits = 1 - (results["rank_test_score"] - 1) / len(scores)
    chosen = search.best_index_ if universum else search.svm_index_
    grid, merit = np.full((2, *(np.max([cell(trial) for trial in trials], axis=0) + 1)), np.nan)
    # Later trials overwrite earlier ones, so a cell shows the chosen trial, or else its best.
    for trial in sorted(trials, key=lambda trial: (trial == chosen, scores[trial])):
        grid[cell(trial)], merit[cell(trial)] = values[trial], merits[trial]

    others = [*_kind(results, first), *(_held(name, levels[name]) for name in names if name not in shown)]
    axes = {SYMBOLS[name]: [value_text(value) for value in levels[name]] for name in shown}
    return Slice(
        universum, axes, grid, decimals, merit, cell(chosen) if chosen in trials else None, ", ".join(others)
    )


def _numbers_first(value: Any) -> tuple[bool, Any]:
    return isinstance(value, str), value


def _held(name: str, tried: list[Any]) -> str:
    if len(tried) > 1:
        return f"best of {len(tried)} values of {SYMBOLS[name]}"
    return f"{SYMBOLS[name]} = {value_text(tried[0])}"


def drawn(part: Slice) -> Figure:
    """Draw the heat map. Each cell shows its value, darker is better, and a frame marks the chosen cell."""
    n_rows, n_columns = part.values.shape
    figure = Figure(
        (max(3.3, 1.1 + (0.33 + 0.04 * part.decimals) * n_columns), 0.6 + 0.3 * n_rows), layout="constrained"
    )
    ax = figure.subplots()
    # The scale starts below zero so that no tried cell is as white as an untried one.
    ax.pcolormesh(part.merit**2, cmap="Blues", vmin=-0.1, vmax=1.15, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(np.isfinite(part.values)):
        ax.text(
            column + 0.5,
            row + 0.47,
            f"{part.values[row, column]:.{part.decimals}f}",
            color="white" if part.merit[row, column] ** 2 > 0.68 else "black",
            fontweight="bold" if (row, column) == part.chosen else "normal",
            fontsize=8,
            ha="center",
            va="center",
        )
    if part.chosen is not None:
        row, column = part.chosen
        for color, width in [("white", 5), ("black", 2)]:
            ax.add_patch(Rectangle((column, row), 1, 1, fill=False, ec=color, lw=width, clip_on=False))
    ax.set_yticks([])
    for axis, (symbol, ticks) in zip((ax.xaxis, ax.yaxis), part.axes.items(), strict=False):
        axis.set_ticks(np.arange(len(ticks)) + 0.5, ticks)
        axis.set_label_text(symbol)
    ax.yaxis.label.set(rotation=0, ha="right", va="center")
    ax.tick_params(length=0, labelsize=8)
    ax.spines[:].set_visible(False)
    return figure
