"""The estimator that tunes an SVM and a U-SVM."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from usvm._learn.estimators.classifier import Classifier, model_of
from usvm._learn.estimators.holding import estimator_holding
from usvm._learn.prepare import prepare
from usvm._learn.settings import SearchSettings
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.notes import on_seen_rows
from usvm._learn.task.task import Task, held_out_rows, labelled_and_pile, pile_of
from usvm._learn.train import Trained, train
from usvm._model.model import Model
from usvm._runtime.errors import warn
from usvm._runtime.types import RawRows


@dataclass(eq=False, repr=False)
class UniversumSVCCV(Classifier, SearchSettings):
    """Tunes a plain SVM and a U-SVM by the same rule, and predicts with the U-SVM.

    With a validation set, it chooses parameters on that set and trains only on X. Without one, it
    cross-validates and then refits on all rows.

    Parameters
    ----------
    search : {"auto", "published", "grid"}, default="auto"
        "published" is the two-step search of Cherkassky and Dhar's MATLAB package, on its grids. "grid" tries
        every combination on those grids. "auto" hill-climbs from a default that suits the data, chooses the
        type of model, uses only the useful part of a large Universum, and keeps the plain SVM when nothing
        helps.
    Cs, gammas, degrees, ratios, epsilons : list, default=None
        Values to try in place of the search's own. ``ratios`` are ``C_universum / C``.
    universum : generator, list, dict or "auto", default=None
        The rows of a generator, or of a list of generators, are added to ``X_universum``. A dict holds named
        candidates to choose among. "auto" tries the supplied rows, generated rows, and their union.
    preprocessor : transformer or "auto", default=None
        Fitted to the labelled rows, and applied to the Universum, the held-out rows and new rows. A
        transformer of your own is refitted on each split. "auto" fills a table's missing values and turns its
        categories, dates and amounts into numbers, and the search chooses whether to standardise.
    loss, universum_loss : str, default=None
        As in `UniversumSVC`. With None the auto search chooses, and the other searches use the defaults of
        `UniversumSVC`.
    cv : int, splitter or iterable, default=5
        An integer gives stratified folds that keep ``groups`` together. Without groups, they keep duplicate
        rows together.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is accuracy or, for the auto search, the log loss rescaled to
        read like an accuracy. Both are weighted by ``class_weight``. Without ``class_weight``, the auto
        search may move the decision threshold to improve the score.
    sensitivity : float, default=None
        With two classes, the share of new positive rows to catch, such as 0.9. The threshold is set on
        held-out rows and moves the intercept, so ``predict`` may not return the most probable class.
    positive : label, default=None
        The class that ``sensitivity``, and a ``scoring`` such as "f1", refer to. The default is the second
        class in sorted order, except that ``scoring`` uses the label 1 if there is one.
    n_jobs : int, default=None
        How many splits, Universums and kernels to run at once, as joblib tasks.
    kernel : str or callable, default="auto"
        As in `UniversumSVC`. "auto" usually means "rbf". Unless ``gammas`` is given, the auto search uses
        "linear" on large, wide, sparse data, and tries "adaptive" with ``preprocessor="auto"``.
    coef0, fit_intercept, class_weight, multi_class : optional
        The model, as in `UniversumSVC`.
    tol, cache_size, max_iter, max_time, verbose : optional
        The solver, as in `UniversumSVC`. The limits apply to each fit.
    random_state : int, RandomState or None, default=None
        Seeds the generators and the search's other random choices.
    class_names : bool or dict, default=True
        With raw texts, the words of each label are used as an extra training row of its class, unless the
        labelled rows show that the names are uninformative. A dict maps any of the labels to descriptions,
        and is always used.

    Attributes
    ----------
    svm_ : UniversumSVC or Pipeline
        The tuned plain SVM; a pipeline if there is a preprocessor.
    best_estimator_ : UniversumSVC or Pipeline
        The model that ``best_params_`` describes.
    best_params_ : dict
        Parameters with which `UniversumSVC` refits the best model. ``C_universum`` is 0 if no Universum was
        used, and ``C_unlabelled`` is 0 if the pile was not used. A moved decision threshold is not included.
    best_score_ : float
        The best model's score on the held-out rows. The model was chosen on those rows, so use `compare` to
        estimate the test error. NaN if no class has enough rows for cross-validation.
    best_index_, svm_index_ : int
        The positions of ``best_estimator_`` and ``svm_`` in ``cv_results_``.
    best_universum_ : str or None
        The name of the chosen Universum.
    universum_rows_ : dict
        For each named set of real Universum rows, the indices of the rows that ``best_estimator_`` was
        trained on.
    unlabelled_share_ : float or None
        The estimated share of the pile that belongs to the classes, whether or not the pile was used. None
        without a pile.
    n_iter_ : ndarray
        The iterations of ``best_estimator_``'s own fit.
    choice_ : str
        What was chosen, in a sentence.
    cv_results_ : dict of arrays
        As in scikit-learn's searches, with the columns ``step``, ``universum``, ``ratio``, ``scaled`` and
        ``mean_test_error``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from usvm import UniversumSVCCV
    >>> X, y = load_wine(return_X_y=True)
    >>> search = UniversumSVCCV(preprocessor="auto").fit(X[::2], y[::2])
    >>> bool(search.score(X[1::2], y[1::2]) > 0.9)
    True
    >>> search.predict_proba(X[:1]).shape
    (1, 3)
    """

    def fit(
        self,
        X: RawRows,
        y: Any,
        sample_weight: Any = None,
        *,
        X_universum: Any = None,
        X_val: RawRows = None,
        y_val: Any = None,
        groups: Any = None,
        groups_universum: Any = None,
        X_unlabelled: RawRows = None,
        groups_unlabelled: Any = None,
    ) -> Self:
        """Search, and fit the chosen models.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The labelled rows, or whatever the preprocessor takes.
        y : array of shape (n,)
            Their labels. Among text labels, -1 marks an unlabelled row, which joins the pile.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row, and weights the row in the held-out score.
        X_universum : rows or dict, default=None
            Real Universum rows, or named candidates.
        X_val, y_val : rows and labels, default=None
            A validation set to use in place of ``cv``. Rows that duplicate rows of X are left out, with a
            warning. The "published" search scores every row, as the MATLAB package does.
        groups : array of shape (n,), default=None
            The group of each row, which is passed to the splitter.
        groups_universum : array or dict, default=None
            The groups of the Universum's rows. A row is not trained on while its group is held out. Give a
            dict if ``X_universum`` is a dict.
        X_unlabelled : rows, default=None
            The pile: unlabelled rows, a mixture of the classes and strangers. The search estimates which rows
            are which and learns from both, unless that does worse on the held-out rows.
        groups_unlabelled : array, default=None
            The groups of the pile's rows.

        Returns
        -------
        UniversumSVCCV
            This estimator, fitted.
        """
        with self._fitting():
            pile = pile_of(X_unlabelled, groups_unlabelled)
            labelled, pile = labelled_and_pile(X, y, sample_weight, groups, pile)
            task = Task.of(
                labelled,
                Candidates.of(X_universum, self.universum, groups_universum),
                validation=held_out_rows("val", X_val, y_val),
                pile=pile,
            )
            makes_folds = X_val is None and groups is None and isinstance(self.cv, Integral)
            # The published search follows the MATLAB package, which scores a validation set as it is given.
            checks_validation = X_val is not None and self.search != "published"
            finds_copies = makes_folds or checks_validation or self.sensitivity is not None
            prepared = prepare(
                task,
                self.preprocessor,
                self.class_weight,
                class_names=self.class_names,
                finds_copies=finds_copies,
            )
            if X_val is None and not finds_copies:  # the user's own folds can leak too
                from usvm._learn.task.averages import refuse_averages  # late: it loads the readers

                refuse_averages(prepared.task, prepared.scalings[-1])
            trained = train(prepared, self)
            for note in [*map(UserWarning, on_seen_rows(prepared.task)), *trained.notes]:
                warn(note)
            return self._hold_search(trained)

    def _hold_search(self, trained: Trained) -> Self:
        """Set the fitted attributes from the search that `train` ran, leaving out any rejector."""
        from usvm._learn.search import description  # late: a loaded model needs no search

        search = trained.search
        assert search is not None
        model, tried = search.model(search.chosen), list(search.trials.done.values())
        assert model.svm is not None
        self.best_estimator_ = estimator_holding(model)
        is_plain = search.chosen is search.plain
        self.svm_ = self.best_estimator_ if is_plain else estimator_holding(search.model(search.plain))
        self.best_params_, self.cv_results_ = description.best_params(search), description.cv_results(search)
        self.best_score_ = search.chosen.score if search.is_tuned else np.nan
        self.best_index_, self.svm_index_ = tried.index(search.chosen), tried.index(search.plain)
        self.best_universum_, self.unlabelled_share_ = search.universum, search.pile_share
        pools = search.evaluation.candidates[search.chosen.choice.universum].pools
        self.universum_rows_ = {pool.origin.name: pool.numbers for pool in pools}
        unused = search.evaluation.prepared.on_unused_columns()
        self.choice_ = " ".join([description.describe(search), *unused, *trained.suspicions])
        self.n_iter_ = model.svm.n_iter
        return self._hold(model)

    def _plain_model(self) -> Model:
        return model_of(self.svm_)
