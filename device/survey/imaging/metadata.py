"""What a photo says about itself, in EXIF and in a drone's XMP."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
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


@dataclass(frozen=True, slots=True)
class Metadata:
    """None wherever the photo does not say."""

    taken: datetime | None = None
    time_from_gps: bool = False
    position: Position | None = None
    altitude_m: float | None = None
    """Barometric, above the take-off point."""
    tilt_deg: float | None = None
    diagonal_per_height: float | None = None
    """The field of view: the ground's diagonal for each metre of height."""

    @property
    def believable_day(self) -> date | None:
        """This is the local day of the photo, unless the camera's clock was reset."""
        if self.taken and is_believable(self.taken):
            return self.taken.date()
        return None


def read_metadata(source: Path | bytes) -> Metadata:
    with open_image(source) as image:
        xmp, size = image.info.get("xmp", b""), image.size
        exif, gps = tags_of(image, IFD.Exif), tags_of(image, IFD.GPSInfo)
    gps = (
        {} if gps.get(GPS.GPSStatus) == "V" else gps
    )  # "Void": the receiver had no fix.
    position, local = _position(gps), _camera_time(exif)
    from_gps = _gps_time(gps, local) if position else None
    angles = [_dji(xmp, f"Gimbal{axis}Degree") for axis in ("Pitch", "Roll", "Yaw")]
    # Some firmware writes zero for all three angles.
    tilt = abs(90 + angles[0]) if angles[0] is not None and any(angles) else None
    taken = from_gps or (local if not local or local.tzinfo else local.astimezone())
    return Metadata(
        taken,
        bool(from_gps),
        position,
        _dji(xmp, "RelativeAltitude"),
        tilt,
        _view(exif, size),
    )


def _position(gps: dict[int, Any]) -> Position | None:
    with suppress(*_MALFORMED):
        latitude, longitude = (
            sum(float(part) / 60**i for i, part in enumerate(gps[tag]))
            * (-1 if gps[tag - 1][0] in "SW" else 1)
            for tag in (GPS.GPSLatitude, GPS.GPSLongitude)
        )
        error_m = float(gps.get(GPS.GPSHPositioningError, 0))
        if latitude or longitude:
            return Position(
                latitude=latitude,
                longitude=longitude,
                accuracy_m=error_m if error_m > 0 else None,
                source="exif",
            )
    return None


def _camera_time(exif: dict[int, Any]) -> datetime | None:
    """Without a zone unless the camera recorded one."""
    taken = None
    with suppress(*_MALFORMED):
        year, month, day, hour, minute, second = map(
            int, re.findall(r"\d+", exif[Base.DateTimeOriginal])[:6]
        )
        if 1970 <= year < 3000:
            taken = datetime(year, month, day, hour, minute, second)
            taken = taken.replace(
                tzinfo=datetime.strptime(
                    exif[Base.OffsetTimeOriginal].strip("\0 "), "%z"
                ).tzinfo
            )
    return taken


def _gps_time(gps: dict[int, Any], local: datetime | None) -> datetime | None:
    """In the camera's zone: the recorded one, or else the one that its clock is evidently set to."""
    with suppress(*_MALFORMED):
        hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
        day = datetime.strptime(gps[GPS.GPSDateStamp].strip("\0 "), "%Y:%m:%d").replace(
            tzinfo=timezone.utc
        )
        utc = day + timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if local and not local.tzinfo:
            quarters = round(
                (local.replace(tzinfo=timezone.utc) - utc) / timedelta(minutes=15)
            )
            if abs(quarters) <= 14 * 4:
                return utc.astimezone(timezone(timedelta(minutes=15 * quarters)))
        return utc.astimezone(local.tzinfo if local else None)
    return None


def _dji(xmp: bytes, name: str) -> float | None:
    match = re.search(
        rb"drone-dji:%s(?:=[\"']|>)\s*([-+]?\d{1,5}(?:\.\d+)?)" % name.encode(), xmp
    )
    return float(match[1]) if match else None


def _view(exif: dict[int, Any], size: tuple[int, int]) -> float | None:
    with suppress(*_MALFORMED):
        return FULL_FRAME_DIAGONAL_MM / int(exif[Base.FocalLengthIn35mmFilm])
    with suppress(*_MALFORMED):
        unit_mm = {2: 25.4, 3: 10, 4: 1}[exif.get(Base.FocalPlaneResolutionUnit, 2)]
        diagonal_px = (
            math.hypot(*size) * exif.get(Base.ExifImageWidth, size[0]) / size[0]
        )  # As it left the camera.
        view = (
            diagonal_px
            * unit_mm
            / float(exif[Base.FocalPlaneXResolution])
            / float(exif[Base.FocalLength])
        )
        return view if 0.01 < view < 10 else None
    return None
