"""From labels and an estimator's parameters to the targets and settings that the engine takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from usvm._engine.settings import Setting, Training
from usvm._errors import InputError
from usvm._estimators.adaptive import metric_for
from usvm._estimators.inputs import costs_of
from usvm._examples import Examples
from usvm._kernels.features import stack, variance
from usvm._kernels.kernel import Kernel
from usvm._kernels.metric import Metric
from usvm._pile.sorting import SortedPile
from usvm._types import Array, Rows
from usvm._universum import Universum

Parameters = Mapping[str, Any]  # as `get_params` of an estimator gives them


def setting_for(parameters: Parameters, labelled: Examples, metric: Metric | None = None) -> Setting:
    """The setting, whose gamma and metric come from the labelled rows alone. `metric` may give that one."""
    kind, gamma, width = parameters["kernel"], parameters["gamma"], labelled.X.shape[1]
    if kind == "adaptive":
        metric, gamma = metric or metric_for(labelled), 1.0 if isinstance(gamma, str) else gamma
    elif gamma == "auto":
        gamma = 1 / width
    elif gamma == "scale":
        spread = variance(labelled.X, labelled.weights) if kind in ("rbf", "poly", "sigmoid") else 0
        gamma = 1 / (width * spread) if spread > 1e-300 else 1.0
    kernel = Kernel(kind, float(gamma), int(parameters["degree"]), float(parameters["coef0"]), metric)
    losses = {name: parameters[name] for name in ("loss", "universum_loss") if name in parameters}
    return Setting(
        kernel,
        parameters["C"],
        parameters["C_universum"],
        parameters["epsilon"],
        **losses,
        landmarks=parameters.get("n_landmarks"),
        stacked=parameters.get("multi_class") == "stacked" and len(labelled.classes) > 2,
    )


def training_for(
    parameters: Parameters,
    labelled: Examples,
    universum: Universum,
    seed: int,
    unlabelled: Sequence[Rows] = (),
) -> Training:
    """The rows of one fit, the generated ones among them."""
    count, joint = len(labelled.classes), parameters.get("multi_class") == "joint"
    loss = parameters.get("loss", "hinge")
    targets = _targets(count, loss, joint)[labelled.codes]
    shared, own = universum.real(), []
    if count == 2 or joint or loss != "hinge":
        shared += universum.generated(labelled.X, labelled.y, seed)
    elif universum.generators:  # each machine's Universum is made from its own two sides
        own = [tuple(universum.generated(labelled.X, signs.astype(int), seed)) for signs in targets.T]
    columns = None
    if parameters["kernel"] == "precomputed":
        columns = _columns(labelled, universum, sum(rows.shape[0] for rows in unlabelled))
    intercept = parameters["fit_intercept"] and not joint
    return Training(
        labelled.X,
        targets,
        costs_of(labelled.y, labelled.weights, parameters["class_weight"]),
        tuple(shared),
        tuple(own),
        tuple(unlabelled),
        intercept,
        joint,
        columns,
    )


def with_pile(training: Training, labelled: Examples, pile: SortedPile, cost: float, loss: str) -> Training:
    """With the pile's rows after the labelled ones. `cost` is one's, against that of a labelled row.

    In least squares a row's target is what it is expected to be, which for a stranger is the Universum's 0.
    The other losses need a class, and cost less as that is less sure.
    """
    count, squared = len(labelled.classes), loss == "squared"
    targets, shares = _targets(count, loss, training.joint), pile.chances[:, None] * pile.probabilities
    of_class = np.bincount(labelled.codes, training.costs, count) / np.maximum(
        np.bincount(labelled.codes, labelled.weights, count), 1e-300
    )
    costs = cost * (pile.probabilities @ of_class) * (1 if squared else shares.max(axis=1) ** 2)
    return replace(
        training,
        X=stack([training.X, pile.rows.X]),
        targets=np.vstack(
            [training.targets, shares @ targets if squared else targets[shares.argmax(axis=1)]]
        ),
        costs=np.append(training.costs, costs),
    )


def _targets(count: int, loss: str, joint: bool) -> Array:
    """Of a row of each class. Squared ones sum to 0, so the Universum's target of 0 prefers no class."""
    of_others = {"squared": -1 / (count - 1), "logistic": 0.0}.get(loss, -1.0) if count > 2 else -1.0
    targets = np.where(np.eye(count), 1.0, of_others)
    return targets[:, 1:] if count == 2 and not joint else targets


def check_precomputed(labelled: Examples, others: int, has_generators: bool) -> None:
    if has_generators:
        raise InputError("A generator needs features, so universum= cannot go with a precomputed kernel.")
    given = len(labelled.origin.places)
    if labelled.X.shape[1] != given + others:
        raise InputError(
            f"A precomputed kernel must be square, with a column for each of the {given} rows of X "
            f"and then for each of the {others} other rows; got {labelled.X.shape[1]} columns."
        )


def check_pile_kernel(kernel: Any) -> None:
    if kernel == "precomputed":
        raise InputError("Sorting X_unlabelled needs features, which a precomputed kernel does not give.")


def _columns(labelled: Examples, universum: Universum, unlabelled: int) -> Array:
    width = labelled.X.shape[1]
    real = [len(labelled.origin.places) + pool.numbers for pool in universum.pools]
    return np.concatenate([labelled.numbers, *real, np.arange(width - unlabelled, width)])
