"""The one fitted model, and the one way from rows to what it says of them."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from usvm._errors import InputError
from usvm._kernels.expansion import Expansion
from usvm._model.calibration import Calibration
from usvm._model.exemplars import Exemplars
from usvm._model.labels import labels_for, with_unknown
from usvm._types import Array, RawRows, Rows, canonical, is_finite

if TYPE_CHECKING:
    from usvm._model.rejector import Rejector


class Model(NamedTuple):
    """What `model_of` finds in any fitted estimator."""

    classes: Array
    # The last step, with its parameters; None with one class. It is asked only if there is no expansion.
    classifier: Any = None
    expansion: Expansion | None = None
    calibration: Calibration | None = None
    transformers: tuple[Any, ...] = ()  # that turn features into rows of numbers, in order
    rejector: "Rejector | None" = None
    threshold: float = -np.inf  # a row whose score is below it is turned away
    unknown: Any = None  # the answer for such a row
    # From rows as they stand in the user's files to the arguments of `Answers`, for a model of the command.
    reader: Callable[[RawRows], tuple[RawRows, Array]] | None = None
    thresholds: Array | None = None  # two lines: rising reject rates, and the threshold for each
    exemplars: Exemplars | None = None

    @property
    def loss(self) -> str:
        """That of the last step, which sets the decision values' unit."""
        if getattr(self.classifier, "multi_class", None) == "stacked" and len(self.classes) > 2:
            return "logistic"
        loss = getattr(self.classifier, "loss", None)
        return loss if loss in ("squared", "logistic") else "hinge"

    def answer(self, X: RawRows) -> "Answers":
        return Answers(self, X) if self.reader is None else Answers(self, *self.reader(X))


class Answers:
    """What a model says of some rows. They are encoded once, and the rest is computed when it is asked for.

    `unseen` is as in `Expansion.decision`.
    """

    def __init__(self, model: Model, features: RawRows, unseen: Array | None = None) -> None:
        for transformer in model.transformers:
            features = transformer.transform(features)
        self._model, self._unseen, self.encoded = model, unseen, features

    @cached_property
    def decisions(self) -> Array:
        """One for each row, positive for the second of two classes; or with more classes one for each."""
        model = self._model
        if model.expansion is None:
            return np.asarray(model.classifier.decision_function(self.encoded))
        values = model.expansion.decision(self._rows(), self._unseen)
        return values[:, 0] if len(model.classes) == 2 else values

    @property
    def probabilities(self) -> Array:
        """Of each class, given that the row belongs to one."""
        if self._model.calibration is None:
            return np.asarray(self._model.classifier.predict_proba(self.encoded))
        return self._model.calibration.probabilities(self.decisions)

    @cached_property
    def scores(self) -> Array:
        """How much each row is like a known class."""
        assert self._model.rejector is not None
        return self._model.rejector.scores(self._rows(), self._unseen)

    @cached_property
    def best(self) -> Array:
        """The place of each row's class, even if the row is turned away."""
        count = len(self._model.classes)
        return labels_for(self.decisions, np.arange(count)) if count > 1 else np.zeros(len(self.scores), int)

    @cached_property
    def rejected(self) -> Array:
        model = self._model
        return np.zeros(len(self.best), bool) if model.rejector is None else self.scores < model.threshold

    @property
    def labels(self) -> Array:
        """Each row's class, or the model's `unknown` if it is turned away."""
        model = self._model
        if model.expansion is None and model.classifier is not None:
            labels = np.asarray(model.classifier.predict(self.encoded))
        else:
            labels = model.classes[self.best]
        return labels if model.rejector is None else with_unknown(labels, self.rejected, model.unknown)

    def _rows(self) -> Rows:
        rows = canonical(self.encoded)
        if not is_finite(rows):
            raise InputError("X contains NaN or infinity, which only a preprocessor can fill.")
        return rows
