"""The figures of a comparison: curves of its test predictions, and histograms of its decision values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from usvm._compare import metrics
from usvm._compare.diagnosis import Projection, decide, leads, project
from usvm._compare.measurement import Measurement
from usvm._compare.outcome import MODELS, metrics_of
from usvm._compare.plots import histogram
from usvm._compare.plots.histogram import Scale
from usvm._compare.plots.text import literal
from usvm._compare.report import tables
from usvm._compare.result import Comparison
from usvm._features.steps import preprocessor_of
from usvm._learn.encoding import Encoding
from usvm._learn.task.candidates import Candidates
from usvm._runtime.types import Array

_LINES: dict[str, dict[str, Any]] = {
    "svm": {"color": "#555555", "linestyle": (0, (4, 1.5)), "zorder": 4, "linewidth": 1.8, "clip_on": False},
    "usvm": {"color": "#0072B2", "linestyle": "-", "zorder": 3, "linewidth": 1.8, "clip_on": False},
}
_GUIDE: dict[str, Any] = {"color": "#AAAAAA", "linewidth": 0.8, "linestyle": "dotted"}
_METHODS = {  # each rejection method's colour, line style and marker
    "with_universum": ("#0072b2", "-", "o"),
    "without_universum": ("#6b7685", "--", "s"),
    "other_class": ("#d55e00", ":", "^"),
}
_PANEL = (4.8, 3.3)  # inches
_LEAD = Scale("True class minus best other class (error below 0)")

# Curves of the pooled test predictions. The test rows must include at least two classes.


def roc(result: Comparison) -> Figure:
    """Draw the ROC curves. A dot marks each model's threshold, if it was set for a target sensitivity."""
    figure, ax = _square("1 − specificity", "Sensitivity" + _of_class(result, "for"))
    ax.plot([0, 1], [0, 1], **_GUIDE)
    for model, outcome in tables.outcomes(result).items():
        found = metrics_of(outcome)
        line = _lines(result)[model]
        label = f"{MODELS[model]}, AUC {found['roc_auc']:.3f}"
        ax.plot(*metrics.roc(result.pooled, model), label=label, **line)
        if result.settings["sensitivity"]:
            ax.plot(1 - found["specificity"], found["sensitivity"], marker="o", ms=8, mec="white", **line)
    ax.legend(loc="lower right", frameon=False)
    return figure


def precision_recall(result: Comparison) -> Figure:
    """Draw the precision-recall curves. The dotted line is the precision of guessing."""
    figure, ax = _square("Recall" + _of_class(result, "of"), "Precision")
    for model in tables.outcomes(result):
        recall, precision, average = metrics.precision_recall(result.pooled, model)
        label = f"{MODELS[model]}, average precision {average:.3f}"
        ax.plot(recall, precision, label=label, drawstyle="steps-post", **_lines(result)[model])
    truth, positive = result.pooled.truth, result.pooled.positive
    ax.axhline(1 / len(np.unique(truth)) if positive is None else float(np.mean(truth == positive)), **_GUIDE)
    ax.legend(loc="lower left", frameon=False)
    return figure


def calibration(result: Comparison) -> Figure:
    """Draw the calibration of the positive class, or else of the predicted class, with 95% intervals."""
    titles = "Probability of the predicted class", "Share of correct predictions"
    if result.settings["positive"] is not None:
        titles = "Probability" + _of_class(result, "of"), "Observed share"
    figure, ax = _square(*titles)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    for model in tables.outcomes(result):
        given, real, low, high = metrics.calibration(result.pooled, model).T
        line = _lines(result)[model]
        ax.plot(given, real, marker="o" if model == "usvm" else "s", ms=4, label=MODELS[model], **line)
        ax.vlines(
            given, np.minimum(low, real), np.maximum(high, real), color=line["color"], lw=0.8, alpha=0.6
        )
    ax.legend(loc="lower right", frameon=False)
    return figure


def _lines(result: Comparison) -> dict[str, dict[str, Any]]:
    """Return each model's line style. A model that is shown alone gets the solid line."""
    return _LINES if len(tables.outcomes(result)) > 1 else {"svm": _LINES["usvm"]}


def _of_class(result: Comparison, preposition: str) -> str:
    positive = result.settings["positive"]
    return ", mean over classes" if positive is None else f" {preposition} “{positive}”"


def _square(across: str, upward: str) -> tuple[Figure, Axes]:
    figure = Figure((4.2, 3.8), layout="constrained")
    ax = figure.subplots()
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    for axis, title in (ax.xaxis, across), (ax.yaxis, upward):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axis.label.set(**literal(title, 40))
    ax.spines[["top", "right"]].set_visible(False)
    return figure, ax


def trade_offs(result: Comparison) -> list[Figure]:
    """Plot the share of strangers accepted against that of known rows rejected, for each set of strangers."""
    rejection = result.rejection
    assert rejection is not None
    methods = tables.rejection_methods(result)
    strangers = list(tables.sets_of_strangers(rejection).items())
    reach = min(max(0.4, 2 * max(1 - rates.kept for _, rates in methods.values())), 1)
    figures = []
    for name, title in strangers[1:] or strangers:
        figure = Figure(_PANEL, layout="constrained")
        ax = figure.subplots()
        for method, (label, rates) in methods.items():
            color, dashes, marker = _METHODS[method]
            layer = 4 if method == "with_universum" else 3
            curve = rejection.curves[method]
            ax.plot(1 - curve["kept"], curve[name], color=color, ls=dashes, zorder=layer)
            dot: dict[str, Any] = {
                "marker": marker,
                "mec": "white",
                "ms": 8,
                "zorder": layer + 2,
                "clip_on": False,
            }
            ax.plot(1 - rates.kept, getattr(rates, name), color=color, ls=dashes, label=label, **dot)
        ax.axvline(rejection.reject_rate, color="#c3cad3", lw=1, label="Target reject rate")
        ax.set(xlim=(0, reach), xlabel="Known rows rejected", ylabel="Strangers accepted")
        ax.set_ylim(0, min(max(ax.get_ylim()[1], 0.05), 1))
        ax.set_title(title)
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_major_locator().set_params(steps=[1, 2, 5, 10], nbins=5)  # type: ignore[call-arg]
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize=9, loc="upper right")
        figures.append(figure)
    return figures


# Histograms of projections: SVM beside U-SVM, and held-out rows above training ones.


class Panel(NamedTuple):
    """One model's values for some labelled rows and a Universum.

    With two classes they are decision values. With more they are *leads*: a class's decision value minus the
    highest other one, for a labelled row's true class and for a Universum row's predicted class.
    """

    loss: str
    y: Array
    values: Array
    universum: Array


def histogram_grid(result: Comparison, pyplot: bool = False) -> Figure:
    """Draw all the histogram panels in one figure."""
    n_columns = 2 if result.universums else 1
    size = (n_columns * _PANEL[0], 2 * _PANEL[1] + 0.3)
    if pyplot:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=size, layout="constrained")
    else:
        figure = Figure(size, layout="constrained")
    _draw_histograms(result, figure.subplots(2, n_columns, squeeze=False).tolist())
    if (name := result.evidence[0].shown) is not None:
        unchosen = "" if result.search.best_universum_ else " (not chosen)"
        figure.suptitle("").set(**literal(f"Universum{unchosen}: {name}", 70))
    return figure


def histogram_panels(result: Comparison) -> list[Figure]:
    """Draw each histogram panel as a separate figure, so that a narrow page can stack them."""
    n_columns = 2 if result.universums else 1
    figures = [[Figure(_PANEL, layout="constrained") for _ in range(n_columns)] for _ in range(2)]
    _draw_histograms(result, [[figure.subplots() for figure in row] for row in figures])
    return [figure for row in figures for figure in row]


def pooled(result: Comparison) -> list[Measurement]:
    """Return the stored draws whose decision values are comparable with the first draw's."""

    def kind(draw: Measurement) -> tuple[Any, ...]:
        shown_loss = draw.shown_model and draw.shown_model.loss
        return draw.search.classes_.tolist(), draw.projection.model.loss, draw.shown, shown_loss

    return [draw for draw in result.evidence if kind(draw) == kind(result.evidence[0])]


def panels(result: Comparison) -> dict[str, dict[str, Panel]]:
    """Return the panels, keyed by "held-out" or "training", and then by "svm" or "usvm".

    A held-out panel pools the comparable draws. A training panel shows only the first draw.
    """
    draws = [_panels_of(result, measurement) for measurement in pooled(result)]
    held_out = {}
    for name, (_, first) in draws[0].items():
        own = [draw[name][1] for draw in draws]
        y, values = (np.concatenate([getattr(panel, column) for panel in own]) for column in ("y", "values"))
        held_out[name] = first._replace(y=y, values=values)
    return {"held-out": held_out, "training": {name: pair[0] for name, pair in draws[0].items()}}


def _panels_of(result: Comparison, draw: Measurement) -> dict[str, tuple[Panel, Panel]]:
    """Return two panels for each model: the training rows with the Universum, and the test rows."""
    classes = draw.search.classes_
    train = result.experiment.task.labelled.take(draw.partition.train).of_classes(classes)
    test = result.experiment.tested.take(draw.partition.test)
    projections = {"svm": draw.projection}
    if draw.shown is not None and (usvm := draw.shown_model) is not None:
        # Only this figure needs the U-SVM's projection, so `measure` does not compute it.
        encoding = Encoding(preprocessor_of(usvm.transformers), train)
        universums = project(usvm, encoding, Candidates((draw.candidates[draw.shown],)), draw.partition.seed)
        decisions = decide(usvm, encoding.labelled.X), decide(usvm, encoding(test).X)
        projections["usvm"] = Projection(usvm, *decisions, universums)

    def panel(loss: str, y: Array, decisions: Array, universum: Array) -> Panel:
        if len(classes) == 2:
            return Panel(loss, y, decisions, universum)
        own = leads(decisions)[np.arange(len(y)), np.searchsorted(classes, y)]
        return Panel(loss, y, own, leads(universum).max(axis=1))

    is_known, found = np.isin(test.y, classes), {}
    for name, (model, on_train, on_test, universums) in projections.items():
        assert on_test is not None
        universum = on_train[:0] if draw.shown is None else universums[draw.shown]
        held_out = panel(model.loss, test.y[is_known], on_test[is_known], on_train[:0])
        found[name] = panel(model.loss, train.y, on_train, universum), held_out
    return found


def _draw_histograms(result: Comparison, axes: Sequence[Sequence[Axes]]) -> None:
    """Draw the panels with a common x range. The panels of a row also share their bins and y range."""
    grid = panels(result)
    classes = result.search.classes_
    everything = [panel for row in grid.values() for panel in row.values()]
    labelled = np.concatenate([panel.values for panel in everything])
    low, high = histogram.limits(labelled, [panel.universum for panel in everything])
    if len(classes) > 2:  # leads are mostly positive, and have no margins to show
        low, high = max(low, min(labelled.min(), 0) - 0.1), min(high, labelled.max() + 0.1)
    for (rows, by_model), row in zip(grid.items(), axes, strict=True):
        bins = int(np.clip(3 * np.sqrt(len(by_model["svm"].y)), 20, 40))
        edges = histogram.bin_edges(low, max(high, low + 0.2), bins)
        if len(classes) > 2:  # put an edge at 0, so that no bin mixes correct and wrong predictions
            edges = np.append(edges, 2 * edges[-1] - edges[-2]) - (edges[1] - edges[0]) / 2
        for (model, panel), ax in zip(by_model.items(), row, strict=True):
            histogram.draw_histograms(ax, _series(panel, classes), edges)
            histogram.draw_frame(ax, edges, Scale.of(panel.loss, 2) if len(classes) == 2 else _LEAD)
            ax.set_title(f"{MODELS[model]}, {rows} rows")
        top = max(ax.get_ylim()[1] for ax in row)
        for ax in row:
            ax.set_ylim(0, top)


def _series(panel: Panel, classes: Array) -> list[histogram.Series]:
    universum = ("Universum", panel.universum, histogram.UNIVERSUMS[0])
    if len(classes) > 2:
        return [("All classes", panel.values, histogram.NEGATIVE), universum]
    positive = panel.y == classes[1]
    return [
        (str(classes[0]), panel.values[~positive], histogram.NEGATIVE),
        (str(classes[1]), panel.values[positive], histogram.POSITIVE),
        universum,
    ]
