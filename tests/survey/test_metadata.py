import io
import math
from datetime import date, datetime
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from helpers import lines
from survey.imaging.metadata import Metadata, read_metadata

DRONE_PHOTO = Path(__file__).parents[3] / "shared/data/cameras/DJI_0025.JPG"
FIX = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33.0, 30.0, 36.0),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (70.0, 15.0, 0.0),
    GPS.GPSHPositioningError: 4.5,
    GPS.GPSDateStamp: "2026:06:01",
    GPS.GPSTimeStamp: (10.0, 0.0, 0.0),
}
CAMERA_TIME = {Base.DateTimeOriginal: "2026:06:01 12:03:00"}


def read(exif=None, gps=None, xmp=""):
    tags = Image.Exif()
    file = io.BytesIO()
    tags.update(
        {key: value for key, value in [(IFD.Exif, exif), (IFD.GPSInfo, gps)] if value}
    )
    Image.new("RGB", (400, 300)).save(file, "JPEG", exif=tags, xmp=xmp.encode())
    return read_metadata(file.getvalue())


def test_a_bare_photo_says_nothing():
    assert read() == Metadata()


def test_south_and_west_are_negative():
    position = read(gps=FIX).position
    assert (
        position.latitude,
        position.longitude,
        position.accuracy_m,
    ) == pytest.approx((-33.51, -70.25, 4.5))


@pytest.mark.parametrize(
    "fault",
    [
        {GPS.GPSStatus: "V"},
        {GPS.GPSLatitude: (0.0, 0.0, 0.0), GPS.GPSLongitude: (0.0, 0.0, 0.0)},
        {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        {GPS.GPSLatitude: (511.0, 0.0, 0.0)},
    ],
    ids=["void", "zeros", "undefined", "out of range"],
)
def test_no_fix_gives_neither_position_nor_gps_time(fault):
    assert read(gps=FIX | fault) == Metadata()


def test_gps_time_outranks_the_cameras_clock_but_takes_its_zone():
    metadata = read(CAMERA_TIME, FIX)
    assert metadata.taken.isoformat() == "2026-06-01T12:00:00+02:00"
    assert metadata.time_from_gps is True


def test_camera_time_is_in_its_recorded_zone_or_else_local():
    assert (
        read(CAMERA_TIME | {Base.OffsetTimeOriginal: "-04:00"}).taken.isoformat()
        == "2026-06-01T12:03:00-04:00"
    )
    assert read(CAMERA_TIME).taken == datetime(2026, 6, 1, 12, 3).astimezone()


@pytest.mark.parametrize(
    "text", ["0000:00:00 00:00:00", "    :  :     :  :  ", "2026:13:01 12:00:00"]
)
def test_an_unset_camera_clock_gives_no_time(text):
    assert read({Base.DateTimeOriginal: text}).taken is None


@pytest.mark.parametrize(("year", "day"), [(2000, None), (2001, date(2001, 1, 1))])
def test_the_day_of_a_reset_clock_is_not_believed(year, day):
    metadata = read({Base.DateTimeOriginal: f"{year}:01:01 12:00:00"})
    assert metadata.taken.year == year
    assert metadata.believable_day == day


@pytest.mark.parametrize(
    "form", ['drone-dji:{0}="{1}" ', "<drone-dji:{0}>{1}</drone-dji:{0}>"]
)
@pytest.mark.parametrize(
    ("pitch", "tilt_deg"), [("-90.00", 0), ("-60.0", 30), ("+0.00", None)]
)
def test_drone_height_and_tilt_are_read_unless_all_angles_are_zero(
    form, pitch, tilt_deg
):
    metadata = read(
        xmp=form.format("RelativeAltitude", "+12.30")
        + form.format("GimbalPitchDegree", pitch)
    )
    assert metadata.altitude_m == 12.3
    assert metadata.tilt_deg == tilt_deg


def test_field_of_view_comes_from_either_focal_length():
    sensor = {
        Base.FocalLength: 10.0,
        Base.FocalPlaneXResolution: 1000.0,
        Base.FocalPlaneResolutionUnit: 3,
    }
    assert read({Base.FocalLengthIn35mmFilm: 24}).diagonal_per_height == pytest.approx(
        math.hypot(36, 24) / 24
    )
    assert read(
        sensor | {Base.FocalLengthIn35mmFilm: 0}
    ).diagonal_per_height == pytest.approx(0.5)
    assert read(
        sensor | {Base.ExifImageWidth: 800}
    ).diagonal_per_height == pytest.approx(1)


@pytest.mark.skipif(
    not DRONE_PHOTO.exists(), reason="the public datasets are not beside the checkout"
)
@pytest.mark.parametrize(
    "command",
    [["count"], ["capture", "--gpsd", "", "--source"]],
    ids=["count", "capture"],
)
def test_a_drone_photo_from_too_high_is_not_assessed_with_no_option(command):
    (line,) = lines(*command, DRONE_PHOTO, status=3)
    assert line["status"] == "not_assessed"
    assert line["area_basis"] == "height"
    assert "counts" not in line
