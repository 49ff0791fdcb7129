"""This module connects a rig's sensors and triggers to its capture loop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread

from survey.rig import triggers
from survey.rig.gpsd import follow_gpsd, parse_address
from survey.rig.loop import Rig
from survey.rig.mavlink import Autopilot
from survey.rig.sensors import Sensors
from survey.rig.settings import RigSettings
from survey.rig.watching import watched_shots

KEYS_HELP = "Space: shoot   r: retake   a: accept   n, p: next, previous plot   q: quit"
RETRY_S = 10.0
"""A watched photo that did not fit on the disk is tried again this often."""


@contextmanager
def sensing(
    settings: RigSettings,
    sensors: Sensors,
    shoot: Callable[[], None] = triggers.do_nothing,
) -> Iterator[None]:
    """Keep the sensors up to date from the autopilot and gpsd, in the background.

    `shoot` is called when the autopilot triggers a shot.
    """
    stop = Event()
    if settings.mavlink:
        autopilot = Autopilot(settings.mavlink, sensors, shoot)
        _start_thread(autopilot.follow, stop)
    if settings.gpsd:
        _start_thread(follow_gpsd, parse_address(settings.gpsd), sensors, stop)
    try:
        yield
    finally:
        stop.set()


@contextmanager
def triggering(rig: Rig, keys: bool, watched: Path | None) -> Iterator[None]:
    """Let the keyboard, button, interval and watched folder give the rig its work."""
    settings = rig.intake.settings
    with ExitStack() as stack:
        if keys:
            # When the keyboard's input ends, the rig stops if it has no other trigger.
            has_other_trigger = settings.has_trigger or watched
            at_end = triggers.do_nothing if has_other_trigger else rig.quit
            stack.enter_context(triggers.keys(_key_actions(rig), at_end))
        if settings.button_pin:
            next_plot = partial(rig.later, rig.step_plot)
            stack.enter_context(
                triggers.button(settings.button_pin, press=rig.trigger, hold=next_plot)
            )
        if watched:
            retry = partial(rig.later, rig.take_refused)
            _start_thread(_watch, rig, watched)
            _start_thread(triggers.every, RETRY_S, retry, rig.stop)
        elif settings.interval_s:
            _start_thread(triggers.every, settings.interval_s, rig.trigger, rig.stop)
        yield


@contextmanager
def stopping_on_signals(rig: Rig) -> Iterator[None]:
    """Make Ctrl-C and systemd's stop end the capture after the current shot.

    Frames that have not been counted by then are counted at the next start.
    """

    def stop(*_: object) -> None:
        rig.queue.abandon.set()
        rig.stop.set()
        rig.quit()

    previous_handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        previous_handlers[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _key_actions(rig: Rig) -> dict[str, triggers.Action]:
    previous_plot = partial(rig.step_plot, -1)
    return {
        " ": partial(rig.later, rig.shoot),
        "\n": partial(rig.later, rig.shoot),
        "r": partial(rig.later, rig.retake),
        "a": partial(rig.later, rig.accept),
        "n": partial(rig.later, rig.step_plot),
        "p": partial(rig.later, previous_plot),
        "q": rig.quit,
    }


def _watch(rig: Rig, folder: Path) -> None:
    """Hand the folder's photos to the rig one by one, so only one is in memory."""
    taken = Event()
    for shot in watched_shots(folder, rig.sensors, rig.stop):
        taken.clear()
        rig.later(partial(rig.take_watched, shot))
        rig.later(taken.set)
        taken.wait()


def _start_thread(target: Callable[..., object], *arguments: object) -> None:
    Thread(target=target, args=arguments, daemon=True).start()
