"""`OpenSetClassifier`: an estimator names the class, and a rejector decides whether to."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError, warn
from usvm._estimators.classifier import Wrapper, chained, model_of, steps_of
from usvm._estimators.inputs import as_seed
from usvm._estimators.parameters import check_parameters
from usvm._estimators.state import put_estimator, take_estimator
from usvm._estimators.wrapper import WithUniversum
from usvm._evaluation.encoding import Encoding
from usvm._evaluation.screening import UniversumWarning, screened
from usvm._evaluation.threshold import KnownScores, ThresholdWarning
from usvm._examples import Examples
from usvm._model.labels import unknown_label
from usvm._model.model import Model
from usvm._open_set import inner
from usvm._open_set.fitting import Formula
from usvm._open_set.new_rows import fit_rejector, separation, units_of_class
from usvm._open_set.thinning import thinned
from usvm._state import State
from usvm._task.task import Task, pile_of
from usvm._types import Array, RawRows


@dataclass(eq=False, repr=False)
class OpenSetClassifier(MetaEstimatorMixin, Wrapper):  # type: ignore[misc]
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
    unlabelled_share_ : float or None
        The estimated share of the pile that is of the classes. None with no pile.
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

    estimator: Any = None
    _: KW_ONLY
    reject_rate: float = 0.05
    unknown: Any = None
    preprocessor: Any = None
    random_state: Any = None
    _thresholds = cast(Array | None, None)  # for other rates, in one that was fitted or stored with them

    def fit(
        self,
        X: RawRows,
        y: Any,
        *,
        X_universum: Any = None,
        groups: Any = None,
        groups_universum: Any = None,
        X_unlabelled: RawRows = None,
        groups_unlabelled: Any = None,
    ) -> Self:
        """Fit the estimator and the model that rejects, and set the threshold.

        Parameters
        ----------
        X : array, sparse matrix, data frame, or what the preprocessor takes
            The labelled rows.
        y : array
            Their labels, of one class or more.
        X_universum : rows or dict, default=None
            Rows of no class. Rejection uses all real rows, also those that the estimator holds itself.
        groups : array, default=None
            Rows of one group are held out together, so that the rate holds for new groups.
        groups_universum : array or dict, default=None
            The groups of the Universum's rows, which are held out with their labelled ones.
        X_unlabelled : rows, default=None
            The pile: rows of which some are of the classes and some are not. Rejection learns from both
            sides, and so does an estimator of this package.
        groups_unlabelled : array, default=None
            The groups of the pile's rows.

        Returns
        -------
        OpenSetClassifier
            Itself.
        """
        with self._fitting():
            check_parameters(self.get_params(deep=False))
            seed, labelled = as_seed(self.random_state), Examples.labelled("X", X, y, groups=groups)
            unknown_label(labelled.classes, self.unknown)
            estimator = inner.assembled(self.estimator, self.preprocessor, seed)
            if X_universum is None and isinstance(self.estimator, WithUniversum):
                X_universum = self.estimator.X_universum
            candidates = inner.candidates_for(estimator, X_universum, groups_universum)
            task = Task.of(labelled, candidates, pile=pile_of(X_unlabelled, groups_unlabelled))
            preprocessors = inner.preprocessors_of(estimator, labelled)
            task = task.with_copies(preprocessors[0]) if groups is None else task
            task = screened(task.with_distinct_pile(preprocessors[0]), preprocessors[0])
            for note in task.suspicions:
                warn(UniversumWarning(note))
            given = {"X_universum": X_universum, "groups_universum": groups_universum}
            fitted = inner.fitted(estimator, task, seed, **given) if len(labelled.classes) > 1 else None
            fit_rejection(self, task, fitted, preprocessors, seed)
        return self

    def _offers(self, method: str) -> bool:
        is_default = self.estimator is None and not hasattr(self, "estimator_")
        return method == "score_samples" or is_default or super()._offers(method)

    def _model(self, plain: bool) -> Model:
        if self.estimator_ is not None:
            model = model_of(self.estimator_, plain)
        else:
            steps = [] if self.preprocessor_ is None else steps_of(self.preprocessor_)
            model = Model(self.classes_, transformers=tuple(steps))
        return model._replace(
            rejector=self.rejector_,
            threshold=self.threshold_,
            unknown=self.unknown_,
            thresholds=self._thresholds,
        )

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state: State = self.rejector_.__usvm_state__()
        settings = {name: getattr(self, name) for name in ("reject_rate", "unknown", "random_state")}
        put_estimator(state, self, settings)
        state.about |= {"threshold": self.threshold_, "reject_interval": list(self.reject_interval_)}
        if self._thresholds is not None:
            state.arrays["thresholds"] = self._thresholds
        if self.unlabelled_share_ is not None:
            state.about["unlabelled_share"] = self.unlabelled_share_
        if self.estimator_ is not None:
            state.parts["model"] = self.estimator_
        elif self.preprocessor_ is not None:
            state.parts["preprocessor"] = self.preprocessor_
        state.about["unknown"] = self.unknown_
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model: Self = take_estimator(state, cls)
        plain = state.plain.model
        model.rejector_, model.unknown_ = plain.rejector, plain.unknown
        model.threshold_, model._thresholds = plain.threshold, plain.thresholds
        low, high = map(float, state.about["reject_interval"])
        model.reject_interval_, model.unlabelled_share_ = (low, high), state.about.get("unlabelled_share")
        if len(model.classes_) > 1:
            model.estimator_ = state.parts["model"]
            model.estimator = clone(model.estimator_)
            model.preprocessor_ = chained(model_of(model.estimator_).transformers)
        else:
            model.estimator_, model.preprocessor_ = None, state.parts.get("preprocessor")
            model.preprocessor = clone(model.preprocessor_, safe=False)
        return model


def fit_rejection(
    model: OpenSetClassifier, task: Task, fitted: Any, preprocessors: list[Any], seed: int
) -> KnownScores:
    """Complete the model around a fitted estimator; or with one class None, and one of the preprocessors."""
    model._note_features(task.labelled.X)
    model.estimator_, model.classes_ = fitted, task.labelled.classes
    model.unknown_ = unknown_label(model.classes_, model.unknown)
    if fitted is not None and (read := model_of(fitted).reader) is not None:
        task = task.mapped(lambda rows: replace(rows, X=read(rows.X)[0]))
    whole, task = task.labelled, thinned(task, seed)
    if fitted is None:
        has_universum = any(map(len, task.pools))
        choices = [
            Encoding.fit(one, whole, task.pile).preprocessor
            for one in preprocessors[: None if has_universum else 1]
        ]
    elif np.array_equal((named := model_of(fitted)).classes, model.classes_):
        choices = [chained(named.transformers)]
    else:
        raise InputError(
            f"The estimator's classes are {named.classes.tolist()}, but the labels are "
            f"{model.classes_.tolist()}. A frozen estimator needs its own classes, and rows of a class of "
            "weight zero must be left out."
        )
    encodings = [Encoding(one, task.labelled) for one in choices]
    encoding = max(encodings, key=lambda one: separation(task, one)) if encodings[1:] else encodings[0]
    model.preprocessor_ = encoding.preprocessor
    model.rejector_, known, model.unlabelled_share_ = fit_rejector(task, encoding, Formula())
    model.threshold_, model._thresholds = float(known.threshold(model.reject_rate)), known.curve
    model.reject_interval_ = known.interval(model.reject_rate)
    known.warn_if_too_few(model.reject_rate)
    _warn_of_classes(model, whole)
    return known


def _warn_of_classes(model: OpenSetClassifier, rows: Examples) -> None:
    if len(lone := np.unique(rows.y[units_of_class(rows) == 1])):
        message = (
            f"reject_rate does not cover a class with only one {'row' if rows.groups is None else 'group'}: "
            f"more of its new rows will be turned away. That is so of {_some_of(lone)}."
        )
        warn(ThresholdWarning(message, "reject_rate"))
    if len(lifted := model.classes_[model.rejector_.lifts > 0]):
        message = (
            f"One threshold would turn away too many rows of {_some_of(lifted)}, so such rows now pass more "
            "easily, as do strangers near them. More labelled rows of that kind would help."
        )
        warn(ThresholdWarning(message))


def _some_of(labels: Array) -> str:
    return ", ".join(map(repr, labels[:5].tolist())) + (
        f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    )
