"""A fitted encoding of texts or images, as plain data."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from usvm._errors import InputError
from usvm._features.media import MEDIA
from usvm._features.pretrained import Pretrained
from usvm._state import State, require
from usvm._types import RawRows, Rows, is_sparse


class Method(Protocol):
    """A fitted way from items to rows."""

    @property
    def width(self) -> int: ...
    def encode(self, items: list[Any]) -> Rows: ...
    def describe(self) -> list[str]: ...
    def state(self) -> State: ...


@dataclass(frozen=True, eq=False)
class Items:
    """It has the names of a scikit-learn transformer, so that one can stand for the other in a `Model`."""

    n_features_in_: ClassVar = 1
    kind: str
    method: Method

    @classmethod
    def fit(cls, kind: str, model: Any, X: RawRows) -> Self:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name or a folder; got {model!r}.")
        medium, items = MEDIA[kind], _items(kind, X)
        if model == medium.built_in.name:
            return cls(kind, medium.built_in.fit(items))
        if model in (other.built_in.name for other in MEDIA.values()):
            raise InputError(f"{model!r} does not encode {kind}s. Use {medium.built_in.name!r}.")
        return cls(kind, Pretrained.find(medium, os.fspath(model)))

    @classmethod
    def restore(cls, kind: str, state: State) -> Self:
        require(isinstance(state.about["model"], str), "model")
        medium, is_pretrained = MEDIA[kind], "probe" in state.arrays
        return cls(
            kind, Pretrained.restore(medium, state) if is_pretrained else medium.built_in.restore(state)
        )

    @property
    def n_features_out_(self) -> int:
        return self.method.width

    def transform(self, X: RawRows) -> Rows:
        return self.method.encode(_items(self.kind, X))


def _items(kind: str, X: RawRows) -> list[Any]:
    if isinstance(X, pd.DataFrame):
        X = X.to_numpy(dtype=object)
    if isinstance(X, str | bytes | dict | set) or is_sparse(X) or not np.iterable(X):
        raise InputError(f"X must be a list of {kind}s; got one {type(X).__name__}.")
    if isinstance(X, np.ndarray) and X.ndim == 2:
        if X.shape[1] != 1:
            raise InputError(f"X must have one column, of {kind}s; it has {X.shape[1]}.")
        X = X[:, 0]
    items = [
        MEDIA[kind].checked(item[0] if isinstance(item, list) and len(item) == 1 else item) for item in X
    ]
    if not items:
        raise InputError(f"X holds no {kind}s.")
    return items
