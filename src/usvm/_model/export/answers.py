"""The graph's outputs: everything that `Answers` computes from encoded rows, including the kernels."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from usvm._model.calibration import Calibration
from usvm._model.export.blocks import Block, products, squared_distances, squared_gaps, whole
from usvm._model.export.graph import DOUBLE, INT64, STRING, Value
from usvm._model.model import Model
from usvm._model.rejector import REMOTE, RIDGE, TINY, Rejector
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.metric import SQUASH, Metric, Weighting


def add_answers(model: Model, X: Sequence[Block]) -> None:
    graph, count = X[0].values.graph, len(model.classes)
    rule, rejector = model.rule, model.rejector
    expansion = model.svm.expansion if model.svm else None
    distances = _distances_from(X, expansion, rejector)
    # Where usvm refuses a row (NaN or infinity), the graph fails too, by looking up a label out of range.
    faults = zeros = reduce(add, (block.values.over_columns("Sum") for block in X)) * 0.0
    best: Any = 0
    probabilities = scores = None
    if expansion is not None:
        signs = np.array([-1.0, 1.0]) if count == 2 else np.ones(count)  # gives one column per class
        outputs = (_sums(expansion, X, distances.get("support"), zeros) + expansion.intercept) * signs
        decisions = outputs if rule.shift is None else outputs + rule.shift * signs
        best, faults = decisions.op("ArgMax", axis=1), faults + outputs.over_columns("Sum") * 0.0
        if rule.calibration is not None:
            probabilities = _probabilities(rule.calibration, outputs, best)
    if rejector is not None and rule.rejection is not None:
        scores = _scores(rejector, rule.rejection.lifts, distances["rejector"])
        best = graph.op("Where", scores.op("Less", rule.rejection.threshold), count, best)
    labels = labels_of(model)
    places = graph.op("Where", faults.op("IsNaN"), len(labels), best).op("Squeeze", [1])
    answers = graph.op("Gather", labels, places, name="a row has NaN or infinity that the model cannot fill")
    graph.output("label", answers, INT64 if labels.dtype.kind == "i" else STRING)
    if probabilities is not None:
        graph.output("probabilities", probabilities, DOUBLE, count)
    if scores is not None:
        graph.output("score", scores.op("Squeeze", [1]), DOUBLE)


def labels_of(model: Model) -> Array:
    """Return the classes and then any label for strangers: as integers if all are whole, else as strings."""
    labels = model.answers
    if all(type(label) in (int, float) and label == int(label) and abs(label) < 2**63 for label in labels):
        return np.array(list(map(int, labels)))
    return np.array(list(map(str, labels)))


def _probabilities(calibration: Calibration, values: Value, best: Value) -> Value:
    probabilities = (values * calibration.slope + calibration.offsets).op("Softmax", axis=1)
    if not calibration.agrees:
        return probabilities
    own = probabilities.op("GatherElements", best, axis=1)
    level = probabilities.op("GreaterOrEqual", own).as_double()
    mean = (probabilities * level).over_columns("Sum") / level.over_columns("Sum")
    return level * mean + (1.0 - level) * probabilities


def _scores(rejector: Rejector, class_lifts: Array, distances: Value) -> Value:
    """As `Rejector.scores`. Only the spans of the classes that some row needs are computed."""
    graph, count = distances.graph, len(rejector.spans)
    kernel = (distances * -rejector.outputs.kernel.gamma).op("Exp")
    values = kernel.columns(np.flatnonzero(rejector.in_system)) @ rejector.outputs.coefficients.T
    outputs, towards_centre = values.columns(np.arange(count)), values.columns([count])
    best, lifts = outputs.op("ArgMax", axis=1), graph.constant(class_lifts)
    needed = graph.op("Concat", best.op("Squeeze", [1]), np.flatnonzero(class_lifts), axis=0).op("Unique")
    members = [np.flatnonzero(rejector.codes == code) for code in range(count)]
    roots = [span.coordinates.coefficients.T.ravel() for span in rejector.spans]

    def with_class(place: Value, scores: Value) -> Value:
        code = needed.op("Gather", place).op("Unsqueeze", [0])
        own, lift = kernel.columns(_part(members, code)), lifts.op("Gather", code)
        size = own.op("Shape", start=1)
        root = _part(roots, code).op("Reshape", graph.op("Concat", size, size, axis=0))
        from_span = (1.0 - (own @ root).over_columns("SumSquare")).op("Max", TINY)
        higher = scores.op("Max", outputs.columns(code) + lift - from_span.op("Log"))
        return graph.op("Where", best.op("Equal", code).op("Or", lift.op("Greater", 0.0)), higher, scores)

    scores = graph.loop(needed.op("Size"), towards_centre - np.inf, with_class)
    from_centre = 1.0 - towards_centre * towards_centre / (rejector.centre + RIDGE)
    return scores + from_centre.op("Log") - (1.0 - towards_centre / REMOTE).op("Max", 0.0)


def _part(parts: list[Array], place: Value) -> Value:
    """Return the vector `parts[place]`, where `place` is known only when the graph runs."""
    graph, ends = place.graph, np.cumsum([0, *map(len, parts)])
    return graph.op(
        "Slice", np.concatenate(parts), *(graph.op("Gather", bounds, place) for bounds in (ends, ends[1:]))
    )


def _distances_from(
    X: Sequence[Block], expansion: Expansion | None, rejector: Rejector | None
) -> dict[str, Value]:
    """Return the squared distances from X to the "rejector" rows and, for an RBF SVM, its "support" rows."""
    sets = {"rejector": rejector.rows} if rejector else {}
    if expansion is not None and expansion.kernel.kind == "rbf" and expansion.coefficients.size:
        sets["support"] = expansion.support
    if rejector is None or not len(rejector.ignored):
        return dict(zip(sets, squared_distances(X, list(sets.values())), strict=True)) if sets else {}
    # The dates, which are in the first block, count only for the support rows.
    dates, (first, *rest) = rejector.ignored, X
    undated = [first * (1.0 * ~np.isin(np.arange(first.width), dates)), *rest]
    distances = dict(
        zip(sets, squared_distances(undated, list(map(rejector.seen_in, sets.values()))), strict=True)
    )
    if "support" in sets:
        own = Block(first.values.columns(dates), len(dates))
        distances["support"] += squared_distances([own], [sets["support"][:, dates]])[0]
    return distances


def _sums(expansion: Expansion, X: Sequence[Block], distances: Value | None, zeros: Value) -> Value:
    """Return the expansion's outputs without the intercepts. An RBF kernel uses the squared `distances`."""
    kernel = expansion.kernel
    if expansion.weights is not None:
        return products(X, expansion.weights)
    if not expansion.coefficients.size:
        return zeros
    if expansion.columns is not None:
        values = whole(X).columns(expansion.columns)
    elif kernel.metric is not None:
        values = _adaptive(kernel.metric, kernel.gamma, whole(X), expansion.support)
    elif distances is not None:
        values = (distances * -kernel.gamma).op("Exp")
    else:
        values = products(X, expansion.support) * kernel.gamma + kernel.coef0
        values = values.op("Tanh") if kernel.kind == "sigmoid" else values.op("Pow", float(kernel.degree))
    return values @ expansion.coefficients.T


def _adaptive(metric: Metric, gamma: float, X: Value, support: Rows) -> Value:
    """As `Metric.values`."""
    scores = ((X - metric.centre) / metric.scale).op("Clip", -1e100, 1e100)
    coordinates = [scores / (scores * scores / float(SQUASH**2) + 1.0).op("Sqrt")]
    if len(metric.ranked):  # ranks are interpolated linearly between the knots
        widths = np.diff(metric.knots)
        slopes = np.divide(np.diff(metric.ranks), widths, out=np.zeros(widths.shape), where=widths > 0)
        past = (X.columns(metric.ranked).op("Unsqueeze", [2]) - metric.knots[:, :-1]).op("Max", 0.0)
        coordinates.append(
            (past.op("Min", widths) * slopes).op("ReduceSum", [2], keepdims=0) + metric.ranks[:, 0]
        )
    own, others = X.graph.joined(coordinates), metric.coordinates(support)
    terms = [
        (distances * (-gamma / mean)).op("Exp")
        for weighting in metric.weightings
        for distances, mean in zip(_distances(weighting, own, others), weighting.means, strict=True)
    ]
    return sum(terms[1:], terms[0]) / 4.0


def _distances(weighting: Weighting, own: Value, others: Array) -> list[Value]:
    """The two distances of a weighting, before each is divided by its mean."""
    graph, rights = own.graph, weighting.split(others)
    shared = own.over_columns("Max") * np.zeros(len(others))
    lefts = [
        own.columns(places) * factors if len(places) else shared
        for places, factors in zip(weighting.places, weighting.factors, strict=True)
    ]
    if rights[0].shape[1]:
        shared = squared_gaps(lefts[0], rights[0])
    if not rights[1].shape[1]:
        return [shared, shared]
    ranks = graph.constant(rights[2].T)

    def add_column(column: Value, total: Value) -> Value:
        """Add one column's distances. All at once would take rows × support rows × columns of memory."""
        return total + (lefts[2].columns(column).op("Unsqueeze", [1]) - ranks.op("Gather", column)).op("Abs")

    return [shared + squared_gaps(lefts[1], rights[1]), graph.loop(rights[2].shape[1], shared, add_column)]
