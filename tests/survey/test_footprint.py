"""These tests cover how a frame's area and its quadrat are worked out."""

import pytest
from PIL import Image

from helpers import NOON, lines, run, write_meadow
from survey.demo.meadow import DrawnFlower, render
from survey.imaging.metadata import Metadata
from survey.imaging.photo import Photo
from survey.rig.footprints import footprint_of
from survey.rig.sensors import Moment, Readings
from survey.rig.settings import RigSettings

CORNERS = (40, 40, 500, 400, 500, 40, 40, 400)


@pytest.fixture
def one_in_one_out():
    return render(
        [
            DrawnFlower("daisy", (200, 150, 300, 250)),
            DrawnFlower("dandelion", (700, 450, 800, 550)),
        ],
        0,
        (960, 640),
    )


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_only_flowers_in_the_quadrat_count_whichever_way_the_camera_thinks_is_up(
    one_in_one_out, orientation, survey, tmp_path
):
    exif = Image.Exif()
    data = ("--data", survey.folder)
    exif[0x0112] = orientation
    one_in_one_out.image.save(tmp_path / "set.jpg")
    one_in_one_out.image.save(tmp_path / "a.jpg", exif=exif, quality=92)
    run("rig", "quadrat", tmp_path / "set.jpg", *CORNERS, "--area-m2", 0.25, *data)
    for command in (["capture", "--source"], ["count"]):
        (line,) = lines(*command, tmp_path / "a.jpg", *data)
        assert line["counts"] == {"unknown flower": 1}
        assert line["area_m2"] == 0.25
        assert line["area_basis"] == "quadrat"


def test_corners_read_off_a_turned_photo_hold_for_the_sensor(one_in_one_out, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    one_in_one_out.image.save(tmp_path / "set.jpg", exif=exif)
    one_in_one_out.image.save(tmp_path / "a.jpg", quality=92)
    run(
        "rig",
        "quadrat",
        tmp_path / "set.jpg",
        600,
        40,
        600,
        500,
        240,
        500,
        240,
        40,
        "--area-m2",
        0.25,
    )
    assert lines("capture", "--source", tmp_path / "a.jpg")[0]["counts"] == {
        "unknown flower": 1
    }


def test_a_quadrat_set_for_another_camera_is_not_used_silently(tmp_path):
    Image.new("RGB", (800, 600)).save(tmp_path / "set.jpg")
    run("rig", "quadrat", tmp_path / "set.jpg", *CORNERS, "--area-m2", 0.25)
    (line,) = lines("capture", "--source", write_meadow(tmp_path / "a.jpg", {}))
    assert line["area_basis"] == "nominal"
    assert "another shape" in line["warnings"][0]


@pytest.mark.parametrize(
    ("settings", "range_m", "basis", "area_m2"),
    [
        ({"field_of_view_deg": 90, "height_m": 1.5}, None, "height", 3 * 2),
        ({"field_of_view_deg": 90, "height_m": 1.5}, 0.75, "rangefinder", 1.5 * 1),
        ({"height_m": 1.5}, 0.75, "nominal", 1),
        ({"field_of_view_deg": 90}, None, "nominal", 1),
    ],
)
def test_area_follows_from_the_field_of_view_and_the_best_height(
    settings, range_m, basis, area_m2, tmp_path
):
    Image.new("RGB", (90, 60)).save(tmp_path / "a.jpg")
    readings = Readings(Moment(NOON, "gps", True), range_m=range_m)
    footprint = footprint_of(
        Photo.open(tmp_path / "a.jpg"),
        Metadata(),
        readings,
        RigSettings(**settings),
        None,
    )
    assert footprint.basis == basis
    assert footprint.area_m2 == pytest.approx(area_m2)


def test_a_frame_from_too_high_is_logged_as_not_assessed(tmp_path):
    run("rig", "set", "field_of_view_deg", 70)
    run("rig", "set", "height_m", 40)
    (line,) = lines(
        "capture", "--source", write_meadow(tmp_path / "a.jpg", {"daisy": 1}), status=3
    )
    assert line["status"] == "not_assessed"
    assert line["doubts"][0] == "too high for the model"
    assert lines("frames")[0]["fcus"] is None
