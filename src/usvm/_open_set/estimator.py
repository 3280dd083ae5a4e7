"""`OpenSetClassifier`: an estimator names the class, and a rejector decides whether to."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._errors import checking_input
from usvm._estimators import inputs
from usvm._estimators.state import put_estimator, take_estimator
from usvm._estimators.wrapper import WithUniversum, take_apart
from usvm._open_set import namer
from usvm._open_set.fitting import best_preprocessor, fit_rejector
from usvm._open_set.labels import unknown_label, with_unknown
from usvm._open_set.rejector import Rejector, Rule
from usvm._open_set.sample import Sample, thinned
from usvm._open_set.threshold import check_rate
from usvm._rows import ROW_FORM, as_rows, indexable
from usvm._state import State, require
from usvm._types import Array, RawRows
from usvm._universum import Candidates


def _inner_has(method: str) -> Any:
    def check(model: "OpenSetClassifier") -> bool:
        if hasattr(model, "estimator_"):
            return hasattr(model.estimator_, method)
        return model.estimator is None or hasattr(model.estimator, method)

    return check


class OpenSetClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that can answer "none of these".

    ``estimator`` names the class, and a least-squares model of the classes and the Universum decides whether
    to. Its threshold comes from held-out scores of the labelled rows, so no validation set is needed.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier, or a pipeline that ends in one. The default is ``UniversumSVCCV(universum="auto")``.
        Rejection sees the rows as its last step does. One that is fitted already goes in a
        ``sklearn.frozen.FrozenEstimator``.
    reject_rate : float, default=0.05
        The share of the known classes' rows that may be turned away, between 0 and 1.
    unknown : number or str, default=None
        The answer for a row that is turned away. By default -1 beside numbers (one below the least class if
        -1 is taken), and otherwise the first free one of ``"unknown"``, ``"unknown_"``, ...
    preprocessor : transformer or "auto", default=None
        Turns the rows and the Universum into numbers for both models. With ``"auto"`` the search chooses
        whether to standardise a table; with one class the Universum does.
    random_state : int, RandomState or None, default=None
        Seeds the thinning of many rows, and an estimator that has no seed of its own.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. ``unknown_`` is not among them.
    unknown_ : number or str
        The answer for a row that is turned away.
    threshold_ : float
        A row is turned away if its score is below this.
    reject_interval_ : tuple of float
        A 95% interval for the share of new rows of the classes that this model really turns away.
    estimator_ : classifier or None
        The fitted estimator, with any preprocessor. None if there is one class.
    preprocessor_ : transformer or None
        What the rows go through before they are scored.
    rejector_ : object
        The model that scores them.

    Examples
    --------
    >>> import numpy as np
    >>> from usvm import OpenSetClassifier
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(80, 2)) + np.repeat([[0, 0], [8, 0]], 40, axis=0)
    >>> y = np.repeat(["cat", "dog"], 40)
    >>> others = random.normal(size=(50, 2)) + [4, 5]
    >>> model = OpenSetClassifier(random_state=0).fit(X, y, X_universum=others)
    >>> model.predict([[0, 0], [8, 0], [4, 5], [-20, 9]]).tolist()
    ['cat', 'dog', 'unknown', 'unknown']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        reject_rate: float = 0.05,
        unknown: Any = None,
        preprocessor: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.reject_rate = reject_rate
        self.unknown = unknown
        self.preprocessor = preprocessor
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        first = self.estimator if self.preprocessor is None else self.preprocessor
        if hasattr(first, "__sklearn_tags__"):
            tags.input_tags = get_tags(first).input_tags
        return tags

    def fit(
        self, X: RawRows, y: Any, *, X_universum: Any = None, groups: Any = None, groups_universum: Any = None
    ) -> Self:
        """Fit the estimator and the model that rejects, and set the threshold.

        Parameters
        ----------
        X : array, sparse matrix, data frame, or what the preprocessor takes
            The labelled rows.
        y : array
            Their labels, of one class or more.
        X_universum : rows or dict, default=None
            Rows of no class. Of a dict, rejection uses all the real rows, and a search chooses as usual.
        groups : array, default=None
            Rows of one group are held out together, so that the rate holds for new groups.
        groups_universum : array or dict, default=None
            The groups of the Universum's rows, which are held out with their labelled ones.

        Returns
        -------
        OpenSetClassifier
            Itself.
        """
        with inputs.all_or_nothing(self):
            rate, seed = check_rate(self.reject_rate), inputs.as_seed(self.random_state)
            model = namer.assemble(self.estimator, self.preprocessor, seed)
            if X_universum is None and isinstance(self.estimator, WithUniversum):
                X_universum = self.estimator.X_universum
            X, y = indexable(X), inputs.as_labels(y)
            with checking_input():
                validate_data(self, X, skip_check_array=True)
                check_consistent_length(X, y, groups)
            self.classes_ = np.unique(y)
            self.unknown_ = unknown_label(self.classes_, self.unknown)
            universum = thinned(Candidates.of(X_universum, None, groups_universum), len(y), seed)
            if len(self.classes_) > 1:
                given = {"X_universum": X_universum, "groups": groups, "groups_universum": groups_universum}
                self.estimator_ = namer.fit(model, X, y, universum, **given)
                namer.check_classes(self.estimator_, self.classes_)
                preprocessors = [take_apart(self.estimator_)[0]]
            else:
                self.estimator_, preprocessors = None, namer.fit_preprocessors(model, X, y)
            sample = Sample.of(X, y, groups, universum, seed)
            self.preprocessor_ = best_preprocessor(sample, preprocessors)
            self.rejector_, known = fit_rejector(sample, self.preprocessor_, Rule())
            self.threshold_ = float(known.threshold(rate))
            self.reject_interval_ = known.interval(rate)
            known.warn_if_too_few(rate)
            sample.warn_of_lone_classes()
        return self

    def score_samples(self, X: RawRows) -> Array:
        """How much each row is like a known class. Rows below ``threshold_`` are turned away.

        Parameters
        ----------
        X : rows
            In the form of the training rows.

        Returns
        -------
        ndarray
            A score for each row.
        """
        rows = as_rows(self._preprocessed(X))
        return self.rejector_.scores(rows)

    def predict(self, X: RawRows) -> Array:
        """The class of each row, or ``unknown_``.

        Parameters
        ----------
        X : rows
            In the form of the training rows.

        Returns
        -------
        ndarray
            Of objects, if no other type holds both the classes and ``unknown_`` unchanged.
        """
        rows = self._preprocessed(X)
        rejected = self.rejector_.scores(as_rows(rows)) < self.threshold_
        if self.estimator_ is None:
            labels = np.repeat(self.classes_, len(rejected))
        else:
            labels = take_apart(self.estimator_)[1].predict(rows)
        return with_unknown(labels, rejected, self.unknown_)

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: RawRows) -> Array:
        """The estimator's decision values, whether a row is turned away or not.

        Parameters
        ----------
        X : rows
            In the form of the training rows.

        Returns
        -------
        ndarray
            One value for each row, positive for ``classes_[1]``, or with more classes one for each.
        """
        rows = self._preprocessed(X)
        return np.asarray(take_apart(self.estimator_)[1].decision_function(rows))

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: RawRows) -> Array:
        """The estimator's probabilities: of each class, given that the row belongs to one.

        Parameters
        ----------
        X : rows
            In the form of the training rows.

        Returns
        -------
        ndarray
            A column for each of ``classes_``.
        """
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict_proba(X))

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers. A row whose label is no class is right if it is turned away.

        Parameters
        ----------
        X : rows
            In the form of the training rows.
        y : array
            Their labels.
        sample_weight : array, default=None
            Each row's weight in the share.

        Returns
        -------
        float
            The accuracy.
        """
        answers, classes = self.predict(X).tolist(), set(self.classes_.tolist())
        with checking_input():
            check_consistent_length(answers, y, sample_weight)
        right = [
            answer == label if label in classes else answer not in classes
            for answer, label in zip(answers, np.asarray(y, dtype=object).ravel(), strict=True)
        ]
        return float(np.average(right, weights=sample_weight))

    def _preprocessed(self, X: RawRows) -> RawRows:
        check_is_fitted(self)
        with checking_input():
            if self.preprocessor_ is None:
                validate_data(self, X, reset=False, **ROW_FORM)
                return X
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.preprocessor_.transform(X)

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state = self.rejector_.__usvm_state__()
        settings = {name: getattr(self, name) for name in ("reject_rate", "unknown", "random_state")}
        put_estimator(state, self, settings)
        state.about |= {"threshold": self.threshold_, "reject_interval": list(self.reject_interval_)}
        if self.estimator_ is not None:
            state.parts["model"] = self.estimator_
        elif self.preprocessor_ is not None:
            state.parts["preprocessor"] = self.preprocessor_
        state.about["unknown"] = self.unknown_
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model: Self = take_estimator(state, cls)
        model.rejector_ = Rejector.__usvm_restore__(state)
        model.unknown_ = unknown_label(model.classes_, state.about["unknown"])
        model.threshold_ = float(state.about["threshold"])
        low, high = map(float, state.about["reject_interval"])
        model.reject_interval_ = low, high
        require(math.isfinite(model.threshold_), "threshold")
        require(len(model.rejector_.spans) == len(model.classes_), "codes")
        if len(model.classes_) > 1:
            model.estimator_ = state.parts["model"]
            require(np.array_equal(model.estimator_.classes_, model.classes_), "classes")
            model.estimator = clone(model.estimator_)
            model.preprocessor_ = take_apart(model.estimator_)[0]
        else:
            model.estimator_, model.preprocessor_ = None, state.parts.get("preprocessor")
            model.preprocessor = clone(model.preprocessor_, safe=False)
        last = model.preprocessor_[-1] if hasattr(model.preprocessor_, "steps") else model.preprocessor_
        width = model.n_features_in_ if last is None else last.n_features_out_
        require(state.about["width"] == width, "width")
        return model
