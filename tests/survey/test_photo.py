import io
import os
import struct
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin, TiffTags

from survey.demo.meadow import render, scatter
from survey.errors import NotAssessed
from survey.geometry import Size
from survey.imaging.metadata import read_metadata
from survey.imaging.photo import MAX_PHOTO_BYTES, PAD_RGB, Photo, find_photos

PICTURE = render(scatter({"daisy": 2}, 0, (480, 320)), 0, (480, 320)).image
HEIC = Path(__file__).parents[1] / "fixtures/phone.heic"


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(pixels, image):
    return np.abs(pixels - np.asarray(image, float)).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_out_upright(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO(encoded(PICTURE, "PNG", exif=exif)))
    )
    photo = Photo.open(
        encoded(PICTURE, kind, exif=exif, **({"quality": 95} if kind == "JPEG" else {}))
    )
    assert (photo.size, photo.stored_size, photo.orientation) == (
        upright.size,
        PICTURE.size,
        orientation,
    )
    assert difference(photo.decode(), upright) < 4
    assert (
        difference(
            photo.decode(Size(upright.width // 2, upright.height // 2)),
            upright.reduce(2),
        )
        < 4
    )


GREY = PICTURE.convert("L")
KINDS = {
    "progressive": (encoded(PICTURE, progressive=True, quality=95), PICTURE),
    "grey": (encoded(GREY, quality=95), GREY),
    "cmyk": (encoded(PICTURE.convert("CMYK"), quality=95), PICTURE),
    "mpo": (
        encoded(
            PICTURE, "MPO", save_all=True, append_images=[PICTURE.reduce(4)], quality=95
        ),
        PICTURE,
    ),
    "alpha": (encoded(PICTURE.convert("RGBA"), "PNG"), PICTURE),
    "16-bit": (
        encoded(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "TIFF"),
        GREY,
    ),
    "padded before its end": (
        encoded(PICTURE, quality=95)[:-2] + bytes(9) + b"\xff\xd9",
        PICTURE,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_unusual_but_sound_photos_give_the_same_picture(kind):
    data, expected = KINDS[kind]
    assert difference(Photo.open(data).decode(), expected.convert("RGB")) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("scale", [0.79, 0.5, 0.3, 0.11])
def test_reducing_by_any_factor_gives_the_size_asked_for_and_the_same_picture(
    kind, scale
):
    size = Size(round(480 * scale), round(320 * scale))
    assert (
        difference(
            Photo.open(encoded(PICTURE, kind)).decode(size),
            PICTURE.resize(size, Image.Resampling.BOX),
        )
        < 6
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"Exif\0\0II*\0", b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\xff\xff"]
)
@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_unreadable_tags_do_not_spoil_a_sound_picture(kind, exif):
    data = encoded(PICTURE, kind, exif=exif, quality=95)
    assert difference(Photo.open(data).decode(), PICTURE) < 4
    assert read_metadata(data).taken is None


def test_a_tiff_may_hold_its_xmp_as_text():
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.tagtype[700], tags[700] = (
        TiffTags.ASCII,
        '<x drone-dji:RelativeAltitude="+2.5"/>',
    )
    data = encoded(PICTURE, "TIFF", tiffinfo=tags)
    assert (
        difference(Photo.open(data).decode(), PICTURE),
        read_metadata(data).altitude_m,
    ) == (0, 2.5)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(KINDS)),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4),
)
@pytest.mark.filterwarnings("ignore")
def test_a_scrambled_header_gives_a_picture_or_a_reason(kind, changes):
    data = bytearray(KINDS[kind][0])
    for place, value in changes:
        data[place] = value
    try:
        read_metadata(bytes(data))
        assert Photo.open(bytes(data)).decode(Size(8, 8)).shape == (8, 8, 3)
    except NotAssessed as error:
        assert str(error)


def test_what_an_editor_has_erased_is_not_seen():
    erased = PICTURE.convert("RGBA")
    erased.putalpha(
        Image.linear_gradient("L")
        .resize(PICTURE.size)
        .point(lambda level: 255 * (level > 127))
    )
    pixels = Photo.open(encoded(erased, "PNG")).decode()
    assert (pixels[:150] == PAD_RGB).all()
    assert np.array_equal(pixels[170:], np.asarray(PICTURE)[170:])


def test_a_phones_heic_comes_out_upright_with_its_time():
    """The file holds PICTURE lying on its side, and the instruction to turn it."""
    assert (Photo.open(HEIC).size, Photo.open(HEIC).orientation) == (PICTURE.size, 6)
    assert difference(Photo.open(HEIC).decode(), PICTURE) < 6
    assert read_metadata(HEIC).taken.date() == date(2026, 6, 1)


JPEG = encoded(PICTURE, quality=95)
HUGE = JPEG.replace(struct.pack(">HH", 320, 480), struct.pack(">HH", 15000, 15000), 1)
BAD = {
    "empty": (b"", "empty"),
    "text": (b"plot,count\n", "not a JPEG"),
    "truncated": (JPEG[: len(JPEG) // 2], "truncated"),
    "zero-filled by a power cut": (
        JPEG[: len(JPEG) // 2] + bytes(len(JPEG)),
        "truncated",
    ),
    "closed early": (JPEG[: len(JPEG) // 2] + b"\xff\xd9", "truncated"),
    "truncated png": (encoded(PICTURE, "PNG")[:9000], "truncated"),
    "truncated heic": (HEIC.read_bytes()[:9000], "truncated"),
    "a video": (b"\0\0\0\x18ftypmp42" + bytes(99), "not a JPEG"),
    "floating point": (encoded(GREY.convert("F"), "TIFF"), "32-bit"),
    "225 megapixels": (HUGE, "over the limit of 200 megapixels"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_damaged_photo_is_refused_with_its_cause(kind):
    data, cause = BAD[kind]
    with pytest.raises(NotAssessed, match=cause):
        Photo.open(data).decode()


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    os.truncate(tmp_path / "a.jpg", MAX_PHOTO_BYTES + 1)
    with pytest.raises(NotAssessed, match="limit of 1 GiB"):
        Photo.open(tmp_path / "a.jpg")


def test_a_memory_cards_litter_is_passed_over(tmp_path):
    for name in [
        "DCIM/Bé 1.JPG",
        "DCIM/._Bé 1.JPG",
        "DCIM/Thumbs.db",
        ".Trashes/old.jpg",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(JPEG)
    (tmp_path / "DCIM/loop").symlink_to(tmp_path)
    assert find_photos(tmp_path) == [tmp_path / "DCIM/Bé 1.JPG"]


def test_a_sticks_recycle_bin_and_a_file_servers_thumbnails_are_not_photos(tmp_path):
    for name in ("$RECYCLE.BIN/$R1.jpg", "@eaDir/SYNOPHOTO_THUMB_XL.jpg", "DCIM/a.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(JPEG)
    assert find_photos(tmp_path) == [tmp_path / "DCIM/a.jpg"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
@pytest.mark.filterwarnings("error")
def test_pillows_own_size_limit_neither_applies_nor_is_changed(kind, monkeypatch):
    data = encoded(PICTURE, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert Size.of(Photo.open(data).decode()) == PICTURE.size
    assert Image.MAX_IMAGE_PIXELS == 1000


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_FOR_BLUE = (
    SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
)
"""A sound colour profile, in which the first channel is blue and the last is red."""


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_an_embedded_colour_profile_is_converted_to_srgb(kind):
    swapped = Image.merge("RGB", PICTURE.split()[::-1])
    options = {} if kind == "TIFF" else {"quality": 98}
    data = encoded(swapped, kind, icc_profile=RED_FOR_BLUE, **options)
    assert difference(np.asarray(swapped), PICTURE) > 8
    assert difference(Photo.open(data).decode(), PICTURE) < 4


@pytest.mark.parametrize("profile", [SRGB, SRGB[:200], b"nonsense"])
def test_an_srgb_or_damaged_profile_changes_no_pixel(profile):
    data = encoded(PICTURE, "PNG", icc_profile=profile)
    assert np.array_equal(Photo.open(data).decode(), PICTURE)
