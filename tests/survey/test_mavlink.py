import json
import math
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from survey.rig import mavlink, shot_filter
from survey.rig import sensors as sensors_module
from survey.rig.sensors import Sensors

mav = pytest.importorskip(
    "pymavlink.dialects.v20.ardupilotmega", reason="the rig extra is not installed"
)
mav1 = pytest.importorskip("pymavlink.dialects.v10.ardupilotmega")
SYSTEM, CAMERA, NAN = 7, 100, math.nan
GPS_NOON = datetime(2026, 6, 1, 12, tzinfo=timezone.utc)


class Vehicle:
    """An autopilot's end of a link, on a loopback port of its own."""

    def __init__(self):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(60)
        self.address = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"
        self.mav = mav.MAVLink(self, SYSTEM, 1)

    def write(self, packet):
        self.socket.sendto(packet, self.rig)

    def close(self):
        self.socket.close()

    def receive(self, kind):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            packet, self.rig = self.socket.recvfrom(4096)
            if (message := self.mav.decode(bytearray(packet))).get_type() == kind:
                return message
        pytest.fail(f"no {kind} came")

    def meet(self):
        assert self.receive("HEARTBEAT").type == mav.MAV_TYPE_CAMERA
        self.mav.heartbeat_send(
            mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0
        )

    def command(self, command, *parameters, to=(SYSTEM, CAMERA), confirmation=0):
        self.mav.command_long_send(
            *to, command, confirmation, *[*parameters, *[0] * 7][:7]
        )

    def settle(self):
        """The rig reads in order, so its answer shows that it has dealt with everything before."""
        self.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_CAMERA_INFORMATION)
        return self.receive("CAMERA_INFORMATION")

    def locate(self, fix_type=3, dialect=mav):
        link = dialect.MAVLink(self, SYSTEM, 1)
        link.gps_raw_int_send(
            0,
            fix_type,
            0,
            0,
            0,
            90,
            90,
            0,
            0,
            12,
            **({"h_acc": 1500} if dialect is mav else {}),
        )
        link.global_position_int_send(
            0, 514_400_000, -54_700_000, 30_000, 2500, 0, 0, 0, 65535
        )
        link.system_time_send(int(GPS_NOON.timestamp() * 1e6), 0)

    def start_capture(self, number, **options):
        self.command(mav.MAV_CMD_IMAGE_START_CAPTURE, 0, 0, 1, number, **options)

    def feedback(self, number):
        self.mav.camera_feedback_send(0, 0, 0, number, *[0] * 9)

    def px4(self, number):
        self.mav.camera_trigger_send(0, number - 1)
        self.start_capture(number)
        self.command(
            mav.MAV_CMD_DO_DIGICAM_CONTROL,
            NAN,
            NAN,
            NAN,
            NAN,
            1,
            NAN,
            NAN,
            to=(0, CAMERA),
        )

    def ardupilot_mavlink(self, number):
        self.command(mav.MAV_CMD_DO_DIGICAM_CONTROL, 0, 0, 0, 0, 1)
        self.feedback(number)

    def ardupilot_camv2(self, number):
        self.start_capture(number, to=(0, 0))
        self.feedback(number)


@contextmanager
def following(address):
    rig, stop = SimpleNamespace(sensors=Sensors(), shots=[]), Event()
    thread = Thread(
        target=mavlink.Autopilot(
            address, rig.sensors, lambda: rig.shots.append(1)
        ).follow,
        args=[stop],
    )
    thread.start()
    try:
        yield rig
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def vehicle():
    with closing(Vehicle()) as vehicle:
        yield vehicle


@pytest.fixture
def rig(vehicle, monkeypatch):
    """However slowly the test runs, no reading goes stale and no message comes late."""
    monkeypatch.setattr(sensors_module, "uptime_s", lambda: 1000.0)
    monkeypatch.setattr(shot_filter, "ONE_SHOT_S", 600)
    with following(vehicle.address) as rig:
        vehicle.meet()
        yield rig


@pytest.mark.parametrize(
    "shoot",
    [Vehicle.px4, Vehicle.ardupilot_mavlink, Vehicle.ardupilot_camv2, Vehicle.feedback],
)
def test_each_shot_gives_one_frame(vehicle, rig, shoot):
    for number in (1, 2, 3):
        shoot(vehicle, number)
        vehicle.settle()
        assert len(rig.shots) == number


def test_a_resent_command_is_acknowledged_but_not_shot_again(vehicle, rig):
    for number, confirmation in [(1, 0), (1, 1), (2, 0), (1, 2)]:
        vehicle.start_capture(number, confirmation=confirmation)
        assert vehicle.receive("COMMAND_ACK").result == mav.MAV_RESULT_ACCEPTED
    assert len(rig.shots) == 2


def test_a_resend_shoots_when_the_first_try_was_lost(vehicle, rig):
    vehicle.start_capture(1)
    vehicle.start_capture(2, confirmation=1)
    vehicle.settle()
    assert len(rig.shots) == 2


def test_commands_for_others_and_bad_packets_give_no_shot(vehicle, rig):
    vehicle.start_capture(1, to=(SYSTEM, CAMERA + 1))
    vehicle.start_capture(2, to=(SYSTEM + 1, CAMERA))
    vehicle.start_capture(math.inf)
    mav.MAVLink(vehicle, SYSTEM + 1, 1).camera_trigger_send(0, 1)
    vehicle.mav.global_position_int_send(0, 2_000_000_000, *[0] * 7)
    vehicle.write(b"line noise")
    vehicle.settle()
    assert (rig.shots, rig.sensors.position()) == ([], None)


def test_rig_presents_itself_as_its_vehicles_camera(vehicle, rig):
    information = vehicle.settle()
    assert information.flags & mav.CAMERA_CAP_FLAGS_CAPTURE_IMAGE
    assert (information.get_srcSystem(), information.get_srcComponent()) == (
        SYSTEM,
        CAMERA,
    )


def test_rig_asks_for_its_streams_even_when_position_already_comes(vehicle, rig):
    vehicle.locate()
    asked = {vehicle.receive("COMMAND_LONG").param1 for _ in mavlink.WANTED_HZ}
    assert {mav.MAVLINK_MSG_ID_ATTITUDE, mav.MAVLINK_MSG_ID_DISTANCE_SENSOR} <= asked


@pytest.mark.parametrize(
    ("dialect", "accuracy_m"),
    [(mav, 1.5), (mav1, None)],
    ids=["MAVLink 2", "MAVLink 1"],
)
def test_position_time_height_and_tilt_are_read(vehicle, rig, dialect, accuracy_m):
    vehicle.locate(dialect=dialect)
    link = dialect.MAVLink(vehicle, SYSTEM, 1)
    link.distance_sensor_send(0, 10, 1200, 180, 0, 0, 25, 0)
    link.distance_sensor_send(0, 10, 1200, 900, 0, 1, 0, 0)  # This one faces forward.
    link.attitude_send(0, math.radians(-30), 0, 2, 0, 0, 0)
    vehicle.settle()
    read = rig.sensors.read()
    assert (
        read.position.latitude,
        read.position.longitude,
        read.position.accuracy_m,
    ) == (51.44, -5.47, accuracy_m)
    assert (read.moment.time, read.moment.source) == (GPS_NOON, "gps")
    assert (read.altitude_m, read.range_m, read.tilt_deg) == pytest.approx(
        (2.5, 1.8, 30)
    )


def test_no_fix_and_a_range_at_its_limit_are_none(vehicle, rig):
    vehicle.locate(fix_type=1)
    vehicle.mav.distance_sensor_send(0, 10, 1200, 1200, 0, 0, 25, 0)
    vehicle.settle()
    read = rig.sensors.read()
    assert (read.position, read.range_m, read.moment.source) == (None, None, "device")


def test_a_closed_tcp_link_is_opened_again_quietly(capsys):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        following(f"tcp:127.0.0.1:{server.getsockname()[1]}"),
    ):
        server.settimeout(30)
        for _ in range(2):
            with server.accept()[0] as link:
                assert link.recv(4096)
    assert capsys.readouterr().out == ""


def test_capture_logs_a_px4_shot_with_its_position_and_time(vehicle, survey):
    command = [
        Path(sys.executable).with_name("survey"),
        "capture",
        "--source",
        "demo",
        "--frames",
        "1",
        "--json",
    ]
    command += [
        "--area-m2",
        "0.1",
        "--gpsd",
        "",
        "--mavlink",
        vehicle.address,
        "--data",
        survey.folder,
    ]
    (survey.folder / "survey.toml").write_text("sound = false")
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as capture:
        try:
            vehicle.meet()
            assert any(b"Ready" in line for line in capture.stderr)
            vehicle.locate()
            vehicle.px4(1)
            output, errors = capture.communicate(timeout=120)
        finally:
            capture.kill()
    assert capture.returncode == 0, errors
    (line,) = map(json.loads, output.splitlines())
    frame = survey.existing(line["frame_id"]).frame
    assert (frame.position.latitude, frame.position.source, frame.time_source) == (
        51.44,
        "mavlink",
        "gps",
    )
