"""The encoders of texts and of images, as scikit-learn transformers."""

import os
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from usvm._features.items import Items, TextViews
from usvm._runtime.types import Array, RawRows, Rows


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer of one column of raw items, by a built-in method or by a pretrained network."""

    ignores_labels = True
    kind: ClassVar[str]

    model: str | os.PathLike[str]
    _items: Items
    _shares: tuple[float, ...] | None = None  # the shares of a text's views, if fixed. Clones keep them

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
        return self._hold(Items.fit(self.kind, self.model, X, self._shares))

    def transform(self, X: RawRows) -> Rows:
        """Encode items.

        Parameters
        ----------
        X : list, series, array or data frame of one column
            The items.

        Returns
        -------
        ndarray or sparse matrix
            A row for each item. Rows with TF-IDF are sparse.
        """
        check_is_fitted(self)
        return self._items.transform(X)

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
        """Describe how each item is encoded.

        Returns
        -------
        list of str
            Sentences.
        """
        check_is_fitted(self)
        return self._items.method.describe()

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        if self._shares is not None:
            copy._shares = self._shares
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_items")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _hold(self, items: Items) -> Self:
        if items.is_sparse:  # a data frame cannot hold sparse rows, whatever scikit-learn's configuration
            self.set_output(transform="default")
        self._items = items
        self.n_features_in_ = 1
        self.n_features_out_ = items.n_features_out_
        return self


class TextEncoder(Encoder):
    """Turn raw texts into rows of unit length.

    It takes a list, a series, an array or a data frame of one column. A missing text counts as an empty one.

    Parameters
    ----------
    model : str or path-like, default="tfidf"
        ``"tfidf"`` weights words, pairs of words and runs of 1 to 5 characters. It needs no download and
        works in any script. ``"pretrained"`` is sentence-transformers/all-MiniLM-L6-v2, for English, which is
        downloaded once. ``"auto"`` gives the features of both; if the download fails, it gives only TF-IDF,
        with a `NoEncoderWarning`. Anything else is a model's name on Hugging Face, or its folder, and needs
        the ``pretrained`` extra. Pretrained vectors are cached on disk.

    Attributes
    ----------
    n_features_out_ : int
        The number of output features.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from usvm import UniversumSVC
    >>> from usvm.encoders import TextEncoder
    >>> texts = ["my card is lost", "I lost the card", "what is my balance", "show the balance"]
    >>> model = make_pipeline(TextEncoder(), UniversumSVC()).fit(texts, ["card", "card", "money", "money"])
    >>> model.predict(["lost cards"]).tolist()
    ['card']
    """

    kind = "text"

    def __init__(self, model: str | os.PathLike[str] = "tfidf") -> None:
        self.model = model


class ImageEncoder(Encoder):
    """Turn images into rows of numbers.

    It takes paths, Pillow images or arrays, in a list, a series, an array or a data frame of one column.
    Sizes and colour modes may be mixed. EXIF rotation is applied. Grey images of more than 8 bits share one
    intensity scale, learnt from the training images. Transparency becomes white, or black behind white
    drawings.

    Parameters
    ----------
    model : str or path-like, default="pixels"
        ``"pixels"`` gives values from 0 to 1. If the training images all have one size, up to 64 × 64, that
        size is kept; otherwise images are resized to 32 × 32. ``"pretrained"`` is facebook/dinov2-small,
        which photographs need. Anything else is a model's name on Hugging Face, or its folder. Pretrained
        models give rows of unit length, need the ``pretrained`` extra, and cache their vectors on disk.
        ``"auto"`` is ``"pixels"`` for small grey images of one size, and otherwise ``"pretrained"``.

    Attributes
    ----------
    n_features_out_ : int
        The number of output features.

    Examples
    --------
    >>> from PIL import Image
    >>> from usvm.encoders import ImageEncoder
    >>> images = [Image.new("RGB", (640, 480), "red"), Image.new("L", (50, 80))]
    >>> ImageEncoder().fit_transform(images).shape
    (2, 3072)
    """

    kind = "image"

    def __init__(self, model: str | os.PathLike[str] = "pixels") -> None:
        self.model = model


def encoder_holding(items: Items) -> Encoder:
    """Wrap fitted `Items` in an encoder, whose clones get the same views and shares."""
    encoder = (TextEncoder if items.kind == "text" else ImageEncoder)(items.model)
    if isinstance(items.method, TextViews):
        encoder._shares = items.method.shares
    return encoder._hold(items)
