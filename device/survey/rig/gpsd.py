"""Position and time from gpsd's JSON protocol."""

import json
import math
import socket
from contextlib import suppress
from datetime import datetime
from threading import Event
from typing import Any

from survey.errors import SurveyError
from survey.ground.position import Position
from survey.rig.sensors import Sensors

DEAD_RECKONING = 5


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.partition(":")
    if not (port or "0").isdecimal() or int(port or 0) > 65535:
        raise SurveyError(f"gpsd's address {address!r} should look like 127.0.0.1:2947")
    return host, int(port or 2947)


def follow_gpsd(address: tuple[str, int], sensors: Sensors, stop: Event) -> None:
    """Until `stop`, reconnecting whenever gpsd goes away."""
    last_time = None
    while not stop.is_set():
        with (
            suppress(OSError),
            socket.create_connection(address, timeout=10) as link,
            link.makefile("rb") as lines,
        ):
            link.sendall(b'?WATCH={"enable":true,"json":true};\n')
            while not stop.is_set() and (line := lines.readline(1 << 16)):
                with suppress(ValueError, TypeError, KeyError):
                    report = json.loads(line)
                    # A receiver that repeats its last report has no new fix.
                    if report["class"] == "TPV" and (
                        report["mode"] < 2 or report.get("time", "") != last_time
                    ):
                        _take(report, sensors)
                        last_time = report.get("time")
        stop.wait(1)


def _take(report: dict[str, Any], sensors: Sensors) -> None:
    if report["mode"] < 2 or report.get("status") == DEAD_RECKONING:
        sensors.gpsd.set(None)
        return
    accuracy_m = (
        report.get("eph")
        or math.hypot(report.get("epx", 0), report.get("epy", 0))
        or None
    )
    sensors.gpsd.set(
        Position(
            latitude=report["lat"],
            longitude=report["lon"],
            accuracy_m=accuracy_m,
            source="gpsd",
        )
    )
    if "time" in report:
        sensors.clock.heard_gps(
            datetime.fromisoformat(report["time"].replace("Z", "+00:00"))
        )
