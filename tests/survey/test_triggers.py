import os
import sys
from queue import SimpleQueue
from threading import Event
from types import SimpleNamespace

import pytest

from survey.errors import SurveyError
from survey.rig import sounds, triggers


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(triggers, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def pins(monkeypatch, tmp_path):
    gpiozero = pytest.importorskip("gpiozero", reason="the rig extra is not installed")
    from gpiozero.pins.mock import MockFactory

    monkeypatch.setattr(triggers, "JETSON_RELEASE", tmp_path / "absent")
    monkeypatch.setattr(gpiozero.Device, "pin_factory", MockFactory())
    return gpiozero.Device.pin_factory


@pytest.mark.parametrize(
    ("closed_s", "expected"),
    [
        ([0.2], ["press"]),
        ([2], ["hold"]),
        ([0.001], []),
        ([0.001, 0.002, 0.2, 0.001], ["press"]),
    ],
    ids=["press", "hold", "noise", "bounce"],
)
def test_button_acts_once_on_release(pins, clock, closed_s, expected):
    heard = []
    with triggers.button(
        15, lambda: heard.append("press"), lambda: heard.append("hold")
    ):
        pin = pins.pin("GPIO22")  # Header pin 15.
        for seconds in closed_s:
            pin.drive_low()
            clock.now += seconds
            pin.drive_high()
            clock.now += 0.001
    assert heard == expected


def test_a_ground_pin_is_refused_by_its_number(pins):
    with pytest.raises(SurveyError, match="pin 6"), triggers.button(6, print, print):
        pass


def test_jetson_button_is_read_by_header_pin_and_released(monkeypatch, tmp_path, clock):
    levels, calls, heard = [1, 0, 0, 1], [], SimpleQueue()

    def read(pin):
        clock.now += 0.1
        return levels.pop(0) if levels else 1

    gpio = SimpleNamespace(
        BOARD=10, IN=1, LOW=0, input=read, setmode=calls.append, cleanup=calls.append
    )
    gpio.setup = lambda pin, direction: calls.append((pin, direction))
    monkeypatch.setitem(sys.modules, "Jetson", SimpleNamespace(GPIO=gpio))
    monkeypatch.setattr(triggers, "JETSON_RELEASE", tmp_path)
    with triggers.button(15, lambda: heard.put("press"), lambda: heard.put("hold")):
        assert heard.get(timeout=20) == "press"
    assert heard.empty()
    assert calls == [gpio.BOARD, (15, gpio.IN), 15]


def test_keys_act_without_enter_and_the_terminal_is_restored(monkeypatch):
    termios = pytest.importorskip("termios")
    keyboard, terminal = os.openpty()
    heard, before = SimpleQueue(), termios.tcgetattr(terminal)
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with triggers.keys(
            {" ": lambda: heard.put("shoot"), "n": lambda: heard.put("next")},
            lambda: heard.put("end"),
        ):
            os.write(keyboard, b" x\xffN")
            assert [heard.get(timeout=20) for _ in range(2)] == ["shoot", "next"]
        assert termios.tcgetattr(terminal) == before
        os.close(keyboard)
        assert heard.get(timeout=20) == "end"


def test_a_terminal_that_hangs_up_ends_the_keys_cleanly(monkeypatch):
    keyboard, terminal = os.openpty()
    ended = Event()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with triggers.keys({}, ended.set):
            os.close(keyboard)
            assert ended.wait(20)


def test_interval_keeps_its_beat_and_does_not_catch_up_in_a_burst(clock):
    shots, durations_s = [], [0.5, 0.5, 7, 0.5, 0.5]

    def wait(seconds):
        clock.now += seconds
        return not durations_s

    def shoot():
        shots.append(clock.now - 100)
        clock.now += durations_s.pop(0)

    triggers.every(2, shoot, SimpleNamespace(wait=wait))
    assert shots == [0, 2, 4, 11, 13]


def test_each_verdict_has_its_own_sound():
    waves = {sounds.as_wav(tune) for tune in sounds.TUNES}
    assert len(waves) == len(sounds.TUNES)
    assert all(wave.startswith(b"RIFF") for wave in waves)
