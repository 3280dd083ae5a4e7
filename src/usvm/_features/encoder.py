"""What the encoders of texts and of images do the same way."""

import os
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError
from usvm._features.pretrained import Medium, Pretrained
from usvm._features.tfidf import Tfidf
from usvm._state import State, require
from usvm._types import Array, RawRows, Rows, is_sparse


class Method(Protocol):
    """A fitted way from items to rows."""

    @property
    def width(self) -> int: ...
    def encode(self, items: list[Any]) -> Rows: ...
    def describe(self) -> list[str]: ...
    def state(self) -> State: ...


class BuiltIn(Protocol):
    """The class of the method that needs no download."""

    def fit(self, items: list[Any]) -> Method: ...
    def restore(self, state: State) -> Method: ...


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer of one column of raw items, by a built-in method or by a pretrained network."""

    ignores_labels = True
    kind: ClassVar[str]
    _medium: ClassVar[Medium]
    _built_in: ClassVar[BuiltIn]
    _built_in_name: ClassVar[str]

    model: str | os.PathLike[str]
    _method: Method

    def fit(self, X: RawRows, y: object = None) -> Self:
        """Learn from the training items, or find the pretrained model.

        Parameters
        ----------
        X : list, series, array or data frame of one column
            The items.
        y : object, default=None
            Not used.

        Returns
        -------
        self
            The fitted encoder.
        """
        if not isinstance(self.model, str | os.PathLike):
            raise InputError(f"model must be a name or a folder; got {self.model!r}.")
        items = self._items(X)
        if self.model == self._built_in_name:
            return self._hold(self._built_in.fit(items))
        if self.model in ("tfidf", "pixels"):
            raise InputError(f"{self.model!r} does not encode {self.kind}s. Use {self._built_in_name!r}.")
        return self._hold(Pretrained.find(self._medium, os.fspath(self.model)))

    def transform(self, X: RawRows) -> Rows:
        """Encode items.

        Parameters
        ----------
        X : list, series, array or data frame of one column
            The items.

        Returns
        -------
        ndarray or sparse matrix
            A row for each item. Only TF-IDF is sparse.
        """
        check_is_fitted(self)
        return self._method.encode(self._items(X))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Name the output's columns by their numbers.

        Parameters
        ----------
        input_features : object, default=None
            Not used.

        Returns
        -------
        ndarray of str
            Such as ``text0``, ``text1``.
        """
        check_is_fitted(self)
        return np.array([f"{self.kind}{j}" for j in range(self.n_features_out_)], dtype=object)

    def describe(self) -> list[str]:
        """Say what is done to every item.

        Returns
        -------
        list of str
            Sentences.
        """
        check_is_fitted(self)
        return self._method.describe()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_method")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state = self._method.state()
        return State({"model": os.fspath(self.model), **state.about}, state.arrays, version=2)

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        require(isinstance(state.about["model"], str), "model")
        pretrained = "probe" in state.arrays
        method = Pretrained.restore(cls._medium, state) if pretrained else cls._built_in.restore(state)
        return cls(state.about["model"])._hold(method)

    def _hold(self, method: Method) -> Self:
        if isinstance(method, Tfidf):  # no data frame holds its rows, whatever scikit-learn is set to
            self.set_output(transform="default")
        self._method = method
        self.n_features_in_ = 1
        self.n_features_out_ = method.width
        return self

    def _items(self, X: RawRows) -> list[Any]:
        if isinstance(X, pd.DataFrame):
            X = X.to_numpy(dtype=object)
        if isinstance(X, str | bytes | dict | set) or is_sparse(X) or not np.iterable(X):
            raise InputError(f"X must be a list of {self.kind}s; got one {type(X).__name__}.")
        if isinstance(X, np.ndarray) and X.ndim == 2:
            if X.shape[1] != 1:
                raise InputError(f"X must have one column, of {self.kind}s; it has {X.shape[1]}.")
            X = X[:, 0]
        items = [self._checked(item[0] if isinstance(item, list) and len(item) == 1 else item) for item in X]
        if not items:
            raise InputError(f"X holds no {self.kind}s.")
        return items

    def _checked(self, item: Any) -> Any:
        raise NotImplementedError
