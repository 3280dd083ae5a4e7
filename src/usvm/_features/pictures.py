"""One image, however it was given or saved, as upright RGB."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from usvm._errors import InputError
from usvm._files.errors import FileError, reading

MAX_PIXELS = 80_000_000
# Pillow knows more, of which some start other programs.
_FORMATS = "JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF"


@dataclass(frozen=True)
class ImageFile:
    """A file as it was when its header was read. It compares unequal once the file has changed."""

    path: str
    stamp: tuple[int, ...]
    size: tuple[int, int]
    mode: str


Picture: TypeAlias = ImageFile | Image.Image


def as_picture(item: Any) -> Picture:
    """Check a path, a Pillow image or an array, as far as that needs no decoding."""
    if isinstance(item, ImageFile | Image.Image):
        return item
    if isinstance(item, str | os.PathLike):
        with reading(item, "an image"):
            status = os.stat(item)
        return _header(os.fspath(item), (status.st_ino, status.st_size, status.st_mtime_ns))
    if isinstance(item, np.ndarray):
        return _from_array(item)
    raise InputError(f"An image must be a path, a Pillow image or an array; got {item!r:.50}.")


def is_grey(picture: Picture) -> bool:
    return Image.getmodebase(picture.mode) == "L" and picture.mode != "P"


def open_image(item: Any, side: int) -> Image.Image:
    """Decode an image, with white behind its transparency. A JPEG may shrink, but not below `side` pixels."""
    picture = as_picture(item)
    if not isinstance(picture, ImageFile):
        with reading(getattr(picture, "filename", "") or "X", "an image"):
            return _upright_rgb(picture)
    with _opened(picture.path) as image:
        image.draft(None, (side, side))
        return _upright_rgb(image)


def digest(picture: Picture) -> bytes:
    """A name for the content."""
    if isinstance(picture, ImageFile):
        return _file_digest(picture)
    image = open_image(picture, 0)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()


@lru_cache(maxsize=2**17)
def _file_digest(file: ImageFile) -> bytes:
    with reading(file.path, "an image"), open(file.path, "rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


@lru_cache(maxsize=2**17)
def _header(path: str, stamp: tuple[int, ...]) -> ImageFile:
    with _opened(path) as image:
        return ImageFile(path, stamp, image.size, image.mode)


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    oversized = FileError(path, f"has more than the limit of {MAX_PIXELS:,} pixels. Make it smaller.")
    Image.init()
    with reading(path, "an image"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about metadata, and about sizes that are refused here
        try:
            image = Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
        except Image.DecompressionBombError:
            raise oversized from None
        except UnidentifiedImageError:
            raise FileError(path, "is damaged or is no image. Replace or remove it.") from None
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise oversized
            yield image


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits, which Pillow's conversion would clip
        image = _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    elif image.mode == "F":
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(array: Any) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            "An image array must hold numbers, as height × width or height × width × 3 or 4 channels; "
            f"got {array.dtype} of shape {array.shape}."
        )
    if array.dtype == np.uint16:
        array = array / 257
    elif array.dtype.kind in "bf" and array.max() <= 1:
        array = array * 255.0
    if not 0 <= array.min() <= array.max() <= 255:
        raise InputError("An image's values must lie between 0 and 255, or as floats between 0 and 1.")
    return Image.fromarray(np.rint(array).astype(np.uint8))
