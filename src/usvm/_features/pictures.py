"""Converting images of any form into upright 8-bit RGB, and into rows of pixels."""

import base64
import hashlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from usvm._files.errors import FileError, reading
from usvm._runtime import progress
from usvm._runtime.checks import require
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, Rows

_LIGHT = 0.85 * 255  # visible pixels with a higher mean would be lost on a white background
MAX_PIXELS = 80_000_000
# Pillow supports more formats, but some of them start other programs.
_FORMATS = "JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF"
_MOST_PIXELS = 64 * 64  # of images that keep their size
_COMMON_SIZE = 32, 32
BATCH = 16
# Marks an image made from an array whose values fit in 8 bits, though its dtype is wider. It may be a dark
# image from a set with more than 8 bits.
_FITS = "usvm: fits in 8 bits"


@dataclass(frozen=True)
class Tones:
    """The pixel values that stand for black and for white, and the background behind transparent pixels."""

    whole: tuple[float, float] = (0, 65535)  # for integer images of 16 or 32 bits
    real: tuple[float, float] | None = None  # for floats; if None, 0 to 1 or 0 to 255, chosen per image
    background: str = "white"

    @classmethod
    def fit(cls, images: Iterable[Image.Image]) -> Self:
        ends: dict[str, list[float]] = {"I": [0], "F": []}
        are_light, has_fitting = [], False
        for image in images:
            if _FITS in image.info:
                has_fitting = True
            elif image.mode[0] in ends:
                values = _finite_values(image)
                ends[image.mode[0]] += [0, float(values.min()), float(values.max())]
            elif (pixels := np.asarray(image.convert("RGBA")))[..., 3].min() == 0 < pixels[..., 3].max():
                are_light.append(np.average(pixels[..., :3].min(axis=2), weights=pixels[..., 3]) > _LIGHT)
        whole, real = cls().whole, None
        if (low := min(ends["I"])) < (high := max(ends["I"])):  # as many bits as they use
            whole = low, low + 2 ** int(high - low).bit_length() - 1
            if has_fitting and whole == cls().whole:  # `with_tones` treats the default as no scale
                whole = low, np.nextafter(whole[1], np.inf)
        elif has_fitting:
            whole = 0, 255
        if ends["F"]:
            low, high = min(ends["F"]), max(ends["F"])
            usual = next((top for top in (1, 255) if top / 4 < high < top * 1.001), None)
            real = (0, usual or 1) if (usual and low > -usual / 1000) or low == high else (low, high)
        return cls(
            _floats(whole),
            real and _floats(real),
            "black" if 2 * sum(are_light) > len(are_light) else "white",
        )

    def check(self) -> None:
        require(all(0 < high - low < np.inf for low, high in (self.whole, self.real or (0, 1))), "tones")
        require(self.background in ("white", "black"), "background")

    def as_rgb(self, image: Image.Image) -> Image.Image:
        if image.mode[0] in "IF":  # Pillow's own conversion would clip these modes
            values = _finite_values(image)
            low, high = (
                self.whole if image.mode != "F" else self.real or (0, 1 if values.max() < 1.001 else 255)
            )
            image = Image.fromarray(
                np.rint(((values - low) * (255 / (high - low))).clip(0, 255)).astype(np.uint8)
            )
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, self.background), image.convert("RGBA")
            )
        return image.convert("RGB")


def _floats(ends: tuple[float, float]) -> tuple[float, float]:
    return float(ends[0]), float(ends[1])


def _finite_values(image: Image.Image) -> Any:
    if not np.isfinite(values := np.asarray(image, dtype=np.float64)).all():
        raise InputError("An image has values that are NaN or infinite.")
    return values


USUAL = Tones()


@dataclass(frozen=True)
class ImageFile:
    """A file as it was when its header was read. It compares unequal once the file has changed."""

    path: str
    stamp: tuple[int, ...]
    size: tuple[int, int]
    mode: str
    has_tones: bool  # whether it has more than 8 bits per channel, or transparency
    tones: Tones = USUAL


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


def tones_of(pictures: list[Picture]) -> Tones:
    """Fit the `Tones` for these training images."""
    own = [picture for picture in pictures if _has_tones(picture)]
    return (
        _tones_of_files(tuple(own))
        if all(isinstance(picture, ImageFile) for picture in own)
        else _fit_tones(own)
    )


def with_tones(picture: Picture, tones: Tones) -> Picture:
    if tones == USUAL or not _has_tones(picture):
        return picture
    if isinstance(picture, ImageFile):
        return replace(picture, tones=tones)
    if _FITS in picture.info and tones.whole != USUAL.whole:
        picture = picture.convert("I")
    return tones.as_rgb(ImageOps.exif_transpose(picture)).convert("L" if is_grey(picture) else "RGB")


def _has_tones(picture: Picture) -> bool:
    if isinstance(picture, ImageFile):
        return picture.has_tones
    return picture.mode[0] in "IF" or picture.has_transparency_data or _FITS in picture.info


def _fit_tones(pictures: Sequence[Picture]) -> Tones:
    def images() -> Iterator[Image.Image]:
        for picture in pictures:
            with _opened(picture.path) if isinstance(picture, ImageFile) else nullcontext(picture) as image:
                image.load()
                yield image

    return Tones.fit(images())


_tones_of_files = lru_cache(maxsize=8)(_fit_tones)  # each fold of a search asks again


def is_grey(picture: Picture) -> bool:
    return Image.getmodebase(picture.mode) == "L" and picture.mode != "P"


def suit_pixels(pictures: list[Picture]) -> bool:
    """Whether the images are small, grey and of one size, as digits are. Grey may be saved as colour."""
    sizes = {picture.size for picture in pictures}
    width, height = sizes.pop()
    if sizes or width * height > _MOST_PIXELS:
        return False
    in_colour = (open_image(picture, max(width, height)) for picture in pictures if not is_grey(picture))
    return not any(np.ptp(np.asarray(image), axis=2).any() for image in in_colour)


def open_image(item: Any, side: int) -> Image.Image:
    """Decode an image, upright and in RGB. A JPEG may shrink, but not below `side` pixels."""
    picture = as_picture(item)
    if not isinstance(picture, ImageFile):
        with reading(getattr(picture, "filename", "") or "X", "an image"):
            return USUAL.as_rgb(ImageOps.exif_transpose(picture))
    with _opened(picture.path) as image:
        image.draft(None, (side, side))
        return picture.tones.as_rgb(ImageOps.exif_transpose(image))


def thumbnail(item: Any, side: int) -> str:
    """A small JPEG of an image, as a data URL."""
    image, file = open_image(item, side).copy(), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def digest(picture: Picture) -> bytes:
    """Return a hash of the image's content."""
    if isinstance(picture, ImageFile):
        return _file_digest(picture)
    image = open_image(picture, 0)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()


@lru_cache(maxsize=2**17)
def _file_digest(file: ImageFile) -> bytes:
    with reading(file.path, "an image"), open(file.path, "rb") as content:
        of_bytes = hashlib.file_digest(content, "sha256").digest()
    return of_bytes if file.tones == USUAL else hashlib.sha256(of_bytes + repr(file.tones).encode()).digest()


@lru_cache(maxsize=2**17)
def _header(path: str, stamp: tuple[int, ...]) -> ImageFile:
    with _opened(path) as image:
        return ImageFile(path, stamp, image.size, image.mode, _has_tones(image))


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    oversized = FileError(path, f"has more than the limit of {MAX_PIXELS:,} pixels. Make it smaller.")
    Image.init()
    # Given a path, Pillow would map an uncompressed TIFF into memory, and then rotate it wrongly.
    with reading(path, "an image"), open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about metadata, and about sizes that are refused here
        try:
            image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
        except Image.DecompressionBombError:
            raise oversized from None
        except UnidentifiedImageError:
            raise FileError(path, "is damaged or is not an image. Replace or remove it.") from None
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise oversized
            yield image


def _from_array(array: Any) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            "An image array must hold numbers, as height × width or height × width × 3 or 4 channels; "
            f"got {array.dtype} of shape {array.shape}."
        )
    if array.ndim == 2 and array.dtype.kind == "f":
        return Image.fromarray(array.astype(np.float32))
    if array.ndim == 2 and (array.dtype == np.uint16 or not 0 <= array.min() <= array.max() <= 255):
        return Image.fromarray(array.astype(np.int32))
    if array.ndim == 2 and array.dtype.itemsize > 1:
        image = Image.fromarray(array.astype(np.uint8))
        image.info[_FITS] = True
        return image
    if array.dtype == np.uint16:
        array = array / 257
    elif array.dtype.kind in "bf" and array.max() < 1.001:
        array = np.minimum(array * 255.0, 255)
    if not 0 <= array.min() <= array.max() <= 255:
        raise InputError("A colour image's values must lie between 0 and 255, or as floats between 0 and 1.")
    return Image.fromarray(np.rint(array).astype(np.uint8))


@dataclass(frozen=True)
class Pixels:
    """Encodes images as pixel values from 0 to 1, at one fixed size."""

    name: ClassVar = "pixels"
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

    @property
    def decoded_side(self) -> int:
        """The smallest side to which a JPEG may shrink while it is decoded."""
        return 4 * max(self.size)

    def encode(self, items: list[Picture]) -> Rows:
        rows = [
            (_file_values if isinstance(picture, ImageFile) else _values)(picture, self)
            for batch in progress.batches(items, BATCH, "Reading images")
            for picture in batch
        ]
        return np.asarray(np.array(rows) / 255)

    def describe(self) -> list[str]:
        width, height = self.size
        return [f"Encoded each image as {width} × {height} {'grey' if self.grey else 'colour'} pixels."]

    def check(self) -> None:
        width, height = self.size
        require(width > 0 and 0 < width * height <= _MOST_PIXELS, "size")


def _values(picture: Picture, pixels: Pixels) -> Array:
    image = open_image(picture, pixels.decoded_side).resize(pixels.size, Image.Resampling.BILINEAR)
    return np.asarray(image.convert("L") if pixels.grey else image).ravel()


_file_values = lru_cache(maxsize=2**15)(_values)
