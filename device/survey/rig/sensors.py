"""The latest readings of the rig's sensors, and its best idea of the time."""

import ctypes
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Generic, Literal, TypeVar

from survey.dates import could_be_now
from survey.ground.position import Position

T = TypeVar("T")


def uptime_s() -> float:
    """Unlike `time.monotonic` on Linux, this runs on through a suspend."""
    return (
        time.clock_gettime(time.CLOCK_BOOTTIME)
        if sys.platform == "linux"
        else time.monotonic()
    )


@dataclass(slots=True)
class Latest(Generic[T]):
    """A reading that is None once it is stale."""

    max_age_s: float
    reading: tuple[T | None, float] = (None, 0.0)

    def set(self, value: T | None) -> None:
        self.reading = value, uptime_s()

    def get(self) -> T | None:
        value, when = self.reading
        return value if uptime_s() - when <= self.max_age_s else None


@dataclass(frozen=True, slots=True)
class Moment:
    time: datetime
    source: Literal["gps", "exif", "device", "file"]
    trusted: bool
    warning: str | None = None


class Clock:
    """GPS time outranks the device's clock, and is carried on through a dropout."""

    def __init__(self) -> None:
        self._gps: tuple[datetime, float] | None = None
        self._last_good: tuple[datetime, float] | None = None
        self.now()

    def heard_gps(self, utc: datetime) -> None:
        if could_be_now(
            utc
        ):  # An old receiver's week number rolls over, 19 years back.
            self._gps = utc, uptime_s()

    def now(self) -> Moment:
        if self._gps:
            return Moment(_carried(*self._gps), "gps", True)
        device = device_time()
        if could_be_now(device):
            self._last_good = device, uptime_s()
            return Moment(device, "device", _is_synchronised())
        if self._last_good:
            warning = f"the clock jumped to {device:%Y-%m-%d}; time is counted on from before the jump"
            return Moment(_carried(*self._last_good), "device", False, warning)
        warning = f"the clock says {device:%Y-%m-%d}; wait for a GPS fix, or mend it later with `survey edit shift`"
        return Moment(device, "device", False, warning)


def device_time() -> datetime:
    return datetime.fromtimestamp(time.time(), timezone.utc).astimezone()


def _carried(then: datetime, uptime_then: float) -> datetime:
    return (then + timedelta(seconds=uptime_s() - uptime_then)).astimezone()


def _is_synchronised() -> bool:
    """Whether NTP or the like disciplines the clock. With no mode bits set, adjtimex only reads; 5 is TIME_ERROR."""
    return sys.platform == "linux" and ctypes.CDLL(None).adjtimex(
        ctypes.create_string_buffer(512)
    ) not in (-1, 5)


@dataclass(frozen=True, slots=True)
class Readings:
    moment: Moment
    position: Position | None = None
    range_m: float | None = None
    altitude_m: float | None = None
    tilt_deg: float | None = None


@dataclass(frozen=True, slots=True)
class Sensors:
    clock: Clock = field(default_factory=Clock)
    gpsd: Latest[Position] = field(default_factory=lambda: Latest(3))
    autopilot: Latest[Position] = field(default_factory=lambda: Latest(2))
    range_m: Latest[float] = field(default_factory=lambda: Latest(1))
    altitude_m: Latest[float] = field(default_factory=lambda: Latest(2))
    tilt_deg: Latest[float] = field(default_factory=lambda: Latest(1))

    def position(self) -> Position | None:
        return self.autopilot.get() or self.gpsd.get()

    def read(self) -> Readings:
        return Readings(
            self.clock.now(),
            self.position(),
            self.range_m.get(),
            self.altitude_m.get(),
            self.tilt_deg.get(),
        )
