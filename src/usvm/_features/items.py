"""A fitted encoding of texts or images, as plain data."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np
import pandas as pd

from usvm._errors import CutTextsWarning, InputError, warn
from usvm._features.media import MEDIA
from usvm._features.pictures import USUAL, Picture, open_image, tones_of, with_tones
from usvm._features.pretrained import Pretrained
from usvm._features.tones import Tones
from usvm._state import State, require
from usvm._types import RawRows, Rows, is_sparse

_GLANCE = 32  # pixels of a side, at which images are compared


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
    tones: Tones = USUAL  # of images

    @classmethod
    def fit(cls, kind: str, model: Any, X: RawRows) -> Self:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name or a folder; got {model!r}.")
        medium, items = MEDIA[kind], _items(kind, X)
        tones = tones_of(items) if kind == "image" else USUAL
        if kind == "image":
            _warn_if_alike(items := [with_tones(one, tones) for one in items])
        if model == medium.built_in.name:
            return cls(kind, medium.built_in.fit(items), tones)
        if model in (other.built_in.name for other in MEDIA.values()):
            raise InputError(f"{model!r} does not encode {kind}s. Use {medium.built_in.name!r}.")
        fitted = cls(kind, Pretrained.find(medium, os.fspath(model)), tones)
        for sentence in fitted.describe_cuts(items):
            warn(CutTextsWarning(sentence))
        return fitted

    @classmethod
    def restore(cls, kind: str, state: State) -> Self:
        require(isinstance(state.about["model"], str), "model")
        medium, is_pretrained = MEDIA[kind], "probe" in state.arrays
        method = Pretrained.restore(medium, state) if is_pretrained else medium.built_in.restore(state)
        return cls(kind, method, Tones.of(state.about["tones"]) if "tones" in state.about else USUAL)

    @property
    def n_features_out_(self) -> int:
        return self.method.width

    def transform(self, X: RawRows) -> Rows:
        items = _items(self.kind, X)
        return self.method.encode(
            items if self.tones == USUAL else [with_tones(one, self.tones) for one in items]
        )

    def describe_cuts(self, X: RawRows) -> list[str]:
        """A sentence, if the encoder reads only the start of some texts."""
        is_limited = self.kind == "text" and isinstance(self.method, Pretrained)
        return cast(Pretrained, self.method).describe_cuts(_items(self.kind, X)) if is_limited else []

    def state(self) -> State:
        state = self.method.state()
        if self.tones != USUAL:
            state.about["tones"], state.version = self.tones._asdict(), 3
        return state


def _warn_if_alike(pictures: list[Picture]) -> None:
    small = (np.asarray(open_image(one, _GLANCE).resize((_GLANCE, _GLANCE)), dtype=int) for one in pictures)
    first = next(small)
    if len(pictures) > 1 and all(np.abs(one - first).max() <= 1 for one in small):
        warn(
            UserWarning("All the images come out alike, so nothing can be learnt. Are they blank, or copies?")
        )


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
