"""How much ground a frame covers, from the best evidence that there is."""

import math

import numpy as np

from survey.ground.footprint import Basis, Footprint
from survey.imaging.metadata import Metadata
from survey.imaging.photo import Photo
from survey.rig.sensors import Readings
from survey.rig.settings import RigSettings

BAROMETER_ERROR_M = 5
"""What a drone's altitude above its take-off point may be off by."""


def height_of(
    metadata: Metadata, readings: Readings | None, settings: RigSettings
) -> float | None:
    heights = (
        readings and readings.range_m,
        settings.height_m,
        altitude_of(metadata, readings),
    )
    return next((height for height in heights if height and height > 0), None)


def altitude_of(metadata: Metadata, readings: Readings | None) -> float | None:
    return metadata.altitude_m or (readings.altitude_m if readings else None)


def footprint_of(
    photo: Photo,
    metadata: Metadata,
    readings: Readings | None,
    settings: RigSettings,
    area_m2: float | None,
) -> Footprint:
    """A stated area, the rig's quadrat, height and field of view, or else a nominal square metre."""
    if area_m2:
        return Footprint.stated(area_m2)
    (width, height), quadrat = photo.stored_size, settings.quadrat
    if quadrat and math.isclose(width / height, quadrat.aspect, rel_tol=0.01):
        corners = photo.to_upright(np.array(quadrat.corners)).tolist()
        return Footprint(quadrat.area_m2, "quadrat", tuple(map(tuple, corners)))
    diagonal_px, view = math.hypot(width, height), metadata.diagonal_per_height
    if settings.field_of_view_deg:
        view = (
            2
            * math.tan(math.radians(settings.field_of_view_deg / 2))
            * diagonal_px
            / max(width, height)
        )
    if view and (height_m := height_of(metadata, readings, settings)):
        basis: Basis = "rangefinder" if readings and readings.range_m else "height"
        return Footprint(
            photo.size.pixels * (height_m * view / diagonal_px) ** 2, basis
        )
    return Footprint()


def pose_doubts(
    footprint: Footprint,
    height_m: float | None,
    altitude_m: float | None,
    tilt_deg: float | None,
    settings: RigSettings,
) -> list[str]:
    doubts = []
    if tilt_deg is not None and tilt_deg > settings.max_tilt_deg:
        doubts.append(f"tilted by {tilt_deg:.0f}°")
    low, high = settings.height_range_m or (
        0,
        BAROMETER_ERROR_M if footprint.basis == "nominal" else math.inf,
    )
    if height_m and not low <= height_m <= high:
        doubts.append(f"at the wrong height: {height_m:.1f} m")
    elif (
        footprint.basis == "height"
        and height_m
        and altitude_m
        and abs(altitude_m - height_m) > BAROMETER_ERROR_M
    ):
        doubts.append(f"at the wrong height: {altitude_m:.0f} m, not {height_m:g} m")
    return doubts
