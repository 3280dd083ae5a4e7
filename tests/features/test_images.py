import io
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline

from usvm import UniversumSVC, load, save
from usvm._runtime.errors import InputError
from usvm.encoders import ImageEncoder

COLOUR = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
GREY = COLOUR[:, :, 0]


def saved(image, path, **options):
    image.save(path, **options)
    return path


def test_small_images_keep_their_pixels_in_every_form(tmp_path):
    image = Image.fromarray(COLOUR)
    paths = [
        saved(image, tmp_path / f"a.{end}", lossless=True) for end in ("PNG", "bmp", "tif", "webp", "ppm")
    ]
    items = [*paths, str(paths[0]), image, COLOUR, COLOUR / 255, COLOUR.astype(float)]
    for X in items, pd.Series(items[:6]), pd.DataFrame(paths), np.stack([COLOUR] * 2):
        assert_array_equal(ImageEncoder().fit_transform(X), [COLOUR.ravel() / 255] * len(X))


def test_grey_images_have_one_channel_at_any_depth(tmp_path):
    deep = saved(Image.fromarray(GREY.astype(np.uint16) * 257), tmp_path / "deep.png")
    floats = saved(Image.fromarray(np.float32(GREY / 255)), tmp_path / "floats.tif")
    encoder = ImageEncoder().fit([GREY, deep, floats])
    assert_array_equal(
        encoder.transform([GREY, deep, floats, np.dstack([GREY] * 3)]), [GREY.ravel() / 255] * 4
    )


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(Image.fromarray(np.rot90(COLOUR)), tmp_path / "turned.png", exif=exif)
    assert_array_equal(ImageEncoder().fit_transform([path]), [COLOUR.ravel() / 255])


def test_mixed_sizes_and_modes(tmp_path):
    palette = Image.new("P", (9, 9), 0)
    palette.putpalette([0, 0, 0])
    white = [
        saved(Image.new("RGBA", (100, 20), (255, 0, 0, 0)), tmp_path / "clear.png"),
        saved(Image.new("LA", (1, 1)), tmp_path / "dot.png"),
        saved(palette, tmp_path / "clear.gif", transparency=0),
        saved(Image.new("CMYK", (640, 480)), tmp_path / "print.jpg"),
        saved(Image.new("1", (70, 70), 1), tmp_path / "fax.tif"),
    ]
    assert_allclose(ImageEncoder().fit_transform(white), np.ones((5, 32 * 32 * 3)), atol=0.01)


def test_a_changed_file_is_read_again(tmp_path):
    path = saved(Image.new("L", (2, 2), 0), tmp_path / "a.png")
    encoder = ImageEncoder().fit([path])
    assert encoder.transform([path]).max() == 0
    assert encoder.transform([saved(Image.new("L", (30, 30), 255), path)]).min() == 1


def png(side=None):
    """A small PNG, whose header may claim another size."""
    content = io.BytesIO()
    Image.fromarray(COLOUR).save(content, "PNG")
    content = content.getvalue()
    if side is None:
        return content
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged or is not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "damaged or is not an image"),
        (png()[:100], "truncated"),
        (png(10_000), "limit of 80,000,000 pixels"),
        (png(100_000), "limit of 80,000,000 pixels"),
    ],
    ids=["empty", "postscript", "cut", "large", "huge"],
)
def test_a_bad_file_is_named(content, message, write):
    with pytest.raises(InputError, match=f"bad.png.*{message}"):
        ImageEncoder().fit_transform([COLOUR, write("bad.png", content)])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["absent.png"], "absent.png.*No such file"),
        ("photos", "list of images"),
        ([None], "a path, a Pillow image or an array"),
        ([COLOUR - 300.0], "between 0 and 255"),
        ([np.full((2, 2), np.nan)], "NaN"),
        ([COLOUR.T], "height × width"),
    ],
)
def test_bad_input(X, message):
    with pytest.raises(InputError, match=message):
        ImageEncoder().fit(X)


def test_in_a_pipeline_and_a_file(tmp_path):
    model = make_pipeline(ImageEncoder(), UniversumSVC()).fit([COLOUR // 4, COLOUR | 192], ["dark", "light"])
    save(model, tmp_path / "model.usvm")
    new = [Image.new("L", (99, 99), 250), Image.new("RGB", (3, 3))]
    assert load(tmp_path / "model.usvm").predict(new).tolist() == ["light", "dark"]


@pytest.mark.parametrize(
    ("deep", "name"),
    [
        (lambda grey: grey.astype(np.uint16) * 16, "png"),
        (lambda grey: grey.astype(np.int32) * 8 - 1024, "tif"),
        (lambda grey: grey.astype(np.int32) * 2**20, "tif"),
        (lambda grey: np.float32(grey / 255 * 1.0000001), "tif"),
        (lambda grey: np.float32(grey * 40.0 - 5000), "tif"),
        (lambda grey: np.dstack([np.full_like(grey, 255), grey]), "png"),
    ],
)
def test_one_scale_suits_the_data_set_and_is_stored(deep, name, tmp_path):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    greys = [ramp, ramp.T, ramp // 4, ramp.T // 4]
    paths = [saved(Image.fromarray(deep(grey)), tmp_path / f"{n}.{name}") for n, grey in enumerate(greys)]
    save(make_pipeline(ImageEncoder(), UniversumSVC()).fit(paths, [0, 1, 0, 1]), tmp_path / "model")
    encoder = load(tmp_path / "model")[0]
    for items in paths[2:], [Image.open(path) for path in paths[2:]]:
        assert_allclose(encoder.transform(items), np.reshape(greys[2:], (2, -1)) / 255, atol=0.005)


def test_an_uncompressed_tiff_is_turned_upright(tmp_path):
    path = saved(Image.fromarray(np.rot90(GREY)), tmp_path / "turned.tif", tiffinfo={274: 6})
    assert_array_equal(ImageEncoder().fit_transform([path]), [GREY.ravel() / 255])


def test_images_that_come_out_alike_get_a_warning():
    with pytest.warns(UserWarning, match="look the same"):
        ImageEncoder().fit([Image.new("L", (side, side), 7) for side in (3, 9)])


@pytest.mark.parametrize(
    ("dtype", "values", "white"),
    [(np.int16, [200, 300, 4000], 4095), (np.int32, [200, 300, 60000], 65535), (np.int64, [5, 20, 100], 255)],
)
def test_arrays_of_wide_integers_share_one_scale(dtype, values, white):
    images = [np.full((4, 4), value, dtype) for value in [*values, 250, 260]]
    found = ImageEncoder().fit(images[:3]).transform(images)[:, 0]
    assert np.allclose(found, np.minimum(np.array([*values, 250, 260]) / white, 1), atol=1 / 255)
