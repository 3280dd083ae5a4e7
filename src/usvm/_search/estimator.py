"""The estimator that tunes an SVM and a U-SVM."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from usvm._engine.clock import warn_of
from usvm._estimators.classifier import Classifier, model_of
from usvm._estimators.parameters import check_parameters
from usvm._evaluation.scoring import Aim
from usvm._examples import Examples
from usvm._search.arguments import evaluation_for
from usvm._search.auto import auto
from usvm._search.description import describe
from usvm._search.grids import Grids
from usvm._search.guessing import warn_if_unreliable
from usvm._search.manual import grid, published
from usvm._search.pile import tune_pile
from usvm._search.sensitivity import positive_class
from usvm._search.trials import Trials
from usvm._task.task import Task, held_out_rows, pile_of
from usvm._types import RawRows
from usvm._universum import Candidates

_SEARCHES = {"auto": auto, "published": published, "grid": grid}


@dataclass(eq=False, repr=False, kw_only=True)
class UniversumSVCCV(Classifier):
    """Tunes a plain SVM and a U-SVM by the same rule, and predicts with the U-SVM.

    With a validation set it chooses on that and trains on X alone. Without one it cross-validates and refits.

    Parameters
    ----------
    search : {"auto", "published", "grid"}, default="auto"
        "published" is the manual's two steps on its grids, and "grid" tries every combination of those.
        "auto" climbs from a default that suits the data, chooses the kind of model, takes the useful part of
        a large Universum, and keeps the plain SVM when nothing helps.
    Cs, gammas, degrees, ratios, epsilons : list, default=None
        Values to try in place of the search's own. ``ratios`` are ``C_universum / C``.
    universum : generator, list, dict or "auto", default=None
        A generator or a list of them joins the rows of ``X_universum``. A dict holds named candidates to
        choose among. "auto" tries the supplied rows, generated rows, and their union.
    preprocessor : transformer or "auto", default=None
        Fitted to the labelled rows, and applied to the Universum, the held-out rows and new rows. Your own is
        refitted on each split. With "auto" a table's gaps, categories, dates and amounts become numbers, and
        the search chooses whether to standardise.
    loss, universum_loss : str, default=None
        As in `UniversumSVC`. With None the auto search chooses, and the others use its defaults.
    cv : int, splitter or iterable, default=5
        A number of folds is stratified, and keeps ``groups``, or else copies of a row, together.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is accuracy or, for "auto", the log loss rescaled to read like
        one. Both are weighted by ``class_weight``. Without that, "auto" places the threshold to suit a score.
    sensitivity : float, default=None
        With two classes, the share of new rows of the positive one to catch, such as 0.9. The threshold is
        set on held-out rows and moves the intercept, so ``predict`` need not be the most probable class.
    positive : label, default=None
        The class that ``sensitivity``, and a ``scoring`` such as "f1", refer to. By default the second in
        sorted order; but for ``scoring`` the label 1, if there is one.
    n_jobs : int, default=None
        Splits, Universums and kernels to run at once, as joblib tasks.
    kernel : str or callable, default="auto"
        As in `UniversumSVC`. "auto" is "rbf"; but unless ``gammas`` is given, the auto search takes "linear"
        on many wide sparse rows, and with ``preprocessor="auto"`` it tries "adaptive".
    coef0, fit_intercept, class_weight, multi_class : optional
        The model, as in `UniversumSVC`.
    tol, cache_size, max_iter, max_time, verbose : optional
        The solver, as in `UniversumSVC`. The limits apply to each fit.
    random_state : int, RandomState or None, default=None
        Seeds the generators and whatever else the search draws.

    Attributes
    ----------
    svm_ : UniversumSVC or Pipeline
        The tuned plain SVM; a pipeline if there is a preprocessor.
    best_estimator_ : UniversumSVC or Pipeline
        The model that ``best_params_`` describes.
    best_params_ : dict
        Parameters for `UniversumSVC`. ``C_universum`` is 0 if no Universum was taken, and ``C_unlabelled``
        if the pile was declined. They do not hold a threshold that was moved.
    best_score_ : float
        Its score on the held-out rows. It was chosen on them, so use `compare` to estimate the test error.
        NaN if no class has a row to spare.
    best_index_, svm_index_ : int
        Its place in ``cv_results_``, and that of ``svm_``.
    best_universum_ : str or None
        The name of the chosen Universum.
    universum_rows_ : dict
        For each set of real rows that ``best_estimator_`` trained on, by name, the numbers of the rows it
        took.
    unlabelled_share_ : float or None
        The estimated share of the pile that is of the classes, whether or not it was used. None with no pile.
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

    search: str = "auto"
    kernel: Any = "auto"
    Cs: Any = None
    gammas: Any = None
    degrees: Any = None
    ratios: Any = None
    epsilons: Any = None
    universum: Any = None
    preprocessor: Any = None
    cv: Any = 5
    scoring: Any = None
    coef0: float = 0.0
    loss: str | None = None
    universum_loss: str | None = None
    fit_intercept: bool = True
    class_weight: Any = None
    multi_class: str = "ovr"
    tol: float = 1e-3
    cache_size: float = 2000
    max_iter: int = -1
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False
    sensitivity: float | None = None
    positive: Any = None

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
            Their labels.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row, and weighs it where it is held out.
        X_universum : rows or dict, default=None
            Real Universum rows, or named candidates.
        X_val, y_val : rows and labels, default=None
            A validation set to use in place of ``cv``.
        groups : array of shape (n,), default=None
            Goes to the splitter.
        groups_universum : array or dict, default=None
            The groups of the Universum's rows, which are not trained on while their group is held out. A dict
            beside a dict.
        X_unlabelled : rows, default=None
            The pile: rows of which some are of the classes and some are not. It is sorted and learnt from,
            unless the held-out rows show that to do harm.
        groups_unlabelled : array, default=None
            The groups of the pile's rows.

        Returns
        -------
        UniversumSVCCV
            This estimator, fitted.
        """
        labelled = Examples.labelled("X", X, y, sample_weight, groups)
        candidates = Candidates.of(X_universum, self.universum, groups_universum)
        pile = pile_of(X_unlabelled, groups_unlabelled)
        task = Task.of(labelled, candidates, held_out_rows("val", X_val, y_val), pile=pile)
        warn_if_unreliable(tune(self, task))
        return self

    def _passes_to(self, plain: bool) -> Any:
        return getattr(self, "svm_" if plain else "best_estimator_", None)


def tune(search: UniversumSVCCV, task: Task, fold_seed: int | None = None) -> Trials:
    """Fit the search, and return all that it found, which holds the data and so is not kept on it.

    The task's candidates include those of `search.universum`. A `fold_seed` shuffles the folds.
    """
    with search._fitting():
        parameters = search.get_params(deep=False)
        left_open = {"kernel": "auto", "loss": None, "universum_loss": None}
        check_parameters(
            {name: one for name, one in parameters.items() if name not in left_open or one != left_open[name]}
        )
        evaluation = evaluation_for(parameters, task, fold_seed)
        search._note_features(task.labelled.X)
        positive_class(search.positive, evaluation.task.labelled, search.sensitivity)
        aim = Aim(search.scoring, search.sensitivity, search.positive)
        trials = Trials(evaluation, aim, search.n_jobs, search.verbose)
        scorer, grids = trials.scorer, Grids.of(parameters)
        svm, chosen = _SEARCHES[search.search](trials, grids)
        trials.winners, trials.without_pile = {"": svm, chosen.choice.universum: chosen}, chosen
        search.unlabelled_share_ = None
        if evaluation.task.pile is not None and scorer.is_learnt.any():
            chosen = tune_pile(trials, grids, chosen)
            sorter = evaluation.whole(chosen.choice.preprocessor, piled=True).sorter
            search.unlabelled_share_ = evaluation.task.pile_share(sorter.look_known())
        trials.chosen, name, order = chosen, chosen.choice.universum, list(trials.done)
        search.best_estimator_, search.svm_ = trials.fitted(chosen), trials.fitted(svm)
        search.classes_ = scorer.classes
        search.cv_results_ = trials.results()
        search.best_params_ = evaluation.params(chosen.choice)
        if chosen.choice.pile:
            search.best_params_["unlabelled_share"] = model_of(search).classifier.unlabelled_share
        search.best_score_ = chosen.score.mean if scorer.is_learnt.any() else np.nan
        search.best_index_, search.svm_index_ = order.index(chosen.choice), order.index(svm.choice)
        search.best_universum_ = name if chosen.choice.ratio else None
        search.universum_rows_ = {
            pool.origin.name: pool.numbers for pool in evaluation.candidates[name].pools
        }
        search.choice_ = describe(trials, task, search.unlabelled_share_)
        search.n_iter_ = model_of(search).classifier.n_iter_
        warn_of(trials.failures)
    return trials
