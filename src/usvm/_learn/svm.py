"""One SVM: from labelled rows and settings to the engine's problem, and from its solution to an `Svm`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs

from usvm._learn.settings import SvmSettings, values_of
from usvm._learn.task.candidates import Universum
from usvm._learn.task.examples import Examples, costs_of
from usvm._model.model import Model, Svm
from usvm._runtime.errors import InputError
from usvm._runtime.sampling import weight_sample
from usvm._runtime.types import Array, Rows
from usvm._solver.engine.engine import Engine, Fit, Outputs, Within
from usvm._solver.engine.settings import Limits, Setting, TrainingSet
from usvm._solver.kernels.features import stack, variance
from usvm._solver.kernels.kernel import Kernel, parameters_of
from usvm._solver.kernels.metric import Metric
from usvm._solver.optimisers.column_weights import learn_metric

if TYPE_CHECKING:
    from usvm._learn.pile.sorting import SortedPile


class SvmProblem:
    """The solver's engine for some encoded rows. It is reusable with other costs and kernel widths."""

    def __init__(
        self,
        settings: SvmSettings,
        labelled: Examples,
        universum: Universum,
        seed: int,
        *,
        names: Examples | None = None,
        pile: "SortedPile | None" = None,
        transductive: Sequence[Rows] = (),
        held_out: Rows | None = None,
        metric: Metric | None = None,
        uses_universum: bool = True,
        is_searched: bool = False,
        within: Within | None = None,
    ) -> None:
        """`transductive` are a ramp loss's unlabelled rows. `metric` is `metric_for(labelled)`, if known."""
        self.labelled = labelled
        self._pile, self._n_names = pile, len(names or ())
        self._metric = metric or (metric_for(labelled) if settings.kernel == "adaptive" else None)
        self.training = _training(settings, labelled, universum, seed, transductive)
        if names is not None:
            self.training = _with_names(self.training, labelled, names, settings)
        if pile is not None:
            self.training = _with_pile(self.training, labelled, pile, settings)
        used = self.training if uses_universum else replace(self.training, universum=(), own_universums=())
        threads = effective_n_jobs(settings.n_jobs) if settings.n_jobs else None
        limits = replace(Limits.of(vars(settings)), threads=threads)
        self.engine = Engine(used, limits, held_out, is_searched=is_searched, within=within)

    def setting(self, settings: SvmSettings) -> Setting:
        """Convert to the engine's `Setting`. A gamma given by name depends only on the labelled rows."""
        kind, gamma = settings.kernel, settings.gamma
        if isinstance(gamma, str):
            gamma = 1.0 if kind == "adaptive" else _named_gamma(gamma, kind, self.labelled)
        return Setting(
            Kernel(kind, float(gamma), int(settings.degree), float(settings.coef0), self._metric),
            settings.C,
            settings.C_universum,
            settings.epsilon,
            settings.loss,
            settings.universum_loss,
            landmarks=settings.n_landmarks,
            stacked=settings.multi_class == "stacked" and len(self.labelled.classes) > 2,
        )

    def leave_out(
        self, path: Sequence[SvmSettings], folds: Array, sort: Callable[[int], "SortedPile"]
    ) -> list[Outputs] | None:
        """Return the labelled rows' held-out outputs for each setting, or None if that would need refitting.

        `folds` has the fold of each labelled row, pile row and Universum row, with −1 for none. `sort(fold)`
        returns the pile as sorted without that fold's labels.
        """
        settings, size = list(map(self.setting, path)), len(self.labelled)
        if not self.engine.is_direct(settings):
            return None
        own = folds[:size]
        folds = np.concatenate([own, np.full(self._n_names, own.max() + 1), folds[size:]])
        if self._pile is None:
            return self.engine.leave_out(settings, folds)
        first, costs = size + self._n_names, self.training.costs[:size]
        of_classes = _targets(len(self.labelled.classes), "squared", joint=False)
        piles = {fold: sort(fold).targets @ of_classes for fold in np.unique(own).tolist()}

        def outputs(setting: Setting) -> Outputs:
            refit = self.engine.system(setting).refits(folds >= 0)
            values, levels = np.empty((2, size, of_classes.shape[1]))
            for fold, of_pile in piles.items():
                fitted = refit(np.vstack([self.training.targets[:first], of_pile]), folds == fold)[:size]
                is_held = own == fold
                values[is_held] = fitted[is_held]
                levels[is_held] = np.average(fitted[~is_held], axis=0, weights=costs[~is_held])
            return Outputs.of(values, levels, [None])

        return list(map(outputs, settings))

    def svm(self, fit: Fit, settings: SvmSettings) -> Svm:
        """Return the fit as an `Svm`, with the support split into labelled, pile and Universum rows."""
        labelled, training = self.labelled, self.training
        n_transductive = sum(rows.shape[0] for rows in training.unlabelled)
        n_universum = sum(rows.shape[0] for rows in training.parts[1:]) - n_transductive
        starts = [len(labelled), len(training.costs), len(training.costs) + n_universum]
        support, of_pile, of_universum, of_transductive = np.split(
            fit.support, np.searchsorted(fit.support, starts)
        )
        unlabelled_support = of_transductive - starts[2] if training.unlabelled else None
        if self._pile is not None:
            first = len(labelled) + self._n_names
            unlabelled_support = self._pile.rows.numbers[of_pile[of_pile >= first] - first]
        return Svm(
            fit.expansion,
            n_features=labelled.X.shape[1],
            feature_names=None,
            estimator="UniversumSVC",
            parameters=values_of(settings, SvmSettings),
            support=labelled.numbers[support],
            n_support=np.bincount(labelled.codes[support], minlength=len(labelled.classes)),
            universum_support=of_universum - starts[1],
            n_universum=n_universum,
            n_iter=np.array([solution.iterations for solution in fit.solutions]),
            duality_gap=float(max(solution.gap for solution in fit.solutions)),
            unlabelled_support=unlabelled_support,
        )


def metric_for(labelled: Examples) -> Metric:
    """Learn the adaptive kernel's metric. It uses the labels, so `labelled` must have no held-out rows."""
    picked = labelled.typical()
    return learn_metric(picked.X, picked.codes)


def describe_params(model: Model, universum: str | None) -> dict[str, Any]:
    """Return the SVM's settings for display and for JSON. `universum` names the Universum used, if any."""
    assert model.svm is not None
    settings = SvmSettings(**model.svm.parameters)
    kernel = model.svm.expansion.kernel
    name = kernel.kind if isinstance(kernel.kind, str) else getattr(kernel.kind, "__name__", "callable")
    params = {
        "kernel": name,
        "C": float(settings.C),
        **{parameter: getattr(kernel, parameter) for parameter in parameters_of(name)},
        "C_universum": float(settings.C_universum) if universum else 0.0,
        "epsilon": float(settings.epsilon) if universum and settings.universum_loss != "squared" else None,
        "loss": settings.loss,
        "universum_loss": settings.universum_loss,
        "universum": universum,
    }
    if settings.multi_class == "stacked":
        params["multi_class"] = "stacked"
    if settings.n_landmarks:
        params["n_landmarks"] = settings.n_landmarks
    if model.svm.unlabelled_support is not None:
        params["C_unlabelled"] = float(settings.C_unlabelled)
    return params


def check_two_classes(labelled: Examples) -> None:
    if len(labelled.classes) < 2:
        raise InputError(
            f"A classifier needs two classes, but y has only one class: {labelled.classes.tolist()}."
        )


def check_precomputed(labelled: Examples, universum: Universum, n_unlabelled: int = 0) -> None:
    """Check that a precomputed kernel has a column for each given row, and that no generator is used."""
    if universum.generators:
        raise InputError(
            "A generator needs features, so universum= cannot be used with a precomputed kernel."
        )
    given = len(labelled.origin.places)
    others = sum(len(pool.origin.places) for pool in universum.pools) + n_unlabelled
    if labelled.X.shape[1] != given + others:
        raise InputError(
            f"A precomputed kernel must be square, with a column for each of the {given} rows of X "
            f"and then for each of the {others} other rows; got {labelled.X.shape[1]} columns."
        )


def _named_gamma(name: str, kernel: str, labelled: Examples) -> float:
    width = labelled.X.shape[1]
    if name == "auto":
        return float(1 / width)
    spread = variance(labelled.X, labelled.weights) if kernel in ("rbf", "poly", "sigmoid") else 0
    return float(1 / (width * spread)) if spread > 1e-300 else 1.0


def _training(
    settings: SvmSettings, labelled: Examples, universum: Universum, seed: int, transductive: Sequence[Rows]
) -> TrainingSet:
    """Return the training set of one fit, including any generated Universum rows."""
    n_classes = len(labelled.classes)
    joint = settings.multi_class == "joint"
    targets = _targets(n_classes, settings.loss, joint)[labelled.codes]
    picked = weight_sample(labelled.codes, labelled.weights)
    parents = labelled.where(picked)  # the rows that the generators start from
    shared = universum.real()
    own = []
    if n_classes == 2 or joint or settings.loss != "hinge":
        shared += universum.generated(parents.X, parents.y, seed)
    elif universum.generators:  # each one-against-the-rest model gets rows generated from its own labels
        own = [tuple(universum.generated(parents.X, signs.astype(int), seed)) for signs in targets[picked].T]
    columns = None
    if settings.kernel == "precomputed":
        width = labelled.X.shape[1]
        n_transductive = sum(rows.shape[0] for rows in transductive)
        of_pools = [len(labelled.origin.places) + pool.numbers for pool in universum.pools]
        columns = np.concatenate([labelled.numbers, *of_pools, np.arange(width - n_transductive, width)])
    return TrainingSet(
        labelled.X,
        targets,
        costs_of(labelled.y, labelled.weights, settings.class_weight),
        tuple(shared),
        tuple(own),
        tuple(transductive),
        settings.fit_intercept and not joint,
        joint,
        columns,
        light=np.flatnonzero(~picked),
    )


def _with_names(
    training: TrainingSet, labelled: Examples, names: Examples, settings: SvmSettings
) -> TrainingSet:
    """Append the class names as training rows. Each has weight 1, or the mean weight if that is less."""
    targets = _targets(len(labelled.classes), settings.loss, training.joint)[names.codes]
    costs = _class_costs(training, labelled)[names.codes] * min(labelled.weights.mean(), 1)
    return _with_rows(training, names.X, targets, costs)


def _with_pile(
    training: TrainingSet, labelled: Examples, pile: "SortedPile", settings: SvmSettings
) -> TrainingSet:
    """Append the pile's rows to the training set.

    With least squares, a row gets its expected target, which for a stranger is 0, as for the Universum. The
    other losses need a label, so a row gets its most probable class, at a cost that falls with uncertainty.
    """
    targets = _targets(len(labelled.classes), settings.loss, training.joint)
    costs = settings.C_unlabelled / settings.C * (pile.probabilities @ _class_costs(training, labelled))
    if settings.loss == "squared":
        return _with_rows(training, pile.rows.X, pile.targets @ targets, costs)
    sureness = pile.targets.max(axis=1).clip(0, 1)
    return _with_rows(training, pile.rows.X, targets[pile.targets.argmax(axis=1)], costs * sureness**2)


def _with_rows(training: TrainingSet, X: Rows, targets: Array, costs: Array) -> TrainingSet:
    return replace(
        training,
        X=stack([training.X, X]),
        targets=np.vstack([training.targets, targets]),
        costs=np.append(training.costs, costs),
    )


def _class_costs(training: TrainingSet, labelled: Examples) -> Array:
    """Return the cost of a row of weight 1 in each class."""
    size = len(labelled.classes)
    weights = np.bincount(labelled.codes, labelled.weights, size)
    return np.asarray(
        np.bincount(labelled.codes, training.costs[: len(labelled)], size) / np.maximum(weights, 1e-300)
    )


def _targets(n_classes: int, loss: str, joint: bool) -> Array:
    """Return each class's targets. Least-squares targets sum to 0, so the Universum's 0 favours no class."""
    of_others = {"squared": -1 / (n_classes - 1), "logistic": 0.0}.get(loss, -1.0) if n_classes > 2 else -1.0
    targets = np.where(np.eye(n_classes), 1.0, of_others)
    return targets[:, 1:] if n_classes == 2 and not joint else targets
