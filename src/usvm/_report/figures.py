"""The ROC curve of a comparison, and the heat maps of its search."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from usvm._experiment import metrics
from usvm._experiment.findings import Findings
from usvm._experiment.outcome import pooled
from usvm._experiment.predictions import MODELS
from usvm._report import table
from usvm._report.landscape import Slice

_LINES: dict[str, dict[str, Any]] = {
    "svm": {"color": "#555555", "linestyle": (0, (4, 1.5))},
    "usvm": {"color": "#0072B2", "linestyle": "-"},
}


def roc_curve(result: Findings) -> Figure:
    """From the pooled test predictions, which must be of at least two classes."""
    figure = Figure((4.2, 3.8), layout="constrained")
    ax = figure.subplots()
    ax.plot([0, 1], [0, 1], color="#AAAAAA", linewidth=0.8, linestyle="dotted")
    for model, outcome in table.outcomes(result).items():
        label = f"{MODELS[model]}, AUC {pooled(outcome)['roc_auc']:.3f}"
        curve = metrics.roc(result.evidence.predictions, model)
        ax.plot(
            *curve, label=label, linewidth=1.8, clip_on=False, zorder=3 + (model == "svm"), **_LINES[model]
        )
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower right", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def heat_map(part: Slice) -> Figure:
    """Each cell has its number, darker is better, and a frame marks the choice."""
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
