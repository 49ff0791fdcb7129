"""This module holds the latest readings of a rig's sensors, including its clock."""

import ctypes
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Generic, Literal, TypeVar

from survey.dates import could_be_now
from survey.ground.position import Position

T = TypeVar("T")

TIME_ERROR = 5
"""adjtimex returns this when nothing keeps the system clock synchronised."""


def uptime_s() -> float:
    """Return seconds on a clock that is never set, and that runs during a suspend."""
    if sys.platform == "linux":
        # On Linux, `time.monotonic` stands still during a suspend.
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def device_time() -> datetime:
    """Return the time by the device's own clock, with its local offset."""
    return datetime.fromtimestamp(time.time(), timezone.utc).astimezone()


@dataclass(slots=True)
class Latest(Generic[T]):
    """A sensor's latest value, which reads as None once it is too old."""

    max_age_s: float
    reading: tuple[T | None, float] = (None, 0.0)
    """The value and the uptime when it was set, which threads replace as one."""

    def set(self, value: T | None) -> None:
        self.reading = (value, uptime_s())

    def get(self) -> T | None:
        value, set_at_s = self.reading
        if uptime_s() - set_at_s > self.max_age_s:
            return None
        return value


@dataclass(frozen=True, slots=True)
class Moment:
    """A time, with the clock that gave it."""

    time: datetime
    source: Literal["gps", "exif", "device", "file"]
    trusted: bool
    """Whether the time came from GPS or from a synchronised clock."""
    warning: str | None = None


@dataclass(frozen=True, slots=True)
class KnownTime:
    """A time that was known at some uptime, from which later times follow."""

    time: datetime
    at_uptime_s: float

    def now(self) -> datetime:
        elapsed = timedelta(seconds=uptime_s() - self.at_uptime_s)
        return (self.time + elapsed).astimezone()


class Clock:
    """The rig's best estimate of the time.

    GPS time is preferred to the device's clock, and runs on when the fix is lost.
    """

    def __init__(self) -> None:
        self._gps: KnownTime | None = None
        self._last_plausible: KnownTime | None = None
        # Reading the clock once gives a time to go on from, should it jump.
        self.now()

    def heard_gps(self, utc: datetime) -> None:
        # When an old receiver's week number rolls over, its date is 19 years early.
        if could_be_now(utc):
            self._gps = KnownTime(utc, uptime_s())

    def now(self) -> Moment:
        if self._gps:
            return Moment(self._gps.now(), "gps", trusted=True)
        device = device_time()
        if could_be_now(device):
            self._last_plausible = KnownTime(device, uptime_s())
            return Moment(device, "device", trusted=_is_synchronised())
        if self._last_plausible:
            warning = (
                f"the clock jumped to {device:%Y-%m-%d}; "
                "time is counted on from before the jump"
            )
            estimate = self._last_plausible.now()
            return Moment(estimate, "device", trusted=False, warning=warning)
        warning = (
            f"the clock says {device:%Y-%m-%d}; "
            "wait for a GPS fix, or mend it later with `survey edit shift`"
        )
        return Moment(device, "device", trusted=False, warning=warning)


def _is_synchronised() -> bool:
    """Return whether NTP or a similar service keeps the system clock right."""
    if sys.platform != "linux":
        return False
    # Given a structure of zeros, adjtimex changes nothing and reports the state.
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))
    return state not in (-1, TIME_ERROR)


@dataclass(frozen=True, slots=True)
class Readings:
    """What the sensors read at one moment. None means that a value is unknown."""

    moment: Moment
    position: Position | None = None
    range_m: float | None = None
    """The distance to the ground, by rangefinder."""
    altitude_m: float | None = None
    """The barometric height above the take-off point."""
    tilt_deg: float | None = None


@dataclass(frozen=True, slots=True)
class Sensors:
    """The rig's sensors, which the gpsd and MAVLink threads keep up to date."""

    clock: Clock = field(default_factory=Clock)
    gpsd: Latest[Position] = field(default_factory=lambda: Latest(max_age_s=3))
    autopilot: Latest[Position] = field(default_factory=lambda: Latest(max_age_s=2))
    range_m: Latest[float] = field(default_factory=lambda: Latest(max_age_s=1))
    altitude_m: Latest[float] = field(default_factory=lambda: Latest(max_age_s=2))
    tilt_deg: Latest[float] = field(default_factory=lambda: Latest(max_age_s=1))

    def position(self) -> Position | None:
        return self.autopilot.get() or self.gpsd.get()

    def read(self) -> Readings:
        return Readings(
            moment=self.clock.now(),
            position=self.position(),
            range_m=self.range_m.get(),
            altitude_m=self.altitude_m.get(),
            tilt_deg=self.tilt_deg.get(),
        )
