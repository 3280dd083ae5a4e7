"""The histogram of projections: raw decision values of the classes and of the Universum."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar, column_or_1d

from usvm._errors import InputError
from usvm._types import Array, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The colours are from Okabe and Ito's palette. Hatch, fill and dashes repeat all that they say, for print.
_NEGATIVE = {"edgecolor": "#0072B2", "facecolor": "#0072B247", "fill": True, "linewidth": 1.2}
# No tint behind the hatch: in SVG its transparency would fade the hatch too.
_POSITIVE = {"edgecolor": "#D55E00", "facecolor": "none", "fill": True, "linewidth": 1.2, "hatch": "////"}
_UNIVERSUMS = [
    {"edgecolor": color, "linestyle": dashes, "linewidth": 1.8, "zorder": 3}
    for color, dashes in [
        ("#1A1A1A", "solid"),
        ("#009E73", (0, (3, 1))),
        ("#CC79A7", (0, (1, 0.8))),
        ("#E69F00", (0, (4, 1, 1, 1))),
        ("#56B4E9", (0, (7, 1.5))),
        ("#666666", (0, (3, 1, 1, 1, 1, 1))),
    ]
]
_INK = "#555555"


class ProjectionDisplay:
    """Histogram of a classifier's decision values on each class and on the Universum.

    Each histogram is scaled by its own number of rows. Lines mark the boundary, f = 0, and the margins,
    f = ±1. Make one with `from_estimator` or `from_predictions`.

    Parameters
    ----------
    decision_values : array-like of shape (n_rows,) or (n_rows, n_classes)
        Raw decision values. With two classes, a positive value means ``classes[1]``.
    y : array-like of shape (n_rows,)
        The rows' labels.
    universum_values : array-like, dict of array-like or None, default=None
        Decision values of the Universum, or of several by name.
    classes : array-like or None, default=None
        The classes in the model's order. By default, the sorted labels of ``y``.

    Attributes
    ----------
    decision_values, y, classes : ndarray
        As given.
    universum_values : dict of ndarray
        The Universums that have rows, by name.
    ax_ : Axes or ndarray of Axes
        The panel, or with many classes one panel for each.
    figure_ : Figure
        The figure of the first panel.
    """

    def __init__(
        self,
        decision_values: ArrayLike,
        y: ArrayLike,
        *,
        universum_values: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        self.y = column_or_1d(y)
        self.classes = np.unique(self.y) if classes is None else np.asarray(classes)
        if len(self.classes) < 2:
            raise InputError("At least two classes are needed. If y holds only one, pass classes.")
        if unknown := set(self.y.tolist()) - set(self.classes.tolist()):
            raise InputError(
                f"y holds the label {unknown.pop()!r}, which is not among {self.classes.tolist()}."
            )
        self.decision_values = self._checked(decision_values, "decision_values")
        if len(self.decision_values) != len(self.y):
            raise InputError(
                f"There are {len(self.decision_values)} decision values for {len(self.y)} labels."
            )
        self.universum_values = {
            name: self._checked(values, name) for name, values in _named_sets(universum_values).items()
        }

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Rows,
        y: ArrayLike,
        *,
        X_universum: Rows | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        bins: int = 40,
        xlim: tuple[float, float] | None = None,
    ) -> Self:
        """Plot the decision values of a fitted classifier.

        Parameters
        ----------
        model : classifier
            Any fitted classifier or pipeline with ``decision_function`` and ``classes_``.
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Labelled rows, usually the training rows.
        y : array-like of shape (n_rows,)
            Their labels.
        X_universum : rows, (rows,), dict of rows or None, default=None
            The Universum, or several by name.
        ax, bins, xlim
            As in `plot`.

        Returns
        -------
        ProjectionDisplay
        """
        values = model.decision_function(X)
        final = model[-1] if isinstance(model, Pipeline) else model
        # With three classes, one column for each pair looks just like one for each class.
        if np.ndim(values) == 2 and getattr(final, "decision_function_shape", None) == "ovo":
            raise InputError(
                'One decision value for each class is needed: set decision_function_shape="ovr".'
            )
        universums = {name: model.decision_function(U) for name, U in _named_sets(X_universum).items()}
        display = cls(values, y, universum_values=universums, classes=model.classes_)
        return display.plot(ax, bins=bins, xlim=xlim)

    @classmethod
    def from_predictions(
        cls,
        decision_values: ArrayLike,
        y: ArrayLike,
        *,
        universum_values: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        classes: ArrayLike | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        bins: int = 40,
        xlim: tuple[float, float] | None = None,
    ) -> Self:
        """Plot decision values that are already computed.

        Parameters
        ----------
        decision_values, y, universum_values, classes
            As in `ProjectionDisplay`.
        ax, bins, xlim
            As in `plot`.

        Returns
        -------
        ProjectionDisplay
        """
        display = cls(decision_values, y, universum_values=universum_values, classes=classes)
        return display.plot(ax, bins=bins, xlim=xlim)

    def plot(
        self,
        ax: Axes | Sequence[Axes] | None = None,
        *,
        bins: int = 40,
        xlim: tuple[float, float] | None = None,
    ) -> Self:
        """Draw the histograms.

        Parameters
        ----------
        ax : Axes, sequence of Axes or None, default=None
            Where to draw; many classes need one for each. ``None`` opens a new pyplot figure.
        bins : int, default=40
            Rough number of bins. It is rounded so that bins are centred on 0 and, unless they are wider than
            1, on the margins.
        xlim : (float, float) or None, default=None
            The range to show. By default it holds both margins and all values but far outliers. Values
            beyond it are counted in the end bins, and a note says so.

        Returns
        -------
        ProjectionDisplay
        """
        check_scalar(bins, "bins", Integral, min_val=1)
        if xlim is not None and not -np.inf < xlim[0] < xlim[1] < np.inf:
            raise InputError(f"xlim must be a finite (low, high) with low < high, not {xlim!r}.")
        binary = len(self.classes) == 2
        n_panels = 1 if binary else len(self.classes)
        axes = np.asarray(_new_axes(n_panels) if ax is None else ax, dtype=object).ravel()
        if len(axes) != n_panels:
            raise InputError(f"{len(self.classes)} classes need {n_panels} axes in ax, not {len(axes)}.")
        low, high = xlim or limits(self.decision_values, list(self.universum_values.values()))
        edges = _bin_edges(low, high, bins)
        for k, panel in enumerate(axes):
            label = self.classes[1 if binary else k]
            column = np.s_[:] if binary else np.s_[:, k]
            values, positive = self.decision_values[column], self.y == label
            series = [
                (str(self.classes[0]) if binary else "the rest", values[~positive], _NEGATIVE),
                (str(label), values[positive], _POSITIVE),
            ]
            for (name, universum), style in zip(self.universum_values.items(), cycle(_UNIVERSUMS)):
                series.append((name, universum[column], style))
            _draw_histograms(panel, series, edges)
            _draw_frame(panel, edges)
            if not binary:
                panel.set_title("", fontsize="medium").set(**literal(str(label), 24, " against the rest"))
        self.ax_ = axes[0] if binary else axes
        self.figure_ = axes[0].figure
        return self

    def _checked(self, values: ArrayLike, name: str) -> Array:
        array = np.asarray(values, dtype=np.float64)
        n_classes = len(self.classes)
        if n_classes == 2 and array.shape[1:] == (1,):
            array = array[:, 0]
        if array.size == 0 or array.ndim == 0 or array.shape[1:] != (() if n_classes == 2 else (n_classes,)):
            shape = "(n,)" if n_classes == 2 else f"(n, {n_classes})"
            raise InputError(f"{name}: {n_classes} classes need values of shape {shape}, not {array.shape}.")
        if not np.isfinite(array).all():
            raise InputError(f"{name}: the values hold NaN or infinity.")
        return array


def printable(text: str) -> str:
    """Replace the characters that would steer a terminal or break an SVG file."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\N{REPLACEMENT CHARACTER}", text)


def literal(name: str, width: int, suffix: str = "") -> dict[str, Any]:
    """Properties of a Matplotlib text that show a name as it is, on at most two lines."""
    lines = textwrap.wrap(printable(name), width)
    text = "\n".join(lines[:2]) + "…" * (len(lines) > 2) + suffix
    return {"text": text, "parse_math": False, "usetex": False, "fontfamily": _families(text)}


def _families(text: str) -> list[str]:
    """The default font, and then installed ones for the characters that it lacks."""
    from matplotlib import font_manager, rcParams

    def lacking(codes: set[int], path: str) -> set[int]:
        font = font_manager.get_font(path)
        return {code for code in codes if not font.get_char_index(code)}

    families = list(rcParams["font.family"])
    missing = lacking(set(map(ord, text)) - {ord("\n")}, font_manager.findfont(font_manager.FontProperties()))
    for font in font_manager.fontManager.ttflist:
        # Last Resort has every character, as a box.
        if (
            missing
            and not font.name.startswith("Last Resort")
            and (left := lacking(missing, font.fname)) != missing
        ):
            families.append(font.name)
            missing = left
    return families


def _named_sets(sets: Any) -> dict[str, Any]:
    """Turn ``None``, ``U``, ``(U,)`` or a dict of these into a dict of the sets that have rows."""
    named = sets if isinstance(sets, Mapping) else {"Universum": sets}
    bare = {str(name): U[0] if isinstance(U, tuple) and len(U) == 1 else U for name, U in named.items()}
    return {name: U for name, U in bare.items() if U is not None and np.shape(U)[:1] != (0,)}


def limits(labelled: Array, universums: list[Array]) -> tuple[float, float]:
    """Cover the margins and all values, up to three times as far out as the bulk of the labelled rows."""
    reach = 3 * max(1.0, float(np.quantile(np.abs(labelled), 0.75, method="lower")))
    values = np.concatenate([labelled, *universums]).clip(-reach, reach)
    return min(values.min(), -1.5), max(values.max(), 1.5)


def _bin_edges(low: float, high: float, bins: int) -> Array:
    """Centre bins on the multiples of a width that divides 1, so that a pile on a margin stays whole."""
    span = high - low
    width = 1 / (bins // span) if span <= bins else span / bins
    edges: Array = (np.arange(round(low / width), round(high / width) + 2) - 0.5) * width
    return edges


def _new_axes(n_panels: int) -> list[Axes]:
    import matplotlib.pyplot as plt

    n_columns = math.ceil(math.sqrt(n_panels)) if n_panels > 3 else n_panels
    n_rows = math.ceil(n_panels / n_columns)
    size = (7.2, 4.0) if n_panels == 1 else (4.4 * n_columns, 3.4 * n_rows)
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(n_panels)]


def _draw_histograms(ax: Axes, series: Sequence[tuple[str, Array, Mapping[str, Any]]], edges: Array) -> None:
    """Draw each (name, values, style) that has values, with the legend and the notes on outliers."""
    series = [entry for entry in series if len(entry[1])]
    steps = []
    for name, values, style in series:
        counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
        steps.append(ax.stairs(counts / len(values), edges, label=name, **style))
    ax.set_ylim(0, 1.05 * max(step.get_data()[0].max() for step in steps))

    names = [literal(name, 28, f" (n = {len(values):,})") for name, values, _ in series]
    legend = ax.legend(
        steps,
        [""] * len(steps),
        loc="upper center",  # under the axis label, where it hides no bin
        bbox_to_anchor=(0.48, 0),
        borderaxespad=3.8,
        ncols=len(names) if sum(len(name["text"]) for name in names) <= 52 else 1,
        columnspacing=1,
        handlelength=1.6,
        handletextpad=0.4,
        fontsize="small",
        frameon=False,
    )
    # Names go in afterwards: a legend drops those that start with "_", and reads "$" as mathematics.
    for text, properties in zip(legend.get_texts(), names, strict=True):
        text.set(**properties)

    everything = np.concatenate([values for _, values, _ in series])
    for x, side, outside in [(0, "left", everything < edges[0]), (1, "right", everything > edges[-1])]:
        if outside.any():
            furthest = max(everything[outside], key=abs)
            note = f"end bin holds values out to {furthest:.4g}".replace(" -", " −")
            offset = (4 - 8 * x, 0)
            ax.annotate(
                note,
                (x, 0.5),
                offset,
                xycoords="axes fraction",
                textcoords="offset points",
                ha=side,
                va="center",
                rotation=90,
                fontsize="x-small",
                color=_INK,
            )


def _draw_frame(ax: Axes, edges: Array) -> None:
    """Mark the boundary and the margins, and label the axes."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax.axvspan(-1, 1, color="#808080", alpha=0.07, linewidth=0, zorder=0)
    for x, dashes in [(-1, "dashed"), (0, "solid"), (1, "dashed")]:
        ax.axvline(x, color=_INK, linestyle=dashes, linewidth=0.8, zorder=0.5)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_xlabel("Decision value (boundary 0, margins ±1)")
    ax.set_ylabel("Share of each set")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines[["top", "right"]].set_visible(False)
