"""This module reads position and time from gpsd, in its JSON protocol."""

import json
import math
import socket
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from threading import Event
from typing import Any

from survey.errors import SurveyError
from survey.ground.position import Position
from survey.rig.sensors import Sensors

DEFAULT_PORT = 2947
MAX_LINE_BYTES = 1 << 16
MODE_2D_FIX = 2
STATUS_DEAD_RECKONING = 5


def parse_address(address: str) -> tuple[str, int]:
    """Split `HOST[:PORT]` into a host and a port."""
    host, _, port = address.partition(":")
    if not port:
        return host, DEFAULT_PORT
    if not port.isdecimal() or int(port) > 65535:
        raise SurveyError(f"gpsd's address {address!r} should look like 127.0.0.1:2947")
    return host, int(port)


def follow_gpsd(address: tuple[str, int], sensors: Sensors, stop: Event) -> None:
    """Keep the sensors' position and clock up to date, until `stop` is set."""
    last_time = None
    for line in _lines_from(address, stop):
        with suppress(ValueError, TypeError, KeyError):
            report = json.loads(line)
            if report["class"] != "TPV":
                continue
            # A receiver that repeats its last report has no new fix.
            if report["mode"] >= MODE_2D_FIX and report.get("time", "") == last_time:
                continue
            _update_sensors(report, sensors)
            last_time = report.get("time")


def _lines_from(address: tuple[str, int], stop: Event) -> Iterator[bytes]:
    """Yield the lines that gpsd sends, and reconnect whenever it goes away."""
    while not stop.is_set():
        with (
            suppress(OSError),
            socket.create_connection(address, timeout=10) as link,
            link.makefile("rb") as stream,
        ):
            link.sendall(b'?WATCH={"enable":true,"json":true};\n')
            while not stop.is_set():
                line = stream.readline(MAX_LINE_BYTES)
                if not line:
                    break
                yield line
        stop.wait(1)


def _update_sensors(report: dict[str, Any], sensors: Sensors) -> None:
    """Apply a TPV (time, position, velocity) report."""
    if report["mode"] < MODE_2D_FIX or report.get("status") == STATUS_DEAD_RECKONING:
        sensors.gpsd.set(None)
        return
    position = Position(
        latitude=report["lat"],
        longitude=report["lon"],
        accuracy_m=_accuracy_m(report),
        source="gpsd",
    )
    sensors.gpsd.set(position)
    if "time" in report:
        utc = datetime.fromisoformat(report["time"].replace("Z", "+00:00"))
        sensors.clock.heard_gps(utc)


def _accuracy_m(report: dict[str, Any]) -> float | None:
    """Return the estimated horizontal error, or None if the report has none."""
    if report.get("eph"):
        return report["eph"]
    return math.hypot(report.get("epx", 0), report.get("epy", 0)) or None
