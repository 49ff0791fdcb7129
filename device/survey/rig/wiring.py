"""Connecting a rig's sensors and triggers to its loop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

from survey.rig import triggers
from survey.rig.gpsd import follow_gpsd, parse_address
from survey.rig.loop import Rig
from survey.rig.mavlink import Autopilot
from survey.rig.sensors import Sensors
from survey.rig.settings import RigSettings
from survey.rig.shots import watched_shots

KEYS_HELP = "Space: shoot   r: retake   a: accept   n, p: next, previous plot   q: quit"
RETRY_S = 10.0
"""How often a watched photo that was refused looks for room."""


@contextmanager
def sensing(
    settings: RigSettings, sensors: Sensors, shoot: Callable[[], None]
) -> Iterator[None]:
    stop = Event()
    if settings.mavlink:
        _start(Autopilot(settings.mavlink, sensors, shoot).follow, stop)
    if settings.gpsd:
        _start(follow_gpsd, parse_address(settings.gpsd), sensors, stop)
    try:
        yield
    finally:
        stop.set()


@contextmanager
def triggering(
    rig: Rig, keys: bool, watched: Path | None, other_triggers: bool
) -> Iterator[None]:
    settings = rig.intake.settings
    with ExitStack() as stack:
        if keys:
            actions: dict[str, triggers.Action] = {
                **dict.fromkeys(" \n", lambda: rig.later(rig.shoot)),
                "r": lambda: rig.later(rig.retake),
                "a": lambda: rig.later(rig.accept),
                "n": lambda: rig.later(rig.step_plot),
                "p": lambda: rig.later(lambda: rig.step_plot(-1)),
                "q": rig.quit,
            }
            stack.enter_context(
                triggers.keys(
                    actions,
                    at_end=(lambda: None) if other_triggers or watched else rig.quit,
                )
            )
        if settings.button_pin:
            stack.enter_context(
                triggers.button(
                    settings.button_pin, rig.trigger, lambda: rig.later(rig.step_plot)
                )
            )
        if watched:
            _start(_watch, rig, watched)
            _start(
                triggers.every, RETRY_S, lambda: rig.later(rig.take_refused), rig.stop
            )
        elif settings.interval_s:
            _start(triggers.every, settings.interval_s, rig.trigger, rig.stop)
        yield


@contextmanager
def stopping_on_signals(rig: Rig) -> Iterator[None]:
    """Ctrl-C and systemd's stop finish the shot in hand. Frames not yet counted wait for the next start."""

    def stop(*_: object) -> None:
        rig.queue.abandon.set()
        rig.stop.set()
        rig.quit()

    before = {
        number: signal.signal(number, stop)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _watch(rig: Rig, folder: Path) -> None:
    """One photo in memory at a time, however many are waiting."""
    taken = Event()
    for shot in watched_shots(folder, rig.sensors, rig.stop):
        taken.clear()
        rig.later(lambda shot=shot: rig.take_watched(shot))  # type: ignore[misc]
        rig.later(taken.set)
        taken.wait()


def _start(target: Callable[..., object], *arguments: object) -> None:
    Thread(target=target, args=arguments, daemon=True).start()
