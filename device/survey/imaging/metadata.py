"""This module reads a photo's time, position and view from EXIF and a drone's XMP.

Cameras write all sorts of malformed tags. Such a tag is treated as missing.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from survey.dates import is_believable
from survey.ground.position import Position
from survey.imaging.photo import open_image, tags_of

_MALFORMED = (
    LookupError,
    ValueError,
    TypeError,
    ZeroDivisionError,
    OverflowError,
    AttributeError,
)
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10, 4: 1}
"""EXIF's FocalPlaneResolutionUnit is 2 for inches, 3 for cm and 4 for mm."""
ZONE_STEP = timedelta(minutes=15)
MAX_ZONE_OFFSET = timedelta(hours=14)


@dataclass(frozen=True, slots=True)
class Metadata:
    """This is what a photo says about itself. A field is None if it does not say."""

    taken: datetime | None = None
    time_from_gps: bool = False
    position: Position | None = None
    altitude_m: float | None = None
    """This is the barometric altitude above the take-off point."""
    tilt_deg: float | None = None
    """This is how far from straight down the camera pointed."""
    diagonal_per_height: float | None = None
    """This is the field of view, as the ground's diagonal per metre of height."""

    @property
    def believable_day(self) -> date | None:
        """This is the local day of the photo, unless the camera's clock was reset."""
        if self.taken and is_believable(self.taken):
            return self.taken.date()
        return None


def read_metadata(source: Path | bytes) -> Metadata:
    """Read a photo's metadata, without decoding its pixels."""
    with open_image(source) as image:
        xmp = image.info.get("xmp", b"")
        size = image.size
        exif = tags_of(image, IFD.Exif)
        gps = tags_of(image, IFD.GPSInfo)
    if gps.get(GPS.GPSStatus) == "V":  # "Void" means that the receiver had no fix.
        gps = {}

    position = _position(gps)
    camera_time = _camera_time(exif)
    gps_time = _gps_time(gps, camera_time) if position else None
    taken = gps_time or camera_time
    if taken and not taken.tzinfo:
        taken = taken.astimezone()  # Assume this computer's time zone.
    return Metadata(
        taken=taken,
        time_from_gps=gps_time is not None,
        position=position,
        altitude_m=_dji_number(xmp, "RelativeAltitude"),
        tilt_deg=_tilt_deg(xmp),
        diagonal_per_height=_diagonal_per_height(exif, size),
    )


def _position(gps: dict[int, Any]) -> Position | None:
    with suppress(*_MALFORMED):
        latitude = _degrees(gps[GPS.GPSLatitude], gps[GPS.GPSLatitudeRef])
        longitude = _degrees(gps[GPS.GPSLongitude], gps[GPS.GPSLongitudeRef])
        error_m = float(gps.get(GPS.GPSHPositioningError, 0))
        # Some cameras write 0, 0 when they have no fix.
        if latitude or longitude:
            return Position(
                latitude=latitude,
                longitude=longitude,
                accuracy_m=error_m if error_m > 0 else None,
                source="exif",
            )
    return None


def _degrees(parts: Iterable[float], hemisphere: str) -> float:
    """Convert degrees, minutes and seconds to signed decimal degrees."""
    degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    return -degrees if hemisphere[0] in "SW" else degrees


def _camera_time(exif: dict[int, Any]) -> datetime | None:
    """Return the time by the camera's clock, with a zone only if it recorded one."""
    with suppress(*_MALFORMED):
        numbers = re.findall(r"\d+", exif[Base.DateTimeOriginal])
        year, month, day, hour, minute, second = map(int, numbers[:6])
        if 1970 <= year < 3000:
            zone = _recorded_zone(exif)
            return datetime(year, month, day, hour, minute, second, tzinfo=zone)
    return None


def _recorded_zone(exif: dict[int, Any]) -> tzinfo | None:
    with suppress(*_MALFORMED):
        offset = exif[Base.OffsetTimeOriginal].strip("\0 ")
        return datetime.strptime(offset, "%z").tzinfo
    return None


def _gps_time(gps: dict[int, Any], camera_time: datetime | None) -> datetime | None:
    """Return the GPS time in the camera's zone, or else in this computer's."""
    with suppress(*_MALFORMED):
        hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
        midnight = datetime.strptime(gps[GPS.GPSDateStamp].strip("\0 "), "%Y:%m:%d")
        time_of_day = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        utc = midnight.replace(tzinfo=timezone.utc) + time_of_day
        if camera_time is None:
            return utc.astimezone()
        return utc.astimezone(camera_time.tzinfo or _implied_zone(camera_time, utc))
    return None


def _implied_zone(camera_time: datetime, utc: datetime) -> tzinfo | None:
    """Return the zone that a clock is set to, or None if no zone is that far off."""
    difference = camera_time.replace(tzinfo=timezone.utc) - utc
    offset = round(difference / ZONE_STEP) * ZONE_STEP
    if abs(offset) > MAX_ZONE_OFFSET:
        return None
    return timezone(offset)


def _tilt_deg(xmp: bytes) -> float | None:
    pitch = _dji_number(xmp, "GimbalPitchDegree")
    roll = _dji_number(xmp, "GimbalRollDegree")
    yaw = _dji_number(xmp, "GimbalYawDegree")
    # Some firmware writes zero for all three angles, whatever they were.
    if pitch is None or not any((pitch, roll, yaw)):
        return None
    return abs(90 + pitch)  # A pitch of -90 is straight down.


def _dji_number(xmp: bytes, name: str) -> float | None:
    """Return a number that a DJI drone wrote as an XMP attribute or element."""
    pattern = rb"drone-dji:%s(?:=[\"']|>)\s*([-+]?\d{1,5}(?:\.\d+)?)" % name.encode()
    match = re.search(pattern, xmp)
    return float(match[1]) if match else None


def _diagonal_per_height(exif: dict[int, Any], size: tuple[int, int]) -> float | None:
    """Return the sensor's diagonal over the focal length.

    It comes from the 35 mm equivalent focal length, or else from the pixel pitch.
    """
    with suppress(*_MALFORMED):
        return FULL_FRAME_DIAGONAL_MM / int(exif[Base.FocalLengthIn35mmFilm])
    with suppress(*_MALFORMED):
        width, height = size
        # The photo may have been resized since it left the camera.
        original_width = exif.get(Base.ExifImageWidth, width)
        diagonal_px = math.hypot(width, height) * original_width / width
        unit_mm = MM_PER_RESOLUTION_UNIT[exif.get(Base.FocalPlaneResolutionUnit, 2)]
        diagonal_mm = diagonal_px * unit_mm / float(exif[Base.FocalPlaneXResolution])
        ratio = diagonal_mm / float(exif[Base.FocalLength])
        if 0.01 < ratio < 10:
            return ratio
    return None
