"""This module makes the rig a MAVLink camera of a PX4 or ArduPilot vehicle.

The autopilot triggers the shots, and supplies position, time, height and attitude.
"""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from threading import Event
from typing import Any

from survey.errors import SurveyError
from survey.ground.position import Position
from survey.rig.sensors import Sensors
from survey.rig.shot_filter import ShotFilter

WANTED_HZ = {
    "GLOBAL_POSITION_INT": 5,
    "GPS_RAW_INT": 1,
    "SYSTEM_TIME": 1,
    "DISTANCE_SENSOR": 5,
    "ATTITUDE": 5,
}
"""The rig asks the autopilot to stream these messages, at these rates."""

CAMERA_COMPONENT = 100
BROADCAST = 0
"""A command with this target system or component is addressed to all of them."""
FIX_2D = 2
INVALID_SIGNAL_QUALITY = 1
LATEST_TIME_USEC = 1e16
"""A later time than this, which is in the year 2286, is a faulty reading."""


class Autopilot:
    """A link to an autopilot, which fills in `sensors` and calls `shoot`.

    `address` is in pymavlink's form: `udpin:127.0.0.1:14550`, `tcp:HOST:PORT` or
    `/dev/ttyTHS1,921600`.
    """

    def __init__(
        self, address: str, sensors: Sensors, shoot: Callable[[], None]
    ) -> None:
        os.environ["MAVLINK20"] = "1"
        try:
            from pymavlink import mavutil
        except ImportError as error:
            raise SurveyError(
                "MAVLink needs the rig extra: pip install '.[rig]'"
            ) from error
        self.mavutil = mavutil
        self.address = address
        self.sensors = sensors
        self.shoot = shoot
        self.shot_filter = ShotFilter()
        self.has_fix = True
        self.accuracy_m: float | None = None
        self.streams_requested = False
        # The vehicle's system and component ids are known from its first heartbeat.
        self.vehicle: tuple[int, int] | None = None
        try:
            self.link = self._connect()
        except (OSError, ValueError) as error:
            raise SurveyError(f"cannot open MAVLink at {address}: {error}") from error
        # Connecting chooses the dialect, so its constants are looked up afterwards.
        self.dialect = mavutil.mavlink

    def follow(self, stop: Event) -> None:
        """Handle messages until `stop` is set, and reopen the link if it breaks."""
        next_heartbeat = 0.0
        while not stop.is_set():
            try:
                if time.monotonic() >= next_heartbeat:
                    next_heartbeat = time.monotonic() + 1
                    self._send_heartbeat()
                    self._request_streams()
                message = self.link.recv_match(blocking=True, timeout=0.2)
                if message:
                    self._handle(message)
            except (ValueError, OverflowError):
                # The message held a reading that is out of range.
                continue
            except OSError:
                stop.wait(1)
                with suppress(OSError):
                    self.link.close()
                    self.link = self._connect()
        self.link.close()

    def _connect(self) -> Any:
        link = self.mavutil.mavlink_connection(
            self.address,
            source_system=self.vehicle[0] if self.vehicle else 1,
            source_component=CAMERA_COMPONENT,
            dialect="ardupilotmega",
            retries=0,
        )
        # At the end of a TCP stream, pymavlink would print a line and read again,
        # for ever.
        link.handle_eof = _raise_disconnected
        link.handle_disconnect = _raise_disconnected
        return link

    def _send_heartbeat(self) -> None:
        self.link.mav.heartbeat_send(
            type=self.dialect.MAV_TYPE_CAMERA,
            autopilot=self.dialect.MAV_AUTOPILOT_INVALID,
            base_mode=0,
            custom_mode=0,
            system_status=self.dialect.MAV_STATE_ACTIVE,
        )

    def _request_streams(self) -> None:
        """Ask the vehicle for its readings, unless they are arriving already.

        ArduPilot streams nothing unasked, and forgets the request when it restarts.
        """
        if not self.vehicle:
            return
        if self.streams_requested and self.sensors.altitude_m.get() is not None:
            return
        self.streams_requested = True
        system, component = self.vehicle
        for name, hertz in WANTED_HZ.items():
            self.link.mav.command_long_send(
                target_system=system,
                target_component=component,
                command=self.dialect.MAV_CMD_SET_MESSAGE_INTERVAL,
                confirmation=0,
                param1=getattr(self.dialect, f"MAVLINK_MSG_ID_{name}"),
                param2=1e6 / hertz,
                param3=0,
                param4=0,
                param5=0,
                param6=0,
                param7=0,
            )

    def _handle(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._on_heartbeat(message)
        elif kind == "COMMAND_LONG":
            self._on_command(message)
        elif self.vehicle and message.get_srcSystem() != self.vehicle[0]:
            # The message is from another vehicle on the same link.
            return
        elif kind == "CAMERA_TRIGGER":
            self._shoot_if_new(kind, message.seq)
        elif kind == "CAMERA_FEEDBACK":
            self._shoot_if_new(kind, message.img_idx)
        elif kind == "GPS_RAW_INT":
            self._on_gps_status(message)
        elif kind == "GLOBAL_POSITION_INT":
            self._on_position(message)
        elif kind == "SYSTEM_TIME":
            self._on_time(message)
        elif kind == "DISTANCE_SENSOR":
            self._on_distance(message)
        elif kind == "ATTITUDE":
            self._on_attitude(message)

    def _on_heartbeat(self, message: Any) -> None:
        """Join the system of the first autopilot that is heard, as its camera."""
        if self.vehicle or message.autopilot == self.dialect.MAV_AUTOPILOT_INVALID:
            return
        self.vehicle = (message.get_srcSystem(), message.get_srcComponent())
        self.link.mav.srcSystem = message.get_srcSystem()

    def _on_gps_status(self, message: Any) -> None:
        self.has_fix = message.fix_type >= FIX_2D
        self.accuracy_m = message.h_acc / 1000 if message.h_acc else None

    def _on_position(self, message: Any) -> None:
        self.sensors.altitude_m.set(message.relative_alt / 1000)
        position = Position(
            latitude=message.lat / 1e7,
            longitude=message.lon / 1e7,
            accuracy_m=self.accuracy_m,
            source="mavlink",
        )
        is_known = self.has_fix and (message.lat != 0 or message.lon != 0)
        self.sensors.autopilot.set(position if is_known else None)

    def _on_time(self, message: Any) -> None:
        """Take the autopilot's time as GPS time, but only while it has a fix."""
        if self.sensors.autopilot.get() and message.time_unix_usec < LATEST_TIME_USEC:
            utc = datetime.fromtimestamp(message.time_unix_usec / 1e6, timezone.utc)
            self.sensors.clock.heard_gps(utc)

    def _on_distance(self, message: Any) -> None:
        """Take the range from a rangefinder that points down."""
        if message.orientation != self.dialect.MAV_SENSOR_ROTATION_PITCH_270:
            return
        distance_cm = message.current_distance
        in_range = message.min_distance < distance_cm < message.max_distance
        if in_range and message.signal_quality != INVALID_SIGNAL_QUALITY:
            self.sensors.range_m.set(distance_cm / 100)
        else:
            self.sensors.range_m.set(None)

    def _on_attitude(self, message: Any) -> None:
        tilt_rad = math.acos(math.cos(message.roll) * math.cos(message.pitch))
        self.sensors.tilt_deg.set(math.degrees(tilt_rad))

    def _on_command(self, message: Any) -> None:
        if not self._is_for_this_camera(message):
            return
        accepted = self.dialect.MAV_RESULT_ACCEPTED
        resent = message.confirmation > 0
        if self._is_digicam_shot(message):
            self._shoot_if_new("DO_DIGICAM_CONTROL", None, resent)
            self._acknowledge(message, accepted)
        elif self._is_single_capture(message):
            number = int(message.param4) if message.param4 > 0 else None
            self._shoot_if_new("IMAGE_START_CAPTURE", number, resent)
            self._acknowledge(message, accepted)
        elif self._asks_for_camera_information(message):
            self._acknowledge(message, accepted)
            self._send_camera_information()
        elif message.target_component != BROADCAST:
            # A broadcast is not refused, because another component may obey it.
            self._acknowledge(message, self.dialect.MAV_RESULT_UNSUPPORTED)

    def _is_for_this_camera(self, message: Any) -> bool:
        if message.target_component not in (BROADCAST, self.link.mav.srcComponent):
            return False
        if not self.vehicle:
            return True
        return message.target_system in (BROADCAST, self.link.mav.srcSystem)

    def _is_digicam_shot(self, message: Any) -> bool:
        if message.command != self.dialect.MAV_CMD_DO_DIGICAM_CONTROL:
            return False
        shoot_command = message.param5
        return shoot_command == 1

    def _is_single_capture(self, message: Any) -> bool:
        if message.command != self.dialect.MAV_CMD_IMAGE_START_CAPTURE:
            return False
        # An unused parameter may be NaN, which is not above zero either.
        has_interval = message.param2 > 0
        total_images = message.param3
        return total_images == 1 or not has_interval

    def _asks_for_camera_information(self, message: Any) -> bool:
        if message.command == self.dialect.MAV_CMD_REQUEST_MESSAGE:
            return message.param1 == self.dialect.MAVLINK_MSG_ID_CAMERA_INFORMATION
        return message.command == self.dialect.MAV_CMD_REQUEST_CAMERA_INFORMATION

    def _acknowledge(self, message: Any, result: int) -> None:
        self.link.mav.command_ack_send(
            command=message.command,
            result=result,
            target_system=message.get_srcSystem(),
            target_component=message.get_srcComponent(),
        )

    def _send_camera_information(self) -> None:
        name = list(b"wildflower-survey".ljust(32, b"\0"))
        self.link.mav.camera_information_send(
            time_boot_ms=0,
            vendor_name=name,
            model_name=name,
            firmware_version=0,
            focal_length=0,
            sensor_size_h=0,
            sensor_size_v=0,
            resolution_h=0,
            resolution_v=0,
            lens_id=0,
            flags=self.dialect.CAMERA_CAP_FLAGS_CAPTURE_IMAGE,
            cam_definition_version=0,
            cam_definition_uri=b"",
        )

    def _shoot_if_new(
        self, kind: str, number: int | None, resent: bool = False
    ) -> None:
        if self.shot_filter.is_new(kind, number, resent):
            self.shoot()


def _raise_disconnected() -> None:
    raise ConnectionError("the autopilot closed the link")
