"""What differs between texts and images."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from usvm._features import minilm
from usvm._features.networks import ImageNetwork, Network, TextNetwork
from usvm._features.pictures import BATCH, Pixels, as_picture, digest
from usvm._features.tfidf import Tfidf
from usvm._files.spelling import encodable
from usvm._runtime.errors import InputError


@dataclass(frozen=True)
class Medium:
    """The functions and defaults for one kind of item: texts or images."""

    kind: str
    checked: Callable[[Any], Any]  # validates a caller's item, and converts it for the encoding methods
    built_in: Any  # the class of the method that needs no download
    default: str  # the model that "pretrained" means
    load: Callable[[Path], Network]
    digest: Callable[[Any], bytes]
    probes: Callable[[], list[Any]]  # fixed items, whose vectors distinguish one network from another
    batch: int
    length: Callable[[Any], int] | None = None  # items of similar length share a batch, to save padding


def _as_text(item: Any) -> str:
    if isinstance(item, str):
        return encodable(item).strip()
    if isinstance(item, bytes) or not pd.api.types.is_scalar(item):
        raise InputError(f"X must hold one text for each example; it holds a {type(item).__name__}.")
    return "" if pd.isna(item) else str(item)


def _text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _text_probes() -> list[str]:
    """Stored models hold these texts' vectors, so they must never change. The last tests truncation."""
    return [
        "Where is the nearest station?",
        "Größe: 42 €, naïve café. 今日は晴れ。",
        " ".join(f"Item {number} was sent." for number in range(120)),
    ]


def _image_probes() -> list[Image.Image]:
    """Stored models hold these images' vectors, so the images must never change."""
    down, across = np.mgrid[:240, :320]
    ramps = np.dstack([down, across * 3 // 4, (down + across) // 3])
    squares = np.dstack([(down // side + across // side) % 2 * 255 for side in (20, 40, 80)])
    return [Image.fromarray(values.astype(np.uint8)) for values in (ramps, squares)]


MEDIA = {
    "text": Medium(
        kind="text",
        checked=_as_text,
        built_in=Tfidf,
        default=minilm.NAME,
        load=TextNetwork,
        digest=_text_digest,
        probes=_text_probes,
        batch=512,
        length=len,
    ),
    "image": Medium(
        kind="image",
        checked=as_picture,
        built_in=Pixels,
        default="facebook/dinov2-small",
        load=ImageNetwork,
        digest=digest,
        probes=_image_probes,
        batch=BATCH,
    ),
}
