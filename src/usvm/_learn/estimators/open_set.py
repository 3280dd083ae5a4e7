"""`OpenSetClassifier`: an estimator predicts the class, and a rejector decides whether to reject the row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

from sklearn.base import MetaEstimatorMixin

from usvm._features.steps import preprocessor_of
from usvm._learn.estimators import inner
from usvm._learn.estimators.classifier import Wrapper
from usvm._learn.estimators.holding import estimator_holding
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._learn.estimators.wrapper import WithUniversum
from usvm._learn.prepare import prepare
from usvm._learn.screening import UniversumWarning
from usvm._learn.settings import RejectionSettings, as_seed, check_parameters
from usvm._learn.task.notes import on_seen_rows
from usvm._learn.task.task import (
    Task,
    check_held_out_rows,
    held_out_rows,
    labelled_and_pile,
    pile_of,
    validation_sets,
)
from usvm._learn.train import pile_counts, train
from usvm._model.model import Model
from usvm._runtime.errors import warn
from usvm._runtime.types import RawRows


@dataclass(eq=False, repr=False)
class OpenSetClassifier(MetaEstimatorMixin, Wrapper):  # type: ignore[misc]
    """A classifier that can answer "none of these".

    ``estimator`` predicts the class. A second model, fitted by least squares to the classes and the
    Universum, rejects strangers: rows that belong to no class. Its threshold comes from cross-validated
    scores of the labelled rows. If real traffic differs from those rows, a few dozen validation rows correct
    the threshold.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier, or a pipeline that ends in one. The default is ``UniversumSVCCV(universum="auto")``.
        Rejection uses the same features as the pipeline's last step. Wrap an estimator that is already fitted
        in ``sklearn.frozen.FrozenEstimator``.
    reject_rate : float or "auto", default=0.05
        The share of the known classes' rows that may be rejected, between 0 and 1. ``"auto"`` chooses the
        threshold that makes the fewest mistakes, and needs a pile, or validation rows that include strangers.
    unknown : number or str, default=None
        The label for a rejected row. With numeric labels the default is -1, or one below the smallest label
        if -1 is a class. Otherwise it is the first of ``"unknown"``, ``"unknown_"``, ... that is not a class.
    preprocessor : transformer or "auto", default=None
        Turns the rows and the Universum into numbers for both models. With ``"auto"`` the search chooses
        whether to standardise a table. With one class there is no search, and the scaling that best separates
        the Universum is used.
    random_state : int, RandomState or None, default=None
        Seeds the subsampling of large data sets, and an estimator that has no seed of its own.
    class_names : bool or dict, default=True
        With raw texts, the words of each label are used as an extra training row of its class, unless the
        labelled rows show that the names are uninformative. A dict maps any of the labels to descriptions,
        and is always used.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. ``unknown_`` is not among them.
    unknown_ : number or str
        The label for a rejected row.
    threshold_ : float
        A row is rejected if its score is below this.
    reject_rate_ : float
        The share of the known classes' rows that the threshold aims to reject.
    reject_interval_ : tuple of float
        A 95% confidence interval for the share that is really rejected. Without validation rows, the interval
        holds for traffic that resembles the labelled rows, and is wider if the pile seems to differ from
        them.
    trade_off_ : pandas.DataFrame or None
        For a few values of ``reject_rate``, the ``threshold`` and the share of strangers accepted
        (``let_through``). If there is a pile but no labelled stranger, that share is unknown, and the table
        has the share of all new rows that are rejected (``traffic_rejected``) instead. None if there is
        neither a pile nor a stranger, and in a loaded model.
    unlabelled_counts_ : pandas.DataFrame or None
        For each class and for ``unknown_``, an ``estimate`` of its number of rows in the pile, and the
        ``low`` and ``high`` ends of a 95% confidence interval. None without validation rows, and in a loaded
        model.
    unlabelled_share_ : float or None
        The estimated share of the pile that belongs to the classes. None without a pile.
    estimator_ : classifier or None
        The fitted estimator, with any preprocessor. None if there is one class.
    preprocessor_ : transformer or None
        The transformer that is applied to rows before they are scored.
    rejector_ : object
        The model that scores rows for rejection.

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
    reject_rate: float | Literal["auto"] = 0.05
    unknown: Any = None
    preprocessor: Any = None
    random_state: Any = None
    class_names: Any = True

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
        X_val: RawRows = None,
        y_val: Any = None,
    ) -> Self:
        """Fit the estimator and the model that rejects, and set the threshold.

        Parameters
        ----------
        X : array, sparse matrix, data frame, or what the preprocessor takes
            The labelled rows.
        y : array
            Their labels, of one class or more. Among text labels, -1 marks an unlabelled row, which joins the
            pile.
        X_universum : rows or dict, default=None
            Rows of no class. Rejection uses all real Universum rows, including any that the estimator holds.
        groups : array, default=None
            Rows of the same group are held out together, so that ``reject_rate`` holds for new groups.
        groups_universum : array or dict, default=None
            The groups of the Universum's rows. These rows are held out with their group's labelled rows.
        X_unlabelled : rows, default=None
            The pile: unlabelled rows, a mixture of the classes and strangers. Rejection learns from both
            parts, and so does ``estimator`` if it is one of usvm's.
        groups_unlabelled : array, default=None
            The groups of the pile's rows.
        X_val, y_val : rows and labels, default=None
            A random sample of real traffic, in which a label that is not a class marks a stranger. These rows
            set the threshold, and calibrate a search's probabilities. To train on them too, also give them in
            ``X`` and ``X_universum``: each is then scored by a model that was not trained on it.

        Returns
        -------
        OpenSetClassifier
            This estimator, fitted.
        """
        with self._fitting():
            check_parameters(self.get_params(deep=False))
            seed = as_seed(self.random_state)
            pile = pile_of(X_unlabelled, groups_unlabelled)
            labelled, pile = labelled_and_pile(X, y, groups=groups, pile=pile, fewest_classes=1)
            estimator = inner.assembled(self.estimator, self.preprocessor, seed)
            if X_universum is None and isinstance(self.estimator, WithUniversum):
                X_universum = self.estimator.X_universum
            candidates = inner.candidates_for(estimator, X_universum, groups_universum)
            validation = held_out_rows("val", X_val, y_val, has_strangers=True)
            task = Task.of(labelled, candidates, pile=pile, **validation_sets(validation, labelled.classes))
            check_held_out_rows(task, "reject_rate")  # before anything is encoded
            settings = inner.settings_of(estimator)
            names = getattr(settings, "class_names", True) if self.class_names is True else self.class_names
            prepared = prepare(
                task,
                inner.preprocessor_in(estimator),
                getattr(settings, "class_weight", None),
                class_names=names,
            )
            rejection = RejectionSettings(self.reject_rate, self.unknown, self.random_state)
            if len(labelled.classes) == 1:
                trained, fitted = train(prepared, None, rejection), None
            elif settings is None:
                fitted = inner.fitted(estimator, prepared, seed, X_universum, groups_universum)
                trained = train(prepared, inner.model_around(fitted, prepared), rejection)
            elif isinstance(settings, UniversumSVCCV):
                trained = train(prepared, settings, rejection)
                fitted = settings._hold_search(trained)
            else:
                trained = train(prepared, settings, rejection)
                fitted = estimator_holding(trained.model.without_rejection())
            seen = map(UserWarning, on_seen_rows(prepared.task))
            for note in [*seen, *map(UniversumWarning, trained.suspicions), *trained.notes]:
                warn(note)
            self._hold_around(trained.model, fitted)
            self.trade_off_, self.unlabelled_counts_ = trained.trade_off(), pile_counts(trained, prepared)
            return self

    def _offers(self, method: str) -> bool:
        is_default = self.estimator is None and not hasattr(self, "estimator_")
        return method == "score_samples" or is_default or super()._offers(method)

    def _hold(self, model: Model) -> Self:
        rejector, rejection = model.rejector, model.rule.rejection
        assert rejector is not None
        assert rejection is not None
        self.rejector_, self.unlabelled_share_ = rejector, rejector.pile_share
        self.unknown_, self.reject_interval_ = rejection.unknown, rejection.interval
        self.reject_rate_, self.trade_off_, self.unlabelled_counts_ = rejection.rate, None, None
        self.preprocessor_ = preprocessor_of(model.transformers)
        return super()._hold(model)
