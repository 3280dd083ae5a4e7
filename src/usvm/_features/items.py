"""A fitted encoding of texts or images, as plain data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features import minilm
from usvm._features.media import MEDIA
from usvm._features.pictures import (
    USUAL,
    Picture,
    Pixels,
    Tones,
    open_image,
    suit_pixels,
    tones_of,
    with_tones,
)
from usvm._features.pretrained import Pretrained
from usvm._features.tfidf import Tfidf
from usvm._runtime.checks import require
from usvm._runtime.errors import CutTextsWarning, InputError, warn
from usvm._runtime.types import RawRows, Rows, is_sparse

_GLANCE = 32  # the side, in pixels, to which images are shrunk for comparison
USUAL_SHARES = 2 / 3, 1 / 3  # of a text's pretrained vector and its TF-IDF, unless labels choose others


class View(NamedTuple):
    """A contiguous block of an item's features."""

    width: int
    factor: float  # the multiplier of the view's vectors


@dataclass(frozen=True, eq=False)
class TextViews:
    """A text's pretrained vector and then its TF-IDF, in one sparse row of unit length."""

    pretrained: Pretrained
    tfidf: Tfidf
    shares: tuple[float, ...]  # each view's share of the row's squared length

    @property
    def views(self) -> tuple[View, ...]:
        widths = self.pretrained.width, self.tfidf.width
        return tuple(View(width, share**0.5) for width, share in zip(widths, self.shares, strict=True))

    @property
    def width(self) -> int:
        return self.pretrained.width + self.tfidf.width

    def encode(self, items: list[str]) -> Rows:
        parts = [sparse.csr_matrix(method.encode(items)) for method in (self.pretrained, self.tfidf)]
        weighted = [view.factor * part for view, part in zip(self.views, parts, strict=True)]
        rows: Rows = sparse.hstack(weighted, format="csr")
        return rows

    def describe(self) -> list[str]:
        return [
            f"Encoded the texts with {self.pretrained.name} ({self.pretrained.width:,} features) and with "
            f"TF-IDF of words and characters ({self.tfidf.width:,} features)."
        ]

    def check(self) -> None:
        require(self.pretrained.kind == "text", "kind")
        require(len(self.shares) == 2 and min(self.shares) > 0 and np.isclose(sum(self.shares), 1), "shares")
        self.pretrained.check()
        self.tfidf.check()


@dataclass(frozen=True, eq=False)
class Items:
    """What a fitted `TextEncoder` or `ImageEncoder` holds."""

    n_features_in_: ClassVar = 1
    kind: str
    model: str  # the encoder's `model` argument that gives this method; "auto" only for `TextViews`
    method: Tfidf | Pixels | Pretrained | TextViews
    tones: Tones = USUAL  # of images

    @classmethod
    def fit(cls, kind: str, model: Any, X: RawRows, shares: tuple[float, ...] | None = None) -> Self:
        """Fit an encoding. Given the `shares` of an earlier fit, "auto" uses both text views or fails."""
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name or a folder; got {model!r}.")
        model, medium = os.fspath(model), MEDIA[kind]
        items, tones = _items(kind, X), USUAL
        if kind == "image":
            tones = tones_of(items)
            items = [with_tones(picture, tones) for picture in items]
            _warn_if_alike(items)
        if model == "auto":
            if kind == "text" and (shares or minilm.is_available()):
                both = TextViews(
                    Pretrained.find(kind, "pretrained"), Tfidf.fit(items), shares or USUAL_SHARES
                )
                return cls(kind, model, both)
            if kind == "image" and not suit_pixels(items):
                return cls(kind, "pretrained", _encoder_of_photographs(), tones)
            model = medium.built_in.name
        if model == medium.built_in.name:
            return cls(kind, model, medium.built_in.fit(items), tones)
        if model in (other.built_in.name for other in MEDIA.values()):
            raise InputError(f"{model!r} does not encode {kind}s. Use {medium.built_in.name!r}.")
        return cls(kind, model, Pretrained.find(kind, model), tones)

    @property
    def n_features_out_(self) -> int:
        return self.method.width

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.method, Tfidf | TextViews)

    @property
    def views(self) -> tuple[View, ...]:
        """The views, in the order of their features."""
        return self.method.views if isinstance(self.method, TextViews) else (View(self.method.width, 1.0),)

    def with_shares(self, shares: Sequence[float]) -> Self:
        """Return a copy with these shares for a text's two views. A first share of 0 leaves only TF-IDF."""
        both = self.method
        assert isinstance(both, TextViews)
        if not shares[0]:
            return replace(self, model=Tfidf.name, method=both.tfidf)
        return replace(self, method=replace(both, shares=tuple(map(float, shares))))

    def transform(self, X: RawRows) -> Rows:
        items = _items(self.kind, X)
        if self.tones != USUAL:
            items[:] = [with_tones(picture, self.tones) for picture in items]
        for sentence in self.describe_cuts(items):
            warn(CutTextsWarning(sentence))
        return self.method.encode(items)

    def describe_cuts(self, X: RawRows) -> list[str]:
        """Describe the texts that a pretrained encoder cannot read in full, unless TF-IDF is used too."""
        if self.kind == "text" and isinstance(self.method, Pretrained):
            return self.method.describe_unread(_items(self.kind, X))
        return []

    def check(self) -> None:
        is_both = self.kind == "text" and isinstance(self.method, TextViews)
        require(is_both or isinstance(self.method, MEDIA[self.kind].built_in | Pretrained), "method")
        require(getattr(self.method, "kind", self.kind) == self.kind, "kind")
        require(self.kind == "image" or self.tones == USUAL, "tones")
        self.method.check()
        self.tones.check()


def _encoder_of_photographs() -> Pretrained:
    try:
        return Pretrained.find("image", "pretrained")
    except InputError as error:
        raise InputError(
            "A pretrained encoder is used unless the images are small, grey and all the same size. "
            f"{str(error).rstrip('.')}. Or choose --encoder pixels (in Python, encoder='pixels'), which is "
            "far less accurate for photographs."
        ) from error


def _warn_if_alike(pictures: list[Picture]) -> None:
    small = (
        np.asarray(open_image(picture, _GLANCE).resize((_GLANCE, _GLANCE)), dtype=int) for picture in pictures
    )
    first = next(small)
    if len(pictures) > 1 and all(np.abs(other - first).max() <= 1 for other in small):
        warn(
            UserWarning(
                "All the images look the same, so nothing can be learnt. Are they blank, or duplicates?"
            )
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
