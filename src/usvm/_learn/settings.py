"""The settings that `train` takes, and the valid values of each.

The estimators inherit or build these dataclasses, and the estimators' docstrings explain each setting.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from usvm._runtime.errors import InputError, warn


@dataclass(eq=False, repr=False)
class KernelSettings:
    """The settings that `UniversumSVC` and `RampUniversumSVC` share."""

    C: float = 1.0
    _: KW_ONLY
    C_universum: float = 0.1
    epsilon: float = 0.05
    kernel: Any = "rbf"
    gamma: str | float = "scale"
    degree: int = 3
    coef0: float = 0.0
    universum: Any = None
    fit_intercept: bool = True
    class_weight: Any = None
    tol: float = 1e-3
    cache_size: float = 2000
    max_iter: int = -1
    max_time: float | None = None
    random_state: Any = None
    verbose: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class SvmSettings(KernelSettings):
    """The settings of one SVM, as in `UniversumSVC`."""

    loss: str = "hinge"
    universum_loss: str = "epsilon_insensitive"
    multi_class: str = "ovr"
    warm_start: bool = False
    n_jobs: int | None = None
    C_unlabelled: float = 0.1
    unlabelled_share: float | None = None
    n_landmarks: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class SearchSettings:
    """The settings of a search, as in `UniversumSVCCV`. `prepare` gets `preprocessor` and `class_names`."""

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
    class_names: Any = True


@dataclass(frozen=True)
class RejectionSettings:
    """The settings for rejecting strangers, as in `OpenSetClassifier`."""

    reject_rate: float | Literal["auto"]
    unknown: Any = None
    random_state: Any = None


def values_of(settings: Any, kind: type) -> dict[str, Any]:
    """Return, by name, the values in `settings` of the fields of the dataclass `kind`."""
    return {field.name: getattr(settings, field.name) for field in fields(kind)}


Rule = tuple[str, Callable[[Any], bool]]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _are_named_classifiers(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(rival, BaseEstimator) and is_classifier(rival) for rival in value.values()
    )


def _one_of(*words: str) -> Rule:
    return "one of " + ", ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words


def _either(*rules: Rule) -> Rule:
    return " or ".join(text for text, _ in rules), lambda value: any(test(value) for _, test in rules)


def _integer(least: int) -> Rule:
    return (
        f"an integer of at least {least}",
        lambda value: isinstance(value, Integral) and int(value) >= least,
    )


def _share(example: float) -> Rule:
    return (
        f"a share between 0 and 1, such as {example} for {example:.0%}",
        lambda value: _is_number(value) and 0 < value < 1,
    )


def _list_of(rule: Rule) -> Rule:
    return _either(
        _NONE,
        (
            f"a non-empty list, each entry {rule[0]}",
            lambda values: np.ndim(values) == 1 and len(values) > 0 and all(map(rule[1], values)),
        ),
    )


_NONE: Rule = "None", lambda value: value is None
_CALLABLE: Rule = "a callable", callable
_NUMBER: Rule = "a finite number", _is_number
_POSITIVE: Rule = "a finite number above 0", lambda value: _is_number(value) and value > 0
_NOT_NEGATIVE: Rule = "a finite number of at least 0", lambda value: _is_number(value) and value >= 0
_FRACTION: Rule = "a share from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1
_FLAG: Rule = "True or False", lambda value: isinstance(value, bool | np.bool_)
_GAMMA = _either(_one_of("scale", "auto"), _NOT_NEGATIVE)
_WEIGHTS: Rule = (
    "a dict of finite weights of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(_NOT_NEGATIVE[1], value.values())),
)
_DESCRIPTIONS: Rule = (
    "a dict of texts by label",
    lambda value: isinstance(value, Mapping) and all(isinstance(text, str) for text in value.values()),
)

_RULES: dict[str, Rule] = {
    "C": _POSITIVE,
    "C_universum": _NOT_NEGATIVE,
    "epsilon": _NOT_NEGATIVE,
    "kernel": _either(_one_of("linear", "poly", "rbf", "adaptive", "sigmoid", "precomputed"), _CALLABLE),
    "gamma": _GAMMA,
    "degree": _integer(0),
    "coef0": _NUMBER,
    "loss": _one_of("hinge", "squared", "logistic"),
    "universum_loss": _one_of("epsilon_insensitive", "squared"),
    "fit_intercept": _FLAG,
    "class_weight": _either(_NONE, _one_of("balanced"), _WEIGHTS),
    "multi_class": _one_of("ovr", "joint", "stacked"),
    "n_landmarks": _either(_NONE, _integer(1)),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "max_iter": _integer(-1),
    "max_time": _either(_NONE, _POSITIVE),
    "warm_start": _FLAG,
    "n_jobs": _either(
        _NONE, ("an integer other than 0", lambda value: isinstance(value, Integral) and value != 0)
    ),
    "verbose": _either(_FLAG, _integer(0)),
    "universum_cap": _either(_NONE, _POSITIVE),
    "labelled_cap": _either(_NONE, _POSITIVE),
    "unlabelled_cap": _POSITIVE,
    "C_unlabelled": _either(_NONE, _NOT_NEGATIVE),
    "unlabelled_share": _either(_NONE, _FRACTION),
    "balance": _either(_NONE, _one_of("auto"), _NUMBER),
    "start": _one_of("svm", "convex"),
    "max_rounds": _integer(1),
    "search": _one_of("auto", "published", "grid"),
    "Cs": _list_of(_POSITIVE),
    "gammas": _list_of(_GAMMA),
    "degrees": _list_of(_integer(0)),
    "ratios": _list_of(_NOT_NEGATIVE),
    "epsilons": _list_of(_NOT_NEGATIVE),
    "preprocessor": (
        "a transformer, 'auto' or None",
        lambda value: not isinstance(value, str) or value == "auto",
    ),
    "scoring": _either(_NONE, ("the name of a scorer", lambda value: isinstance(value, str)), _CALLABLE),
    "reject_rate": _either(_share(0.05), ("'auto'", _one_of("auto")[1])),
    "random_share": _FRACTION,
    "sensitivity": (_share(0.9)[0], _either(_NONE, _share(0.9))[1]),
    "class_names": _either(("True, False", _FLAG[1]), _DESCRIPTIONS),
    "n": _integer(1),
    "repeats": _either(_NONE, _integer(1)),
    "rivals": _either(("True, False", _FLAG[1]), ("a dict of classifiers by name", _are_named_classifiers)),
}


def check_settings(settings: SvmSettings | SearchSettings | RejectionSettings) -> None:
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    if isinstance(settings, SearchSettings):  # a search may choose these itself
        for name, left_open in ("kernel", "auto"), ("loss", None), ("universum_loss", None):
            if values[name] == left_open:
                del values[name]
    check_parameters(values)


def check_parameters(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if name in _RULES and not _RULES[name][1](value):
            raise InputError(f"{name} must be {_RULES[name][0]}; got {value!r}.", name)
    if values.get("n_landmarks") and values["loss"] != "squared":
        raise InputError("n_landmarks needs loss 'squared'.", "n_landmarks")
    if values.get("multi_class") != "joint":
        return
    for name in "loss", "universum_loss":
        if values.get(name) in ("squared", "logistic"):
            raise InputError(
                f"multi_class 'joint' has no {values[name]} loss: leave {name} at its default.", "multi_class"
            )
    if values.get("fit_intercept"):
        warn(
            UserWarning(
                "multi_class='joint' has no intercept. Pass fit_intercept=False to silence this warning."
            )
        )


def as_seed(random_state: Any) -> int:
    """Return an integer seed. None gives a fresh seed, without touching NumPy's global generator."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise InputError(
            f"random_state must be None, an integer of at least 0 or a NumPy generator; got {random_state!r}."
        )
    return int(random_state)
