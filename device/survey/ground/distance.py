"""These functions turn degrees into metres, for places a few kilometres apart."""

import math

METRES_PER_DEGREE = 111_320
"""A degree of latitude, or of longitude at the equator, is this long to within 0.7%."""
MAX_METRES_PER_DEGREE = 111_700
"""No degree is longer than this. Use it for a bound that must never be too small."""


def metres_east(longitude: float, from_longitude: float, latitude: float) -> float:
    """Return how far east one longitude is of another, the short way round."""
    degrees = (longitude - from_longitude + 180) % 360 - 180
    return degrees * math.cos(math.radians(latitude)) * METRES_PER_DEGREE


def distance_m(start: tuple[float, float], end: tuple[float, float]) -> float:
    """Return the distance between two (latitude, longitude) pairs on a flat map."""
    north_m = (end[0] - start[0]) * METRES_PER_DEGREE
    east_m = metres_east(end[1], start[1], latitude=start[0])
    return math.hypot(north_m, east_m)
