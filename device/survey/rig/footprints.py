"""This module works out how much ground a frame covers, from the best evidence."""

import math

import numpy as np

from survey.ground.footprint import Footprint
from survey.imaging.metadata import Metadata
from survey.imaging.photo import Photo
from survey.rig.sensors import Readings
from survey.rig.settings import Quadrat, RigSettings

BAROMETER_ERROR_M = 5
"""A drone's altitude above its take-off point may be wrong by this much."""


def footprint_of(
    photo: Photo,
    metadata: Metadata,
    readings: Readings | None,
    settings: RigSettings,
    area_m2: float | None,
) -> Footprint:
    """Return the ground that a photo covers.

    The evidence is, best first: a stated area, the rig's quadrat, and the camera's
    height and field of view. Without any, it is a nominal square metre.
    """
    if area_m2:
        return Footprint.stated(area_m2)

    quadrat = settings.quadrat
    if quadrat and _has_same_aspect(photo, quadrat):
        corners = photo.to_upright(np.array(quadrat.corners)).tolist()
        return Footprint(quadrat.area_m2, "quadrat", tuple(map(tuple, corners)))

    diagonal_per_height = _diagonal_per_height(photo, metadata, settings)
    height_m = height_of(metadata, readings, settings)
    if not diagonal_per_height or not height_m:
        return Footprint()
    metres_per_px = height_m * diagonal_per_height / math.hypot(*photo.stored_size)
    ground_m2 = photo.size.pixels * metres_per_px**2
    if readings and readings.range_m:
        return Footprint(ground_m2, "rangefinder")
    return Footprint(ground_m2, "height")


def height_of(
    metadata: Metadata, readings: Readings | None, settings: RigSettings
) -> float | None:
    """Return the camera's height above the ground, in metres, if it is known."""
    range_m = readings.range_m if readings else None
    best_first = (range_m, settings.height_m, altitude_of(metadata, readings))
    for height_m in best_first:
        if height_m and height_m > 0:
            return height_m
    return None


def altitude_of(metadata: Metadata, readings: Readings | None) -> float | None:
    """Return a drone's barometric altitude above its take-off point, in metres."""
    if metadata.altitude_m:
        return metadata.altitude_m
    return readings.altitude_m if readings else None


def tilt_of(
    metadata: Metadata, readings: Readings | None, settings: RigSettings
) -> float | None:
    """Return the camera's angle from straight down, in degrees, if it is known."""
    if metadata.tilt_deg is not None:
        return metadata.tilt_deg
    # On a gimbal, the camera does not tilt with the vehicle.
    if readings and not settings.gimbal:
        return readings.tilt_deg
    return None


def pose_doubts(
    footprint: Footprint,
    metadata: Metadata,
    readings: Readings | None,
    settings: RigSettings,
) -> list[str]:
    """Return the reasons to retake a shot that come from its tilt and its height."""
    doubts = []
    tilt_deg = tilt_of(metadata, readings, settings)
    if tilt_deg is not None and tilt_deg > settings.max_tilt_deg:
        doubts.append(f"tilted by {tilt_deg:.0f}°")

    height_m = height_of(metadata, readings, settings)
    if not height_m:
        return doubts
    lowest_m, highest_m = _allowed_heights_m(footprint, settings)
    altitude_m = altitude_of(metadata, readings)
    barometer_disagrees = altitude_m and abs(altitude_m - height_m) > BAROMETER_ERROR_M
    if not lowest_m <= height_m <= highest_m:
        doubts.append(f"at the wrong height: {height_m:.1f} m")
    elif footprint.basis == "height" and barometer_disagrees:
        doubts.append(f"at the wrong height: {altitude_m:.0f} m, not {height_m:g} m")
    return doubts


def _has_same_aspect(photo: Photo, quadrat: Quadrat) -> bool:
    aspect = photo.stored_size.width / photo.stored_size.height
    return math.isclose(aspect, quadrat.aspect, rel_tol=0.01)


def _diagonal_per_height(
    photo: Photo, metadata: Metadata, settings: RigSettings
) -> float | None:
    """Return the diagonal of the ground in view, for each metre of height."""
    if not settings.field_of_view_deg:
        return metadata.diagonal_per_height
    long_side_per_height = 2 * math.tan(math.radians(settings.field_of_view_deg / 2))
    size = photo.stored_size
    return long_side_per_height * math.hypot(*size) / max(size)


def _allowed_heights_m(
    footprint: Footprint, settings: RigSettings
) -> tuple[float, float]:
    if settings.height_range_m:
        return settings.height_range_m
    if footprint.basis == "nominal":
        # A photo that was clearly taken from the air shows far more than 1 m².
        return 0, BAROMETER_ERROR_M
    return 0, math.inf
