"""The rig as a MAVLink camera: shots, position, time, height and attitude from PX4 or ArduPilot."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from threading import Event
from typing import Any

from survey.errors import SurveyError
from survey.ground.position import Position
from survey.rig.sensors import Sensors

ONE_SHOT_S = 1.5
"""How long the messages of one shot may straggle."""
WANTED_HZ = {
    "GLOBAL_POSITION_INT": 5,
    "GPS_RAW_INT": 1,
    "SYSTEM_TIME": 1,
    "DISTANCE_SENSOR": 5,
    "ATTITUDE": 5,
}


class ShotFilter:
    """PX4 announces a shot three ways and ArduPilot two. A shot is new when one of the ways is heard again."""

    def __init__(self) -> None:
        self.ways: set[str] = set()
        self.numbered: deque[tuple[str, int]] = deque(maxlen=8)
        self.began = -math.inf

    def is_new(self, way: str, number: int | None, resent: bool = False) -> bool:
        recent = time.monotonic() - self.began < ONE_SHOT_S
        if number is None:
            if resent and way in self.ways:
                return False
        elif (way, number) in self.numbered and (
            resent or (recent and way in self.ways)
        ):
            return False
        else:
            self.numbered.append((way, number))
        if recent and way not in self.ways:
            self.ways.add(way)
            return False
        self.ways, self.began = {way}, time.monotonic()
        return True


class Autopilot:
    def __init__(
        self, address: str, sensors: Sensors, shoot: Callable[[], None]
    ) -> None:
        """`address` is pymavlink's: `udpin:127.0.0.1:14550`, `tcp:HOST:PORT` or `/dev/ttyTHS1,921600`."""
        os.environ["MAVLINK20"] = "1"
        try:
            from pymavlink import mavutil
        except ImportError as error:
            raise SurveyError(
                "MAVLink needs the rig extra: pip install '.[rig]'"
            ) from error
        self.mavutil, self.address, self.sensors, self.shoot = (
            mavutil,
            address,
            sensors,
            shoot,
        )
        self.shots, self.has_fix, self.accuracy_m = ShotFilter(), True, None
        self.vehicle: tuple[int, int] | None = None
        self.asked = False
        try:
            self.link = self._connect()
        except (OSError, ValueError) as error:
            raise SurveyError(f"cannot open MAVLink at {address}: {error}") from error
        self.mav = mavutil.mavlink

    def _connect(self) -> Any:
        system = self.vehicle[0] if self.vehicle else 1
        link = self.mavutil.mavlink_connection(
            self.address,
            source_system=system,
            source_component=100,
            dialect="ardupilotmega",
            retries=0,
        )
        # At the end of a TCP stream, pymavlink would print a line and read again, for ever.
        link.handle_eof = link.handle_disconnect = _hung_up
        return link

    def follow(self, stop: Event) -> None:
        """Until `stop`, reopening the link if it breaks."""
        next_heartbeat = 0.0
        while not stop.is_set():
            try:
                if time.monotonic() >= next_heartbeat:
                    next_heartbeat = time.monotonic() + 1
                    self._announce()
                if message := self.link.recv_match(blocking=True, timeout=0.2):
                    self._handle(message)
            except (ValueError, OverflowError):  # A reading that is out of range.
                continue
            except OSError:
                stop.wait(1)
                with suppress(OSError):
                    self.link.close()
                    self.link = self._connect()
        self.link.close()

    def _announce(self) -> None:
        self.link.mav.heartbeat_send(
            self.mav.MAV_TYPE_CAMERA,
            self.mav.MAV_AUTOPILOT_INVALID,
            0,
            0,
            self.mav.MAV_STATE_ACTIVE,
        )
        # ArduPilot streams nothing unasked, and forgets when it restarts.
        if self.vehicle and (not self.asked or self.sensors.altitude_m.get() is None):
            self.asked = True
            for name, hertz in WANTED_HZ.items():
                wanted = (
                    getattr(self.mav, f"MAVLINK_MSG_ID_{name}"),
                    1e6 / hertz,
                    0,
                    0,
                    0,
                    0,
                    0,
                )
                self.link.mav.command_long_send(
                    *self.vehicle, self.mav.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *wanted
                )

    def _handle(self, message: Any) -> None:
        kind, sensors = message.get_type(), self.sensors
        if (
            kind == "HEARTBEAT"
            and message.autopilot != self.mav.MAV_AUTOPILOT_INVALID
            and not self.vehicle
        ):
            self.vehicle = message.get_srcSystem(), message.get_srcComponent()
            self.link.mav.srcSystem = self.vehicle[
                0
            ]  # A camera belongs to its vehicle's system.
        elif kind == "COMMAND_LONG":
            self._obey(message)
        elif self.vehicle and message.get_srcSystem() != self.vehicle[0]:
            return
        elif kind in ("CAMERA_TRIGGER", "CAMERA_FEEDBACK"):
            self._announced(
                kind, message.seq if kind == "CAMERA_TRIGGER" else message.img_idx
            )
        elif kind == "GPS_RAW_INT":
            self.has_fix, self.accuracy_m = (
                message.fix_type >= 2,
                message.h_acc / 1000 or None,
            )
        elif kind == "GLOBAL_POSITION_INT":
            sensors.altitude_m.set(message.relative_alt / 1000)
            position = Position(
                latitude=message.lat / 1e7,
                longitude=message.lon / 1e7,
                accuracy_m=self.accuracy_m,
                source="mavlink",
            )
            sensors.autopilot.set(
                position if self.has_fix and (message.lat or message.lon) else None
            )
        elif (
            kind == "SYSTEM_TIME"
            and sensors.autopilot.get()
            and message.time_unix_usec < 1e16
        ):
            sensors.clock.heard_gps(
                datetime.fromtimestamp(message.time_unix_usec / 1e6, timezone.utc)
            )
        elif (
            kind == "DISTANCE_SENSOR"
            and message.orientation == self.mav.MAV_SENSOR_ROTATION_PITCH_270
        ):
            in_range = (
                message.min_distance < message.current_distance < message.max_distance
            )
            sensors.range_m.set(
                message.current_distance / 100
                if in_range and message.signal_quality != 1
                else None
            )
        elif kind == "ATTITUDE":
            sensors.tilt_deg.set(
                math.degrees(
                    math.acos(math.cos(message.roll) * math.cos(message.pitch))
                )
            )

    def _obey(self, order: Any) -> None:
        mav, own = self.mav, self.link.mav
        if order.target_component not in (0, own.srcComponent) or (
            self.vehicle and order.target_system not in (0, own.srcSystem)
        ):
            return
        asks_who = order.command == mav.MAV_CMD_REQUEST_CAMERA_INFORMATION or (
            order.command == mav.MAV_CMD_REQUEST_MESSAGE
            and order.param1 == mav.MAVLINK_MSG_ID_CAMERA_INFORMATION
        )
        result = mav.MAV_RESULT_ACCEPTED
        if order.command == mav.MAV_CMD_DO_DIGICAM_CONTROL and order.param5 == 1:
            self._announced("DO_DIGICAM_CONTROL", None, order.confirmation > 0)
        elif order.command == mav.MAV_CMD_IMAGE_START_CAPTURE and (
            order.param3 == 1 or not order.param2 > 0
        ):
            self._announced(
                "IMAGE_START_CAPTURE",
                int(order.param4) if order.param4 > 0 else None,
                order.confirmation > 0,
            )
        elif not asks_who:
            if not order.target_component:  # Meant for whoever understands it.
                return
            result = mav.MAV_RESULT_UNSUPPORTED
        own.command_ack_send(
            order.command, result, 0, 0, order.get_srcSystem(), order.get_srcComponent()
        )
        if asks_who:
            name = list(b"wildflower-survey".ljust(32, b"\0"))
            own.camera_information_send(
                0,
                name,
                name,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                mav.CAMERA_CAP_FLAGS_CAPTURE_IMAGE,
                0,
                b"",
            )

    def _announced(self, way: str, number: int | None, resent: bool = False) -> None:
        if self.shots.is_new(way, number, resent):
            self.shoot()


def _hung_up() -> None:
    raise ConnectionError("the autopilot closed the link")
