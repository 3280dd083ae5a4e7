"""Python code, with its imports, that trains a comparison's recommended model or repeats the comparison.

The code refers to the data by argument name. A value that cannot be written as code, such as a lambda, also
appears as its parameter's name.
"""

import inspect
import math
import os
import sys
from collections import defaultdict
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from usvm._compare.compare import compare
from usvm._compare.result import Comparison
from usvm._learn.estimators.open_set import OpenSetClassifier
from usvm._learn.scorers import OF_ONE_CLASS
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.task import joined

_PUBLIC_MODULES = "usvm", "usvm.encoders"  # these re-export the classes that usvm defines in private modules
_LONGEST_ARRAY = 100  # a larger array is referred to by name, not written out


def fit_call(result: Comparison) -> str:
    search = clone(result.experiment.estimator).set_params(random_state=result.experiment.seed)
    if search.sensitivity is not None or search.scoring in OF_ONE_CLASS:
        search.set_params(positive=result.experiment.positive)
    unused = ["_test", "_outside"]
    if result.recommended == "svm":
        search.set_params(universum=None)
        unused += ["_universum", "_unlabelled"]
    code = _Code()
    model = code.value_or("estimator", search)
    if result.rejection is not None:
        model = f"{code.name(OpenSetClassifier)}({model}, reject_rate={result.experiment.reject_rate!r})"
    data = "".join(f", {name}={name}" for name in _data_names(result) if not name.endswith(tuple(unused)))
    return code.with_imports(f"{model}.fit(X, y{data})")


def compare_call(result: Comparison) -> str:
    experiment, code = result.experiment, _Code()
    arguments = [f"{name}={name}" for name in _data_names(result)]
    if result.rejection is not None and pd.notna(joined(experiment.task.pools, "y")).any():
        arguments.append("y_universum=y_universum")
    for name in "positive", "rivals", "estimator", "train_size", "val_size", "repeats", "reject_rate":
        if (value := getattr(experiment, name)) is not None and (name != "rivals" or value):
            arguments.append(code.argument(name, value))
    arguments.append(f"random_state={experiment.seed}")
    lines = "".join(f"    {argument},\n" for argument in ["X, y", *arguments])
    return code.with_imports(f"{code.name(compare)}(\n{lines})")


def _data_names(result: Comparison) -> list[str]:
    """The arguments of `compare` that hold the rows of this run."""
    task = result.experiment.task
    of_estimator = Candidates.of(None, result.experiment.estimator.universum)
    outside = task.strangers if task.strangers and task.strangers.origin.name == "X_outside" else None
    pile = task.pile if task.pile and task.pile.origin.name != "X" else None  # a pile from X is marked in y
    is_given = {
        "X_universum": task.candidates.union.name != of_estimator.union.name,
        "X_val": task.validation is not None,
        "y_val": task.validation is not None,
        "X_test": task.test is not None,
        "y_test": task.test is not None,
        "X_outside": outside is not None,
        "y_outside": outside is not None and outside.y[0] is not None,
        "groups": task.labelled.group_names is not None,
        "groups_universum": any(pool.group_names is not None for pool in task.pools),
        "X_unlabelled": pile is not None,
        "groups_unlabelled": pile is not None and pile.group_names is not None,
        "groups_test": task.test is not None and task.test.group_names is not None,
    }
    return [name for name in is_given if is_given[name]]


class _UnwritableError(Exception):
    """The value cannot be written as a Python expression."""


class _Code:
    """Writes values as expressions, and collects the imports that they need."""

    def __init__(self) -> None:
        self._imports: list[tuple[str, str]] = []  # (module, name) pairs

    def with_imports(self, statement: str) -> str:
        names = defaultdict(list)
        for module, name in sorted(set(self._imports)):
            names[module].append(name)
        return "".join(f"from {module} import {', '.join(names[module])}\n" for module in names) + statement

    def argument(self, name: str, value: Any) -> str:
        return f"{name}={self.value_or(name, value)}"

    def value_or(self, name: str, value: Any) -> str:
        """Return an expression for `value`, or `name` if the value cannot be written as one."""
        n_imports = len(self._imports)
        try:
            return self._value(value)
        except _UnwritableError:
            del self._imports[n_imports:]
            return name

    def _value(self, value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic | pd.Index):
            if value.size > _LONGEST_ARRAY:
                raise _UnwritableError
            value = value.tolist()
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, str, range, slice):
            return repr(value)
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._value(key)}: {self._value(value[key])}" for key in value) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self._value, value))}{',' if len(value) == 1 else ''})"
        return self.name(value) if hasattr(value, "__name__") else self._constructed(value)

    def name(self, named: Any) -> str:
        """Return a class's or function's name, and record its import from the shortest public module path."""
        name: str = named.__name__
        path = (getattr(named, "__module__", None) or "numpy").split(".")  # an older ufunc names no module
        packages = [".".join(path[:end]) for end in range(1, len(path) + 1)]
        for module in *packages, *_PUBLIC_MODULES:
            if "._" not in module and getattr(_imported(module), name, None) is named:
                if module not in ("builtins", "__main__"):
                    self._imports.append((module, name))
                return name
        raise _UnwritableError

    def _constructed(self, value: Any) -> str:
        """Write the call that constructs an estimator, generator or splitter, from its stored arguments."""
        is_known = any(hasattr(value, method) for method in ("get_params", "generate", "get_n_splits"))
        if not is_known or isinstance(value, FrozenEstimator):
            raise _UnwritableError
        kept = getattr(value, "cvargs", {}) | getattr(value, "__dict__", {})  # a repeated splitter has both
        arguments = []
        for name, parameter in sorted(inspect.signature(type(value)).parameters.items()):
            if name not in kept:
                raise _UnwritableError
            if repr(kept[name]) != repr(parameter.default):
                arguments.append(self.argument(name, kept[name]))
        return f"{self.name(type(value))}({', '.join(arguments)})"


def _imported(module: str) -> Any:
    return import_module(module) if module in _PUBLIC_MODULES else sys.modules.get(module)
