"""The estimator that tunes an SVM and a U-SVM."""

from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.validation import validate_data

from usvm._errors import InputError
from usvm._estimators import inputs, machines
from usvm._estimators.parameters import check_parameters
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.wrapper import Delegating
from usvm._kernels.features import stack
from usvm._search import sources, strategies
from usvm._search.folds import Folds, indexable, split_rows
from usvm._search.grids import grids_for
from usvm._search.pool import universum_parts
from usvm._search.scoring import Judge
from usvm._search.trials import Trial, Trials
from usvm._types import Array, Rows

_MODEL = "kernel", "coef0", "universum_loss", "fit_intercept", "class_weight", "multi_class"
_LIMITS = "tol", "cache_size", "max_iter", "max_time"


class UniversumSVCCV(Delegating):
    """Tunes a plain SVM and a U-SVM by the same rule, and predicts with the U-SVM.

    With a validation set it chooses on that and trains on X alone. Without one it cross-validates and refits.
    Parameters that are not listed here are those of `UniversumSVC`; its limits apply to each fit.

    Parameters
    ----------
    search : {"auto", "published", "grid"}, default="auto"
        "published" is the manual's two steps on its grids, and "grid" tries every combination of those.
        "auto" scales and widens its grids, uses a smooth score, takes the useful part of a large Universum,
        and keeps the plain SVM when nothing helps.
    Cs, gammas, degrees, ratios, epsilons : list, default=None
        Values to try in place of the search's own. ``ratios`` are ``C_universum / C``.
    universum : generator, list, dict or "auto", default=None
        A generator or a list of them joins the rows of ``X_universum``. A dict holds named candidates to
        choose among. "auto" tries the supplied rows, generated rows, and their union.
    preprocessor : transformer, default=None
        Refitted on each split's training rows, and applied to the Universum, the held-out rows and new rows.
    cv : int, splitter or iterable, default=5
        A number of folds is stratified, and keeps ``groups`` together.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is accuracy, weighted by ``class_weight``, and smoothed for
        "auto".
    n_jobs : int, default=None
        Splits, Universums and kernels to run at once, as joblib tasks.

    Attributes
    ----------
    svm_ : UniversumSVC or Pipeline
        The tuned plain SVM; a pipeline if there is a preprocessor.
    best_estimator_ : UniversumSVC or Pipeline
        The model that ``best_params_`` describes.
    best_params_ : dict
        Parameters for `UniversumSVC`. ``C_universum`` is 0 if the plain SVM was kept.
    best_score_ : float
        Its score on the held-out rows. It was chosen on them, so use `compare` to estimate the test error.
    best_index_ : int
        Its place in ``cv_results_``.
    best_universum_ : str or None
        The name of the chosen Universum.
    universum_rows_ : dict
        For each set of real rows that ``best_estimator_`` trained on, by name, the numbers of the rows it
        took.
    n_iter_ : ndarray
        The iterations of ``best_estimator_``'s own fit.
    choice_ : str
        What was chosen, in a sentence.
    cv_results_ : dict of arrays
        As in scikit-learn's searches, with the columns ``step``, ``universum``, ``ratio`` and
        ``mean_test_error``.
    """

    __metadata_request__fit: ClassVar = {"X_universum": True}

    def __init__(
        self,
        *,
        search: str = "auto",
        kernel: Any = "rbf",
        Cs: Any = None,
        gammas: Any = None,
        degrees: Any = None,
        ratios: Any = None,
        epsilons: Any = None,
        universum: Any = None,
        preprocessor: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        coef0: float = 0.0,
        universum_loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        class_weight: Any = None,
        multi_class: str = "ovr",
        tol: float = 1e-3,
        cache_size: float = 2000,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.search = search
        self.kernel = kernel
        self.Cs = Cs
        self.gammas = gammas
        self.degrees = degrees
        self.ratios = ratios
        self.epsilons = epsilons
        self.universum = universum
        self.preprocessor = preprocessor
        self.cv = cv
        self.scoring = scoring
        self.coef0 = coef0
        self.universum_loss = universum_loss
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if self.preprocessor is not None:
            tags.input_tags = get_tags(self.preprocessor).input_tags
        return tags

    def fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: Any = None,
        *,
        X_universum: Any = None,
        X_val: Rows = None,
        y_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search, and fit the chosen models.

        ``X_universum`` holds real rows, or a dict of named candidates. ``X_val`` and ``y_val`` are a
        validation set to use in place of ``cv``, and ``groups`` goes to the splitter.
        """
        with inputs.all_or_nothing(self):
            check_parameters(self.get_params(deep=False))
            machines.warn_of_intercept(self.multi_class, self.fit_intercept)
            pools, candidates = sources.collect(
                X_universum, self.universum, self.kernel == "precomputed", inputs.count(X)
            )
            folds = self._folds(X, y, sample_weight, pools, X_val, y_val, groups)
            trials = Trials(
                folds, Judge(folds, self.scoring, self.search == "auto"), self.n_jobs, self.verbose
            )
            strategy = getattr(strategies, self.search)
            svm, chosen = strategy(trials, grids_for(self, folds.whole().labelled), candidates)
            self.svm_, self.universum_rows_ = self._refit(trials, svm)
            self.best_estimator_ = self.svm_
            if chosen is not svm:
                self.best_estimator_, self.universum_rows_ = self._refit(trials, chosen)
            self.classes_, self.cv_results_ = folds.classes, trials.results()
            self.best_params_, self.best_score_ = chosen.params(), chosen.marks.score
            self.best_index_ = trials.index(chosen)
            self.best_universum_ = chosen.source.name if chosen.candidate.ratio else None
            self.choice_ = self._describe(chosen, bool(candidates), folds.pools)
            self.n_iter_ = (
                self.best_estimator_ if self.preprocessor is None else self.best_estimator_[-1]
            ).n_iter_
            machines.warn_of(trials.shortfalls)
        return self

    def _folds(
        self,
        X: Rows,
        y: Any,
        sample_weight: Any,
        pools: dict[str, Rows],
        X_val: Rows,
        y_val: Any,
        groups: Any,
    ) -> Folds:
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val go together: give both or neither.")
        if self.kernel == "precomputed" and X_val is None:
            raise InputError(
                "Cross-validation would cut a precomputed kernel's columns: give X_val or a callable."
            )
        rows = inputs.as_rows(X) if self.preprocessor is None else indexable(X)
        y = inputs.as_labels(y)
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(rows, y, groups)
        weights = inputs.as_weights(sample_weight, len(y))
        classes, names = (
            inputs.present_classes(y, weights, self.class_weight),
            getattr(self, "feature_names_in_", None),
        )

        def checked(extra: Rows, name: str) -> Rows:
            if self.preprocessor is None:
                return inputs.extra_rows(extra, rows.shape[1], names, name)
            return inputs.aligned(indexable(extra), names, name)

        pools = {
            name: checked(pool, "X_universum" if name == sources.SUPPLIED else f"The Universum {name!r}")
            for name, pool in pools.items()
        }
        splits = []
        if X_val is None:
            splits = split_rows(self.cv, rows, y, groups)
        else:
            X_val, y_val = checked(X_val, "X_val"), inputs.as_labels(y_val)
            check_consistent_length(X_val, y_val)
            if unknown := set(y_val.tolist()) - set(y.tolist()):
                raise InputError(f"y_val has labels that y lacks: {sorted(unknown)[:5]}.")
        template = UniversumSVC(random_state=inputs.as_seed(self.random_state))
        template.set_params(**{name: getattr(self, name) for name in _MODEL + _LIMITS})
        template.set_params(fit_intercept=self.fit_intercept and self.multi_class != "joint")
        return Folds(template, self.preprocessor, rows, y, weights, classes, pools, splits, X_val, y_val)

    def _refit(self, trials: Trials, trial: Trial) -> tuple[Any, dict[str, Array]]:
        whole, template = trials.folds.whole(), trials.folds.template
        guide = None if trials.guide is None else trials.guide.params()
        parts, numbers = universum_parts(whole, template, trial.source, guide)
        if self.kernel == "precomputed":  # the Universum's columns are there, used or not
            parts = list(whole.pools.values())
        model = clone(template).set_params(**trial.params())
        placed = whole.once.peek(trial.source) if trial.candidate.ratio else whole.once.peek(sources.NONE)
        model._fit(whole.X, whole.y, whole.weights, stack(parts) if parts else None, placed)
        if whole.preprocessor is not None:
            return Pipeline([("preprocessor", whole.preprocessor), ("svc", model)]), numbers
        if hasattr(self, "feature_names_in_"):
            model.feature_names_in_ = self.feature_names_in_
        return model, numbers

    def _describe(self, chosen: Trial, any_tried: bool, pools: dict[str, Rows]) -> str:
        values = ", ".join(
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in chosen.params().items()
            if name != "universum"
        )
        if self.best_universum_ is None:
            reason = "no Universum did better on the held-out rows" if any_tried else "there was no Universum"
            return f"Kept the plain SVM ({values}): {reason}."
        taken = "".join(
            f" It took {len(rows):,} of the {total:,} rows of {name!r}."
            for name, rows in self.universum_rows_.items()
            if len(rows) < (total := inputs.count(pools[name]))
        )
        return f"Chose the Universum {self.best_universum_!r} ({values}).{taken}"

    def _model(self) -> Any:
        return self.best_estimator_
