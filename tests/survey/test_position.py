import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import reduce
from operator import xor
from threading import Event, Thread

import pytest

from survey.errors import SurveyError
from survey.ground.position import Position
from survey.rig import sensors as sensors_module
from survey.rig.gpsd import follow_gpsd, parse_address
from survey.rig.sensors import Clock, Sensors

GPS_NOON = datetime(2026, 6, 1, 12, tzinfo=timezone.utc)
PATH = f"{os.environ['PATH']}:/usr/sbin"
needs_gpsd = pytest.mark.skipif(
    not all(shutil.which(tool, path=PATH) for tool in ("gpsd", "gpsfake")),
    reason="gpsd or gpsfake is not installed",
)


def nmea(fixes):
    for second, fix in enumerate(fixes):
        now = f"{GPS_NOON + timedelta(seconds=second):%H%M%S}.00"
        place = "5126.4000,N,00528.2000,W" if fix else ",,,"
        for body in (
            f"GPGGA,{now},{place},{int(fix)},08,0.9,20.0,M,47.0,M,,",
            f"GPGSA,A,{3 if fix else 1},01,02,03,04,05,06,07,08,,,,,1.8,0.9,1.5",
            f"GPRMC,{now},{'A' if fix else 'V'},{place},0.0,0.0,010626,,",
        ):
            yield f"${body}*{reduce(xor, body.encode()):02X}\r\n"


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def gpsfake(port, fixes):
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.NamedTemporaryFile("w") as log,
    ):
        log.writelines(nmea(fixes))
        log.flush()
        process = subprocess.Popen(
            ["gpsfake", "-q", "-c", "0.02", "-P", str(port), log.name],
            env=os.environ | {"PATH": PATH, "TMPDIR": folder},
            start_new_session=True,
        )
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            subprocess.run(
                ["ipcrm", "-M", f"0x4770{port:04X}"], capture_output=True
            )  # gpsfake keys it by port.


@pytest.fixture
def sensors(port):
    sensors, stop = Sensors(), Event()
    Thread(
        target=follow_gpsd, args=(("127.0.0.1", port), sensors, stop), daemon=True
    ).start()
    yield sensors
    stop.set()


@pytest.fixture
def uptime(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(sensors_module, "uptime_s", lambda: now[0])
    return now


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


@needs_gpsd
def test_gpsd_gives_position_accuracy_and_a_time_that_outranks_the_device(
    port, sensors
):
    with gpsfake(port, [True] * 600):
        eventually(
            lambda: (
                sensors.clock.now().source == "gps"
                and getattr(sensors.position(), "accuracy_m", None)
            )
        )
        readings = sensors.read()
    assert (readings.position.latitude, readings.position.longitude) == pytest.approx(
        (51.44, -5.47)
    )
    assert 1 < readings.position.accuracy_m < 50
    assert readings.moment.trusted
    assert readings.moment.time.astimezone(timezone.utc).date() == GPS_NOON.date()


@needs_gpsd
def test_a_dropout_is_no_position_until_the_fix_returns(uptime, port, sensors):
    with gpsfake(port, ([True] * 10 + [False] * 10) * 30):
        eventually(lambda: sensors.clock.now().source == "gps" and sensors.position())
        eventually(
            lambda: sensors.position() is None
        )  # Not by age: the uptime stands still.
        assert sensors.clock.now().source == "gps"
        eventually(sensors.position)


@needs_gpsd
def test_a_fix_goes_stale_when_gpsd_dies_and_returns_with_it(uptime, port, sensors):
    def stale():
        uptime[0] += 4
        return sensors.read().position is None

    with gpsfake(port, [True] * 600):
        eventually(sensors.position)
    eventually(stale)
    with gpsfake(port, [True] * 600):
        eventually(sensors.position)


def test_the_autopilots_position_outranks_gpsd_while_it_is_fresh(uptime):
    sensors = Sensors()
    sensors.gpsd.set(Position(latitude=1, longitude=1, source="gpsd"))
    sensors.autopilot.set(Position(latitude=2, longitude=2, source="mavlink"))
    assert sensors.position().source == "mavlink"
    uptime[0] += 2.5
    assert sensors.position().source == "gpsd"


def test_a_clock_that_jumps_to_1970_is_counted_on_with_a_warning(uptime, monkeypatch):
    monkeypatch.setattr(sensors_module, "device_time", lambda: GPS_NOON)
    clock = Clock()
    monkeypatch.setattr(
        sensors_module, "device_time", lambda: GPS_NOON.replace(year=1970)
    )
    uptime[0] += 60
    now = clock.now()
    assert (now.time, now.trusted) == (GPS_NOON + timedelta(minutes=1), False)
    assert "1970" in now.warning


def test_a_rolled_over_gps_date_is_ignored():
    clock = Clock()
    clock.heard_gps(GPS_NOON - timedelta(weeks=1024))
    assert clock.now().source == "device"


@pytest.mark.parametrize("address", ["localhost:gps", "localhost:70000"])
def test_a_bad_address_is_refused_with_an_example(address):
    with pytest.raises(SurveyError, match="should look like"):
        parse_address(address)
