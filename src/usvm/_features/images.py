"""The encoder of images, and its method that needs no download."""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image

from usvm._features.encoder import Encoder
from usvm._features.networks import image_network
from usvm._features.pictures import ImageFile, Picture, as_picture, digest, is_grey, open_image
from usvm._features.pretrained import Medium
from usvm._runtime import progress
from usvm._state import State, require
from usvm._types import Array, Rows

_MOST_PIXELS = 64 * 64  # of images that keep their size
_COMMON_SIZE = 32, 32
_BATCH = 16


@dataclass(frozen=True)
class Pixels:
    """Values from 0 to 1, at one size."""

    size: tuple[int, int]  # width and height
    grey: bool

    @classmethod
    def fit(cls, items: list[Picture]) -> Self:
        sizes = {picture.size for picture in items}
        width, height = sizes.pop()
        if sizes or width * height > _MOST_PIXELS:
            return cls(_COMMON_SIZE, all(map(is_grey, items)))
        return cls(open_image(items[0], max(width, height)).size, all(map(is_grey, items)))

    @property
    def width(self) -> int:
        return self.size[0] * self.size[1] * (1 if self.grey else 3)

    def encode(self, items: list[Picture]) -> Rows:
        rows = [
            (_file_values if isinstance(picture, ImageFile) else _values)(picture, self)
            for batch in progress.batches(items, _BATCH, "Reading images")
            for picture in batch
        ]
        return np.asarray(np.array(rows) / 255)

    def describe(self) -> list[str]:
        return [
            f"Took each image as {self.size[0]} × {self.size[1]} {'grey' if self.grey else 'colour'} pixels. "
            "Photographs do far better with --encoder pretrained."
        ]

    def state(self) -> State:
        return State({"size": self.size, "grey": self.grey})

    @classmethod
    def restore(cls, state: State) -> Self:
        width, height = state.about["size"]
        require(
            type(width) is type(height) is int and width > 0 and 0 < width * height <= _MOST_PIXELS, "size"
        )
        return cls((width, height), bool(state.about["grey"]))


def _values(picture: Picture, pixels: Pixels) -> Array:
    image = open_image(picture, 4 * max(pixels.size)).resize(pixels.size, Image.Resampling.BILINEAR)
    return np.asarray(image.convert("L") if pixels.grey else image).ravel()


_file_values = lru_cache(maxsize=2**15)(_values)


def _probes() -> list[Image.Image]:
    """Stored models hold the vectors of these images, so they never change."""
    down, across = np.mgrid[:240, :320]
    ramps = np.dstack([down, across * 3 // 4, (down + across) // 3])
    squares = np.dstack([(down // side + across // side) % 2 * 255 for side in (20, 40, 80)])
    return [Image.fromarray(values.astype(np.uint8)) for values in (ramps, squares)]


class ImageEncoder(Encoder):
    """Turn images into rows of numbers.

    It takes paths, Pillow images or arrays, in a list, a series, an array or a data frame of one column.
    Sizes and colour modes may be mixed. EXIF rotation is applied, and transparency becomes white.

    Parameters
    ----------
    model : str or path-like, default="pixels"
        ``"pixels"`` gives values from 0 to 1. Training images of one size, up to 64 × 64, keep it; others
        become 32 × 32. ``"pretrained"`` is facebook/dinov2-small, which photographs need. Anything else is a
        model's name on Hugging Face, or its folder. Those give rows of unit length, need the ``pretrained``
        extra, and keep their vectors in a cache on disk.

    Attributes
    ----------
    n_features_out_ : int
        The length of a row.

    Examples
    --------
    >>> from PIL import Image
    >>> from usvm.encoders import ImageEncoder
    >>> images = [Image.new("RGB", (640, 480), "red"), Image.new("L", (50, 80))]
    >>> ImageEncoder().fit_transform(images).shape
    (2, 3072)
    """

    kind = "image"
    _medium = Medium(kind, "facebook/dinov2-small", image_network, digest, _probes, _BATCH)
    _built_in, _built_in_name = Pixels, "pixels"

    def __init__(self, model: str | os.PathLike[str] = "pixels") -> None:
        self.model = model

    def _checked(self, item: Any) -> Picture:
        return as_picture(item)
