"""The figures of a comparison: histograms of projections, and heat maps of the search."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from usvm._comparison.result import Result
from usvm._plotting import ProjectionDisplay, literal
from usvm._plotting.histogram import limits
from usvm._report.landscape import Slice

MODELS = ("SVM", "U-SVM")
_PANEL = (4.8, 3.3)  # inches


def histograms(result: Result, pyplot: bool = False) -> Figure:
    """The first draw's projections, SVM beside U-SVM, with a row for each class if there are many."""
    n_rows = _n_rows(result)
    size = (2 * _PANEL[0], n_rows * _PANEL[1] + 0.3)
    if pyplot:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=size, layout="constrained")
    else:
        figure = Figure(size, layout="constrained")
    _project(result, figure.subplots(n_rows, 2, squeeze=False).tolist())
    unused = "" if result.draws[0].usvm.params["universum"] else " (not used)"
    figure.suptitle("").set(**literal(f"Universum{unused}: {result._projections.universum}", 70))
    return figure


def histogram_panels(result: Result) -> list[list[Figure]]:
    """The panels of `histograms` as figures of their own, which a narrow page can stack."""
    figures = [[Figure(_PANEL, layout="constrained") for _ in MODELS] for _ in range(_n_rows(result))]
    _project(result, [[figure.subplots() for figure in pair] for pair in figures])
    return figures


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


def _n_rows(result: Result) -> int:
    n_classes = len(result.search.classes_)
    return 1 if n_classes == 2 else n_classes


def _project(result: Result, axes: Sequence[Sequence[Axes]]) -> None:
    """Draw both models on the same bins, and the two panels of a row on the same scale."""
    shown, classes = result._projections, result.search.classes_
    trained = np.isin(shown.y, classes)  # a class of weight zero is not in the model
    xlim = limits(np.concatenate([shown.svm[0], shown.usvm[0]]), [shown.svm[1], shown.usvm[1]])
    columns = zip(MODELS, (shown.svm, shown.usvm), zip(*axes, strict=True), strict=True)
    for model, (labelled, universum), column in columns:
        display = ProjectionDisplay(
            labelled[trained], shown.y[trained], universum_values=universum, classes=classes
        )
        display.plot(column, xlim=xlim)
        for ax in column:
            ax.title.set_text(f"{model}: {ax.get_title()}" if ax.get_title() else model)
    for pair in axes:
        top = max(ax.get_ylim()[1] for ax in pair)
        for ax in pair:
            ax.set_ylim(0, top)
