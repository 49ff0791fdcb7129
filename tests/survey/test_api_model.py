"""`survey.Model` counts a photo in whatever form it is given."""

import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

import survey
from helpers import lines, write_meadow

FLOWERS = {"daisy": 4, "dandelion": 2}


@pytest.fixture(scope="module")
def model():
    return survey.Model.load()


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """A PNG, which every decoder reads alike."""
    return write_meadow(tmp_path_factory.mktemp("photos") / "a.png", FLOWERS)


@pytest.fixture(scope="module")
def pixels(photo):
    with Image.open(photo) as image:
        return np.asarray(image)


@pytest.fixture(scope="module")
def result(model, photo):
    counted = model.count(photo)
    assert len(counted.detections) >= 4
    return counted


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.full(pixels.shape[:2], alpha, np.uint8)])


def turned_by_exif(pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = io.BytesIO()
    Image.fromarray(np.rot90(pixels)).save(file, "PNG", exif=exif)
    return Image.open(file)


def test_the_api_and_both_commands_find_the_same_flowers(model, tmp_path):
    jpeg = write_meadow(tmp_path / "a.jpg", FLOWERS)
    counted = model.count(str(jpeg), area_m2=0.05)
    (printed,) = lines("count", jpeg, "--area-m2", 0.05)
    (logged,) = lines("capture", "--source", jpeg, "--area-m2", 0.05)
    detections = json.loads(json.dumps(counted.to_dict()["detections"]))
    assert detections
    assert detections == printed["detections"] == logged["detections"]
    assert counted.counts == printed["counts"]
    assert counted.to_dict().keys() == printed.keys()
    assert (counted.area_m2, counted.area_basis) == (0.05, "stated")


FORMS = {
    "array": lambda pixels: pixels,
    "reversed BGR array": lambda pixels: pixels[:, :, ::-1].copy()[:, :, ::-1],
    "16-bit array": lambda pixels: pixels.astype(np.uint16) * 257,
    "RGBA array": lambda pixels: with_alpha(pixels, 255),
    "image": Image.fromarray,
    "image with an EXIF orientation": turned_by_exif,
}


@pytest.mark.parametrize("form", FORMS)
def test_pixels_in_memory_count_as_their_file_does(model, pixels, result, form):
    assert model.count(FORMS[form](pixels)).detections == result.detections


def test_bytes_count_as_their_file_does(model, photo, result):
    assert model.count(photo.read_bytes()).detections == result.detections


@pytest.mark.parametrize("mode", ["L", "P", "CMYK"])
def test_an_image_in_another_mode_counts_as_its_file_does(
    model, pixels, mode, tmp_path
):
    image = Image.fromarray(pixels).convert(mode)
    image.save(tmp_path / "a.tif")
    assert model.count(image).detections == model.count(tmp_path / "a.tif").detections


def test_a_large_array_is_reduced_as_its_file_is(model, pixels, tmp_path):
    large = pixels.repeat(2, axis=0).repeat(2, axis=1)
    Image.fromarray(large).save(tmp_path / "a.bmp")
    from_file = model.count(tmp_path / "a.bmp", area_m2=0.05)
    assert from_file.detections
    assert model.count(large, area_m2=0.05).detections == from_file.detections


def test_transparent_parts_of_an_array_are_not_looked_at(model, pixels):
    assert model.count(with_alpha(pixels, 0)).counts == {}


@pytest.mark.parametrize(
    ("picture", "error", "message"),
    [
        (np.ones((64, 64, 3), np.float32), ValueError, "float32.*give uint8"),
        (np.ones((3, 64, 64), np.uint8), ValueError, r"shape \(3, 64, 64\)"),
        (np.ones((0, 64, 3), np.uint8), ValueError, "empty"),
        (np.broadcast_to(np.uint8(1), (15000, 15000)), survey.NotAssessed, "limit"),
        (b"text", survey.NotAssessed, "<bytes>: not a JPEG"),
        ("missing.jpg", FileNotFoundError, "missing.jpg"),
        (".", IsADirectoryError, "count_all"),
        (["a.jpg"], TypeError, "count_all"),
    ],
    ids=["float", "channels first", "empty", "huge", "text", "missing", "dir", "list"],
)
def test_what_is_not_a_photo_is_refused_with_a_reason(model, picture, error, message):
    with pytest.raises(error, match=message):
        model.count(picture)


@pytest.mark.parametrize("area_m2", [0, -1, float("nan"), float("inf")])
def test_an_impossible_area_is_refused(model, photo, area_m2):
    with pytest.raises(ValueError, match="area_m2"):
        model.count(photo, area_m2=area_m2)


@pytest.mark.parametrize("option", [{"backend": "gpu"}, {"threshold": 50}])
def test_an_impossible_option_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        survey.Model.load(**option)


def test_a_threshold_replaces_the_models_own(photo, result):
    lowest_score = min(flower.score for flower in result.detections)
    strict = survey.Model.load(threshold=min(1, lowest_score + 1e-4)).count(photo)
    assert len(strict.detections) < len(result.detections)


def test_a_coarse_photo_or_a_truncated_image_is_not_assessed(model, photo):
    with pytest.raises(survey.NotAssessed, match=re.escape("a.png: too coarse")):
        model.count(photo, area_m2=1000)
    with pytest.raises(survey.NotAssessed, match="truncated"):
        model.count(Image.open(io.BytesIO(photo.read_bytes()[:20000])))


def test_a_damaged_photo_in_a_folder_cannot_pass_for_zero(model, tmp_path):
    (tmp_path / "a.jpg").write_text("not a photo")
    write_meadow(tmp_path / "b.jpg", FLOWERS)
    damaged, sound = model.count_all(tmp_path)
    assert (damaged.status, sound.status) == ("not_assessed", "counted")
    assert sound.draw().size == (960, 640)
    assert "not assessed" in repr(damaged)
    assert "counts" not in damaged.to_dict()
    assert damaged._repr_jpeg_() is None
    for ask in (lambda: damaged.counts, damaged.to_pandas, damaged.draw):
        with pytest.raises(survey.NotAssessed, match="not a JPEG"):
            ask()


def test_drawing_marks_the_flowers_and_leaves_the_array_alone(model, pixels):
    given = pixels.copy()
    counted = model.count(given)
    changed = (np.asarray(counted.draw()) != pixels).any(axis=2)
    assert counted.detections
    for flower in counted.detections:
        left, top, right, _ = map(int, flower.box)
        assert changed[top, left:right].mean() > 0.9
    assert (given == pixels).all()
    assert Image.open(io.BytesIO(counted._repr_jpeg_())).size == (960, 640)


def test_the_data_frame_has_a_row_for_each_flower(model, pixels, result):
    pytest.importorskip("pandas")
    frame = result.to_pandas()
    assert frame["species"].value_counts().to_dict() == result.counts
    corners = frame.loc[0, ["left", "top", "right", "bottom"]]
    assert tuple(corners) == result.detections[0].box
    empty = model.count(with_alpha(pixels, 0)).to_pandas()
    assert (len(empty), list(empty)) == (0, list(frame))


def test_without_pandas_the_error_says_how_to_get_it(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        result.to_pandas()


def test_every_public_name_can_be_imported_and_is_documented():
    for name in survey.__all__:
        assert getattr(survey, name).__doc__, name
    assert not hasattr(survey, "Modle")


def test_adding_photos_leaves_the_process_as_it_was(photo, tmp_path):
    code = f"""
import os, signal, sys, threading

def state():
    return signal.getsignal(signal.SIGINT), os.nice(0), threading.active_count()

sys.modules["pandas"] = None  # As if it were not installed.
before = state()
import survey
with survey.Survey.open({str(tmp_path / "survey")!r}) as s:
    assert s.add_photos({str(photo)!r})[0].counts
assert state() == before
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("white", [255, 4095])
def test_a_16_bit_array_of_fewer_bits_never_counts_as_zero(model, white):
    with pytest.raises(ValueError, match="white is 65,535"):
        model.count(np.full((200, 200, 3), white, np.uint16), area_m2=0.1)
