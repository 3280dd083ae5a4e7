"""`Model`, which every fitted estimator holds, and `Answers`, which computes all of a model's predictions."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from usvm._model.rejector import Rejector
from usvm._model.rule import DecisionRule, best_class, n_functions, shifted, with_unknown
from usvm._runtime.checks import require, require_positions
from usvm._runtime.errors import InputError, warn
from usvm._runtime.types import Array, RawRows, Rows, canonical, is_finite
from usvm._solver.kernels.expansion import Expansion

if TYPE_CHECKING:
    from usvm._features.schema import Schema


@dataclass(frozen=True, eq=False)
class Svm:
    """The classifier's decision functions and the record of its fit. `UniversumSVC` documents the fields."""

    expansion: Expansion
    n_features: int  # after any transformers
    feature_names: list[str] | None
    estimator: str  # "UniversumSVC" or "RampUniversumSVC"
    parameters: dict[str, Any]  # that estimator's arguments, for refitting
    support: Array
    n_support: Array
    universum_support: Array
    n_universum: int
    n_iter: Array
    duality_gap: float
    unlabelled_support: Array | None = None
    objective_history: Array | None = None


@dataclass(frozen=True, eq=False)
class Exemplars:
    """The labelled rows that a model stores. They come first among its support vectors."""

    names: list[str] | None  # each row's id, line or file; None after a fit in Python
    codes: Array  # each row's class index
    n_labelled: int  # the number of labelled training rows; the hinge loss and landmarks keep only some


@dataclass(frozen=True, eq=False)
class Model:
    """A row goes through the `transformers` to the `svm` and any `rejector`. The `rule` then decides."""

    classes: Array
    n_features: int | None = None  # of the input; None for a list of texts or images
    feature_names: list[str] | None = None
    transformers: tuple[Any, ...] = ()  # plain `Columns`, `Items` and `Scaler`s, or a user's own transformers
    svm: Svm | None = None  # None with one class
    rejector: Rejector | None = None
    rule: DecisionRule = field(default_factory=DecisionRule)
    n_outer_transformers: int = 0  # how many came before an `OpenSetClassifier` in a pipeline
    schema: "Schema | None" = None  # how to read files, for a model from `usvm train`
    exemplars: Exemplars | None = None
    # Another package's fitted classifier, in place of the `svm`. Such a model cannot be stored.
    foreign: Any = None

    def answer(self, X: RawRows, unseen: Array | None = None) -> "Answers":
        """`X` has only the feature columns, as from `read_rows`. `unseen` is as in `Expansion.decision`."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return Answers(self, X, unseen)

    def parameter(self, name: str, default: Any = None) -> Any:
        """Return a parameter of the classifier, whether that is usvm's own or `foreign`."""
        return self.svm.parameters.get(name, default) if self.svm else getattr(self.foreign, name, default)

    @property
    def loss(self) -> str:
        """The loss of the classifier's last stage, which sets the scale of the decision values."""
        if self.parameter("multi_class") == "stacked" and len(self.classes) > 2:
            return "logistic"
        loss = self.parameter("loss")
        return loss if loss in ("squared", "logistic") else "hinge"

    @property
    def answers(self) -> list[Any]:
        """Every label that the model can predict: the classes, and then any label for strangers."""
        rejection = self.rule.rejection
        return [*self.classes.tolist(), *([] if rejection is None else [rejection.unknown])]

    def without_rejection(self) -> Self:
        return replace(self, rejector=None, rule=replace(self.rule, rejection=None), n_outer_transformers=0)

    def with_own_cache(self) -> Self:
        """Return a copy that does not share the cached form of the support vectors that prediction builds."""
        return replace(self, svm=self.svm and replace(self.svm, expansion=replace(self.svm.expansion)))

    def at_reject_rate(self, rate: float) -> Self:
        """Return the model with the threshold that training would have set for this rate."""
        if not (isinstance(rate, Real) and 0 < float(rate) < 1):
            raise InputError(
                f"reject_rate must be a share between 0 and 1, such as 0.05 for 5%; got {rate}.",
                "reject_rate",
            )
        rejection = self.rule.rejection
        if rejection is None or rejection.curve is None:
            lack = "does not reject rows" if rejection is None else "was stored with one threshold only"
            raise InputError(
                f"The model {lack}. Retrain it once with reject_rate. You can then choose any rate when you "
                "predict.",
                "reject_rate",
            )
        reached = np.clip(rate, rejection.curve[0, 0], rejection.curve[0, -1])
        if abs(reached - rate) > 1e-9:
            warn(
                UserWarning(
                    f"The model was trained on too few labelled rows for a reject rate of {rate:g}. Expect "
                    f"it to reject about {reached:.1%} of the rows of its classes."
                )
            )
        threshold = float(np.interp(rate, *rejection.curve))
        return replace(
            self, rule=replace(self.rule, rejection=replace(rejection, rate=rate, threshold=threshold))
        )

    def check(self) -> None:
        """Check that the parts of a stored model are valid, and consistent with each other."""
        classes, svm, width = self.classes, self.svm, self.n_features
        require(classes.ndim == 1 and len(np.unique(classes)) == len(classes) > 0, "classes")
        require(self.feature_names is None or len(self.feature_names) == width, "feature_names")
        require((svm is not None) == (len(classes) > 1) and self.foreign is None, "svm")
        require(
            (self.rejector is None) == (self.rule.rejection is None) and (svm or self.rejector), "rejector"
        )
        require(0 <= self.n_outer_transformers <= len(self.transformers), "n_outer_transformers")
        self.rule.check(classes)
        for transformer in self.transformers:
            transformer.check()
            require(width in (None, transformer.n_features_in_), "n_features")
            width = transformer.n_features_out_
        if width is None or width < 1:
            raise ValueError("it takes no features.")
        if svm is not None:
            require(svm.estimator in ("UniversumSVC", "RampUniversumSVC"), svm.estimator)
            require(svm.n_features == width, "n_features")
            require(svm.feature_names is None or len(svm.feature_names) == width, "feature_names")
            svm.expansion.check(width)
            require(len(svm.support) <= svm.expansion.coefficients.shape[1], "support")
            require(len(svm.expansion.intercept) == n_functions(classes), "coefficients")
        if self.rejector is not None:
            self.rejector.check(len(classes), width)
        if self.exemplars is not None:
            require_positions(self.exemplars.codes, "exemplars", len(classes), ascending=False)
            names, n_support = self.exemplars.names, 0 if svm is None else len(svm.support)
            require(
                len(self.exemplars.codes) == n_support and (not names or len(names) == n_support), "exemplars"
            )


class Answers:
    """A model's predictions for rows that its transformers have encoded. Each is computed on demand."""

    def __init__(self, model: Model, encoded: RawRows, unseen: Array | None = None) -> None:
        self._model, self.encoded, self._unseen = model, encoded, unseen

    @property
    def decisions(self) -> Array:
        """The decision values: one for each row, positive for the second of two classes; or one per class."""
        return shifted(self._outputs, self._model.rule.shift)

    @property
    def probabilities(self) -> Array:
        """Each class's probability, given that the row belongs to some class."""
        calibration = self._model.rule.calibration
        if calibration is None:
            return np.asarray(self._model.foreign.predict_proba(self.encoded))
        return calibration.probabilities(self._outputs)

    @cached_property
    def scores(self) -> Array:
        """Each row's rejection score. Higher means more like a known class."""
        rejector, rejection = self._model.rejector, self._model.rule.rejection
        assert rejector is not None
        assert rejection is not None
        return rejector.scores(self._rows(rejector.rows.shape[1]), rejection.lifts, self._unseen)

    @cached_property
    def best(self) -> Array:
        """The index of each row's best class, even if the row is rejected."""
        return best_class(self.decisions) if len(self._model.classes) > 1 else np.zeros(len(self.scores), int)

    @cached_property
    def rejected(self) -> Array:
        rejection = self._model.rule.rejection
        return np.zeros(len(self.best), bool) if rejection is None else self.scores < rejection.threshold

    @property
    def labels(self) -> Array:
        """Each row's predicted class, or the label for strangers if the row is rejected."""
        model, rejection = self._model, self._model.rule.rejection
        if model.foreign is None:
            labels = model.classes[self.best]
        else:
            labels = np.asarray(model.foreign.predict(self.encoded))
        return labels if rejection is None else with_unknown(labels, self.rejected, rejection.unknown)

    @cached_property
    def _outputs(self) -> Array:
        svm = self._model.svm
        if svm is None:
            return np.asarray(self._model.foreign.decision_function(self.encoded))
        if (
            svm.feature_names
            and list(getattr(self.encoded, "columns", svm.feature_names)) != svm.feature_names
        ):
            raise InputError("The feature names of X must be those of training, in the same order.")
        outputs = svm.expansion.decision(self._rows(svm.n_features), self._unseen)
        return outputs[:, 0] if len(self._model.classes) == 2 else outputs

    def _rows(self, width: int) -> Rows:
        rows = canonical(self.encoded)
        if len(rows.shape) != 2:
            raise InputError("X must be a table with one row for each case, even if there is only one case.")
        if rows.shape[1] != width:
            raise InputError(f"X has {rows.shape[1]} features, but the model was trained on {width}.")
        if not is_finite(rows):
            raise InputError("X contains NaN or infinity, which only a preprocessor can fill.")
        return rows
