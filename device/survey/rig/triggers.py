"""What can set a shot off: keys, a button and an interval. MAVLink has its own file."""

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
BOUNCE_S = 0.03
POLL_S = 0.005
JETSON_RELEASE = Path("/etc/nv_tegra_release")


def every(seconds: float, shoot: Action, stop: Event) -> None:
    """On a fixed beat, so that the time a shot takes does not add up."""
    due = time.monotonic()
    while not stop.wait(max(0, due - time.monotonic())):
        shoot()
        due = max(due + seconds, time.monotonic())


@contextmanager
def keys(actions: Mapping[str, Action], at_end: Action) -> Iterator[None]:
    """Single key presses from a terminal, or characters from a pipe."""
    descriptor = sys.stdin.fileno()

    def listen() -> None:
        with suppress(OSError):  # The terminal has hung up.
            while key := os.read(descriptor, 1):
                actions.get(key.decode("latin-1").lower(), lambda: None)()
        at_end()

    saved = None
    if os.isatty(descriptor) and sys.platform != "win32":
        import termios
        import tty

        saved = termios.tcgetattr(descriptor)
        tty.setcbreak(descriptor)
    Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        if saved:
            with suppress(termios.error):
                termios.tcsetattr(descriptor, termios.TCSADRAIN, saved)


@contextmanager
def button(pin: int, press: Action, hold: Action) -> Iterator[None]:
    """Between header pin `pin` and ground. It acts on release, when the hand has stopped shaking the rig."""
    down_since: float | None = None

    def changed(down: bool) -> None:
        nonlocal down_since
        if down:
            down_since = down_since or time.monotonic()
        elif down_since:
            held_s, down_since = time.monotonic() - down_since, None
            if held_s >= BOUNCE_S:
                (hold if held_s >= HOLD_S else press)()

    try:
        close = (_jetson_pin if JETSON_RELEASE.exists() else _pi_pin)(pin, changed)
    except (
        Exception
    ) as error:  # Each GPIO library has its own errors, some of them on import.
        raise SurveyError(
            f"cannot use the button on pin {pin}: {error}. Is the rig extra installed, and the user in the gpio group?"
        ) from error
    try:
        yield
    finally:
        close()


def _pi_pin(pin: int, changed: Callable[[bool], None]) -> Action:
    from gpiozero import Button

    device = Button(f"BOARD{pin}")
    device.when_pressed, device.when_released = (
        lambda: changed(True),
        lambda: changed(False),
    )
    return device.close


def _jetson_pin(pin: int, changed: Callable[[bool], None]) -> Action:
    """Jetson.GPIO cannot set a pull-up, so the wiring has one."""
    from Jetson import GPIO

    GPIO.setmode(GPIO.BOARD)
    GPIO.setup(pin, GPIO.IN)
    stop = Event()
    # Polled: its edge callbacks do not give the level, and `add_event_detect` closes the handle that `input` reads.
    poller = Thread(
        target=every,
        args=(POLL_S, lambda: changed(GPIO.input(pin) == GPIO.LOW), stop),
        daemon=True,
    )
    poller.start()

    def close() -> None:
        stop.set()
        poller.join()
        GPIO.cleanup(pin)

    return close
