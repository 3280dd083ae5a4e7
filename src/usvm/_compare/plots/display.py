"""The histogram of projections: raw decision values of the classes and of the Universum."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar, column_or_1d

from usvm._compare.plots import histogram
from usvm._compare.plots.text import literal
from usvm._learn.estimators.classifier import model_of
from usvm._runtime.errors import InputError
from usvm._runtime.rows import unwrap
from usvm._runtime.types import Array, RawRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ProjectionDisplay:
    """Histogram of a classifier's decision values on each class and on the Universum.

    Each histogram is scaled by its own number of rows. Lines mark the boundary, f = 0, and the margins,
    f = ±1, or the targets of a least-squares model. Make one with `from_estimator` or `from_predictions`.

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
    loss : {"hinge", "squared", "logistic"}, default="hinge"
        The model's loss. Only the hinge loss has a margin and, with more than two classes, a boundary at
        zero.

    Attributes
    ----------
    decision_values, y, classes : ndarray
        As given.
    universum_values : dict of ndarray
        The decision values of each non-empty Universum, by name.
    ax_ : Axes or ndarray of Axes
        The panel, or with more than two classes one panel for each class.
    figure_ : Figure
        The figure of the first panel.

    Examples
    --------
    >>> from usvm import ProjectionDisplay
    >>> display = ProjectionDisplay([-1.2, -0.9, 1.0, 1.1], ["a", "a", "b", "b"], universum_values=[0.1])
    >>> display.plot().ax_.get_xlabel()
    'Decision value (boundary 0, margins ±1)'
    """

    def __init__(
        self,
        decision_values: ArrayLike,
        y: ArrayLike,
        *,
        universum_values: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        classes: ArrayLike | None = None,
        loss: str = "hinge",
    ) -> None:
        if loss not in ("hinge", "squared", "logistic"):
            raise InputError(f'loss must be "hinge", "squared" or "logistic"; got {loss!r}.')
        self.loss = loss
        self.y = column_or_1d(y)
        self.classes = np.unique(self.y) if classes is None else np.asarray(classes)
        if len(self.classes) < 2:
            raise InputError("At least two classes are needed. If y holds only one, pass classes.")
        unknown = set(self.y.tolist()) - set(self.classes.tolist())
        if unknown:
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
        X: RawRows,
        y: ArrayLike,
        *,
        X_universum: RawRows = None,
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
        ax, bins, xlim : optional
            As in `plot`.

        Returns
        -------
        ProjectionDisplay
            The display, with its axes and figure.
        """
        values = model.decision_function(X)
        found = model_of(model)
        # With three classes, one column for each pair looks just like one for each class.
        if np.ndim(values) == 2 and found.parameter("decision_function_shape") == "ovo":
            raise InputError(
                'One decision value for each class is needed: set decision_function_shape="ovr".'
            )
        universums = {name: model.decision_function(U) for name, U in _named_sets(X_universum).items()}
        display = cls(values, y, universum_values=universums, classes=found.classes, loss=found.loss)
        return display.plot(ax, bins=bins, xlim=xlim)

    @classmethod
    def from_predictions(
        cls,
        decision_values: ArrayLike,
        y: ArrayLike,
        *,
        universum_values: ArrayLike | Mapping[Any, ArrayLike] | None = None,
        classes: ArrayLike | None = None,
        loss: str = "hinge",
        ax: Axes | Sequence[Axes] | None = None,
        bins: int = 40,
        xlim: tuple[float, float] | None = None,
    ) -> Self:
        """Plot decision values that are already computed.

        Parameters
        ----------
        decision_values, y : array-like
            As in `ProjectionDisplay`.
        universum_values, classes, loss : optional
            As in `ProjectionDisplay`.
        ax, bins, xlim : optional
            As in `plot`.

        Returns
        -------
        ProjectionDisplay
            The display, with its axes and figure.
        """
        display = cls(decision_values, y, universum_values=universum_values, classes=classes, loss=loss)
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
            Where to draw. With more than two classes, give one for each class. ``None`` opens a new pyplot
            figure.
        bins : int, default=40
            Rough number of bins. It is rounded so that bins are centred on 0 and, unless they are wider than
            1, on the margins.
        xlim : (float, float) or None, default=None
            The range to show. By default it covers both margins and all values except far outliers. Values
            outside the range are counted in the end bins, and a note says so.

        Returns
        -------
        ProjectionDisplay
            The display, with its axes and figure.
        """
        check_scalar(bins, "bins", Integral, min_val=1)
        if xlim is not None and not -np.inf < xlim[0] < xlim[1] < np.inf:
            raise InputError(f"xlim must be a finite (low, high) with low < high, not {xlim!r}.")
        binary = len(self.classes) == 2
        n_panels = 1 if binary else len(self.classes)
        axes = np.asarray(_new_axes(n_panels) if ax is None else ax, dtype=object).ravel()
        if len(axes) != n_panels:
            raise InputError(f"{len(self.classes)} classes need {n_panels} axes in ax, not {len(axes)}.")
        low, high = xlim or histogram.limits(self.decision_values, list(self.universum_values.values()))
        edges = histogram.bin_edges(low, high, bins)
        for k, panel in enumerate(axes):
            label = self.classes[1 if binary else k]
            column = np.s_[:] if binary else np.s_[:, k]
            values, positive = self.decision_values[column], self.y == label
            series = [
                (str(self.classes[0]) if binary else "the rest", values[~positive], histogram.NEGATIVE),
                (str(label), values[positive], histogram.POSITIVE),
            ]
            for (name, universum), style in zip(self.universum_values.items(), cycle(histogram.UNIVERSUMS)):
                series.append((name, universum[column], style))
            histogram.draw_histograms(panel, series, edges)
            histogram.draw_frame(panel, edges, histogram.Scale.of(self.loss, len(self.classes)))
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
            raise InputError(f"{name}: the values contain NaN or infinity.")
        return array


def _named_sets(sets: Any) -> dict[str, Any]:
    """Turn ``None``, ``U``, ``(U,)`` or a dict of these into a dict of the sets that have rows."""
    named = sets if isinstance(sets, Mapping) else {"Universum": sets}
    return {str(name): rows for name, U in named.items() if (rows := unwrap(U)) is not None}


def _new_axes(n_panels: int) -> list[Axes]:
    import matplotlib.pyplot as plt

    n_columns = math.ceil(math.sqrt(n_panels)) if n_panels > 3 else n_panels
    n_rows = math.ceil(n_panels / n_columns)
    size = (7.2, 4.0) if n_panels == 1 else (4.4 * n_columns, 3.4 * n_rows)
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(n_panels)]
