"""Explaining a prediction: the most similar labelled row, and the columns that matter most."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from usvm._features.columns import Columns
from usvm._features.scalers import Scaler
from usvm._model.calibration import by_class
from usvm._model.inputs import schema_of, table_step
from usvm._model.model import Answers, Model
from usvm._runtime.errors import InputError
from usvm._runtime.threads import chunks
from usvm._runtime.types import Array, Rows, canonical, is_sparse
from usvm._solver.kernels.kernel import BLOCK_ENTRIES
from usvm._solver.kernels.layout import ColumnLayout

_MOST_COLUMNS = 100  # in a wider table, only the columns that differ most between the classes are tried
_NAMED, _NOTABLE = 3, 0.2  # the most columns to name, and the share of the top effect that each needs
_USUAL = 0.1  # a sparse feature is 0 in the average row unless this share of the rows have it


class Explainer:
    """Explains a model's predictions. The constructor raises an error if the model cannot be explained."""

    def __init__(self, model: Model) -> None:
        if len(model.classes) < 2:
            raise InputError("Only a model of two or more classes can explain its answers.")
        if model.svm is None or model.svm.expansion.columns is not None:
            raise InputError(
                "Only usvm's own classifiers can explain their answers, and not with a precomputed kernel."
            )
        if model.exemplars is None:
            raise InputError(
                "The model does not record its labelled rows, so it cannot explain its answers. Retrain it."
            )
        self._model, self._columns = model, _features_by_column(model)
        self._kernel, self._exemplars = model.svm.expansion.kernel, model.exemplars
        self._names = model.exemplars.names or model.svm.support.tolist()
        self._rows = model.svm.expansion.support[: len(self._names)]

    @property
    def notes(self) -> list[str]:
        kept, labelled = len(self._names), self._exemplars.n_labelled
        if kept == labelled:
            return []
        return [
            f"The model stores only {kept:,} of the {labelled:,} labelled rows, so 'nearest' is the most "
            "similar of those."
        ]

    def reasons(self, answers: Answers) -> dict[str, Array]:
        """Return the column "nearest" and, for a table, the column "because"."""
        return {"nearest": self._nearest(answers)} | (
            {"because": self._because(answers)} if self._columns else {}
        )

    def _nearest(self, answers: Answers) -> Array:
        """The name of the most similar exemplar of each row's best class; blank if that class has none."""
        X, names = canonical(answers.encoded), np.full(len(answers.best), "", object)
        for code in np.intersect1d(answers.best, self._exemplars.codes):
            asking, members = (
                np.flatnonzero(answers.best == code),
                np.flatnonzero(self._exemplars.codes == code),
            )
            for part in chunks(len(asking), len(members), BLOCK_ENTRIES):
                found = members[self._likeness(X[asking[part]], self._rows[members]).argmax(axis=1)]
                names[asking[part]] = [self._names[place] for place in found]
        return names

    def _because(self, answers: Answers) -> Array:
        """Return, for each row, the columns that would weaken its prediction most if they were average."""
        X, firmness = canonical(answers.encoded), self._firmness(answers)
        names, before = list(self._tried), firmness(answers)
        falls = np.column_stack(
            [before - firmness(Answers(self._model, self._averaged(X, self._tried[name]))) for name in names]
        )
        reasons = []
        for own in falls:
            order = np.argsort(-own, kind="stable")[:_NAMED]
            reasons.append("; ".join(names[j] for j in order if own[j] > max(_NOTABLE * own.max(), 1e-9)))
        return np.array(reasons, object)

    def _likeness(self, X: Rows, members: Rows) -> Array:
        """Return similarities to `members`: by the adaptive kernel, or else by Euclidean distance."""
        if self._kernel.metric is not None:
            return self._kernel.call(*map(self._kernel.arguments, (X, members)))
        if not (is_sparse(X) or is_sparse(members)):  # centre the rows, or the products may lose precision
            X, members = X - members[0], members - members[0]
        parts = [X, members]
        layout = ColumnLayout.of(parts, centre=False)
        left, right = (layout.convert([part]) for part in parts)
        return np.asarray(2 * left.products(right) - right.norms)

    def _firmness(self, given: Answers) -> Callable[[Answers], Array]:
        """Return a function that measures how strongly other answers support the `given` predictions.

        The measure is the margin over the given runner-up class or, for a rejected row, minus the score.
        """
        rows, values = np.arange(len(given.best)), by_class(given.decisions).copy()
        values[rows, given.best] = -np.inf
        second = values.argmax(axis=1)

        def firmness(answers: Answers) -> Array:
            values = by_class(answers.decisions)
            margins = values[rows, given.best] - values[rows, second]
            return np.where(given.rejected, -answers.scores, margins) if given.rejected.any() else margins

        return firmness

    def _averaged(self, X: Rows, features: Array) -> Rows:
        if not is_sparse(X):
            averaged = X.copy()
            averaged[:, features] = self._average[features]
            return averaged
        is_kept = ~np.isin(np.arange(X.shape[1]), features)
        average = sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(self._average * ~is_kept)
        return canonical(X @ sparse.diags(1.0 * is_kept) + average)

    @cached_property
    def _average(self) -> Array:
        average = _mean(self._rows)
        if is_sparse(self._rows):
            average[
                np.bincount(self._rows.indices, minlength=len(average)) < _USUAL * self._rows.shape[0]
            ] = 0
        return average

    @cached_property
    def _tried(self) -> Mapping[str, Array]:
        if len(self._columns) <= _MOST_COLUMNS:
            return self._columns
        rows, codes = sparse.csr_matrix(self._rows), self._exemplars.codes
        between = np.var([_mean(rows[codes == code]) for code in np.unique(codes)], axis=0)
        variances = _mean(rows.power(2)) - _mean(rows) ** 2
        contrast = np.divide(between, variances, out=np.zeros(len(between)), where=variances > 0)
        ranked = sorted(self._columns.items(), key=lambda column: -contrast[column[1]].max(initial=0))
        return dict(ranked[:_MOST_COLUMNS])


def _features_by_column(model: Model) -> dict[str, Array]:
    """Map each column's name to its features' indices. The result is empty unless the input is a table.

    Many unnamed columns are assumed to be pixels, a spectrum or an embedding, and not a table.
    """
    if not all(isinstance(step, Columns | Scaler) for step in model.transformers):
        return {}  # another transformer may mix the columns
    schema, columns = schema_of(model), table_step(model)
    if len(schema.columns) < 2 or (not schema.named and schema.width > _MOST_COLUMNS):
        return {}
    if columns is None:
        return dict(zip(schema.columns, np.arange(schema.width)[:, None], strict=True))
    features = columns.features_by_column()
    return {name: features[j] for name, j in zip(schema.columns, columns.parser.used, strict=True)}


def _mean(rows: Rows) -> Array:
    return np.asarray(rows.sum(axis=0) / max(rows.shape[0], 1)).ravel()
