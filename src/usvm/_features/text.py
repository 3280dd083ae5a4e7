"""The encoder of raw texts."""

import hashlib
import os
from typing import Any

import pandas as pd

from usvm._errors import InputError
from usvm._features.encoder import Encoder
from usvm._features.networks import text_network
from usvm._features.pretrained import Medium
from usvm._features.tfidf import Tfidf


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _probes() -> list[str]:
    """Stored models hold the vectors of these texts, so they never change. The last is cut short."""
    return [
        "Where is the nearest station?",
        "Größe: 42 €, naïve café. 今日は晴れ。",
        " ".join(f"Item {number} was sent." for number in range(120)),
    ]


class TextEncoder(Encoder):
    """Turn raw texts into rows of unit length.

    It takes a list, a series, an array or a data frame of one column. A missing text counts as an empty one.

    Parameters
    ----------
    model : str or path-like, default="tfidf"
        ``"tfidf"`` weighs words, pairs of words and runs of 1 to 5 characters. It needs no download and
        works in any script. ``"pretrained"`` is sentence-transformers/all-MiniLM-L6-v2, for English. Anything
        else is a model's name on Hugging Face, or its folder. Those need the ``pretrained`` extra, and keep
        their vectors in a cache on disk.

    Attributes
    ----------
    n_features_out_ : int
        The length of a row.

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
    _medium = Medium(kind, "sentence-transformers/all-MiniLM-L6-v2", text_network, _digest, _probes, 256, len)
    _built_in, _built_in_name = Tfidf, "tfidf"

    def __init__(self, model: str | os.PathLike[str] = "tfidf") -> None:
        self.model = model

    def _checked(self, item: Any) -> str:
        if isinstance(item, str):
            return item.encode(errors="replace").decode().strip()  # half an emoji has no UTF-8 form
        if isinstance(item, bytes) or not pd.api.types.is_scalar(item):
            raise InputError(f"X must hold one text for each example; it holds a {type(item).__name__}.")
        return "" if pd.isna(item) else str(item)
