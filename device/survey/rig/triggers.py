"""These triggers set off a shot: keys, a button and an interval.

An autopilot's triggers are in `mavlink.py`.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from survey.errors import SurveyError

Action = Callable[[], object]
HOLD_S = 1.5
"""A button that is down for this long is held, not pressed."""
BOUNCE_S = 0.03
"""A button that is down for less than this is only a bouncing contact."""
POLL_S = 0.005
JETSON_RELEASE = Path("/etc/nv_tegra_release")
"""This file exists only on a Jetson."""


def do_nothing() -> None:
    """Ignore an event."""


def every(seconds: float, action: Action, stop: Event) -> None:
    """Call `action` at a fixed rate until `stop` is set.

    The time that the action takes is not added to the interval.
    """
    due = time.monotonic()
    while not stop.wait(max(0, due - time.monotonic())):
        action()
        due = max(due + seconds, time.monotonic())


@contextmanager
def keys(actions: Mapping[str, Action], at_end: Action) -> Iterator[None]:
    """Call the action of each key that is pressed, or that is read from a pipe.

    `at_end` is called when standard input closes.
    """
    descriptor = sys.stdin.fileno()

    def listen() -> None:
        # Reading raises OSError when the terminal has hung up.
        with suppress(OSError):
            while byte := os.read(descriptor, 1):
                key = byte.decode("latin-1").lower()
                if key in actions:
                    actions[key]()
        at_end()

    with _unbuffered_terminal(descriptor):
        Thread(target=listen, daemon=True).start()
        yield


@contextmanager
def _unbuffered_terminal(descriptor: int) -> Iterator[None]:
    """Make a terminal pass on each key at once, without waiting for Enter."""
    if not os.isatty(descriptor) or sys.platform == "win32":
        yield
        return
    # Windows does not have these modules.
    import termios
    import tty

    previous_mode = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSADRAIN, previous_mode)


@contextmanager
def button(pin: int, press: Action, hold: Action) -> Iterator[None]:
    """Call `press` or `hold` for a button that is wired from a header pin to ground.

    The call comes on release, when the hand has stopped shaking the rig.
    """
    down_since: float | None = None

    def changed(down: bool) -> None:
        nonlocal down_since
        if down:
            down_since = down_since or time.monotonic()
        elif down_since:
            held_s = time.monotonic() - down_since
            down_since = None
            if held_s >= HOLD_S:
                hold()
            elif held_s >= BOUNCE_S:
                press()

    watch_pin = _watch_jetson_pin if JETSON_RELEASE.exists() else _watch_pi_pin
    try:
        close = watch_pin(pin, changed)
    except Exception as error:
        # Each GPIO library has errors of its own, and raises some of them on import.
        raise SurveyError(
            f"cannot use the button on pin {pin}: {error}. "
            "Is the rig extra installed, and the user in the gpio group?"
        ) from error
    try:
        yield
    finally:
        close()


def _watch_pi_pin(pin: int, changed: Callable[[bool], None]) -> Action:
    """Report the level of a Pi's pin, and return a function that releases it."""
    from gpiozero import Button

    device = Button(f"BOARD{pin}")
    device.when_pressed = lambda: changed(True)
    device.when_released = lambda: changed(False)
    return device.close


def _watch_jetson_pin(pin: int, changed: Callable[[bool], None]) -> Action:
    """Report the level of a Jetson's pin, and return a function that releases it.

    Jetson.GPIO cannot set a pull-up, so the wiring must have a resistor.
    """
    from Jetson import GPIO

    GPIO.setmode(GPIO.BOARD)
    GPIO.setup(pin, GPIO.IN)

    # The pin is polled, because the library's edge callbacks do not give the level,
    # and `add_event_detect` closes the handle that `input` reads.
    def poll() -> None:
        changed(GPIO.input(pin) == GPIO.LOW)

    stop = Event()
    poller = Thread(target=every, args=(POLL_S, poll, stop), daemon=True)
    poller.start()

    def close() -> None:
        stop.set()
        poller.join()
        GPIO.cleanup(pin)

    return close
