"""This module defines `survey capture`."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.hub import login_link, needing_hub_extra
from survey.cli.presenter import Presenter
from survey.cli.printing import say
from survey.cli.terminal import Terminal
from survey.errors import SurveyError
from survey.records.folder import SurveyFolder
from survey.rig.loop import Rig
from survey.rig.settings import RigSettings
from survey.rig.wiring import KEYS_HELP
from survey.workflows import capturing
from survey.workflows.capturing import CapturePlan, Source


@click.command()
@click.option(
    "--source",
    type=click.UNPROCESSED,
    help="demo; a photo or folder; watch:FOLDER; or a camera: picamera2, csi, "
    "gphoto2, usb[:DEVICE], gstreamer:PIPELINE.  "
    "[default: the first camera found]",
)
@click.option("--frames", type=click.IntRange(1), help="Stop after this many.")
@click.option("--site")
@click.option("--plot")
@click.option("--observer")
@click.option("--habitat", default="", help="[default: the plot's]")
@click.option("--notes", default="")
@click.option(
    "--retake",
    is_flag=True,
    help="The first photo replaces the last frame, if that is of this plot.",
)
@click.option(
    "--keys/--no-keys",
    default=None,
    help="Take commands from the keyboard.  [default: in a terminal]",
)
@click.option(
    "--interval",
    "interval_s",
    type=options.Between(0.01, 86400),
    help="Shoot every so many seconds.",
)
@click.option(
    "--button",
    "button_pin",
    type=click.IntRange(1, 40),
    help="The header pin of a button.",
)
@click.option(
    "--mavlink",
    help="An autopilot, such as /dev/ttyTHS1,921600 or udpin:127.0.0.1:14550.",
)
@click.option(
    "--gpsd", help="gpsd's address, or '' for none.  [default: 127.0.0.1:2947]"
)
@click.option(
    "--serve",
    is_flag=True,
    default=None,
    help="Serve the field screen, for a phone or browser.",
)
@click.option(
    "--host",
    help="For --serve: 0.0.0.0 shares it, with TLS.  [default: 127.0.0.1]",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="For --serve.  [default: 8750]"
)
@options.data
@options.model
@options.area
@options.threshold
@options.backend
@options.draw
@options.as_json
def capture(data: Path | None, draw: Path | None, as_json: bool, **given: Any) -> None:
    """Take photos, count their flowers, and log both."""
    folder = data or options.default_folder(demo=given["source"] == "demo")
    plan = _plan(folder, given)
    survey = SurveyFolder(folder, create=True)
    presenter = Presenter(as_json, draw)
    sound = plan.settings.sound and plan.waits_for_triggers
    terminal = Terminal(survey, presenter, sound)

    with capturing.open_rig(survey, plan, terminal, stop_on_signals=True) as rig:
        warning = capturing.unlisted_plot_warning(survey, plan)
        if warning:
            say(f"Warning: {warning}", "yellow")
        if plan.waits_for_triggers:
            with _field_screen(rig, plan.settings):
                capturing.run_on_triggers(rig, plan, partial(_say_ready, rig, plan))
        else:
            capturing.take_shots_now(rig, plan)

    presenter.finish()
    if plan.source.files and rig.queue.abandon.is_set():
        raise SurveyError("interrupted; run the same command again to take in the rest")


def _plan(folder: Path, given: dict[str, Any]) -> CapturePlan:
    """Combine the options that were given with the settings in `survey.toml`."""
    overrides = {}
    choices = {}
    for name, value in given.items():
        if name not in RigSettings.model_fields:
            choices[name] = value
        elif value is not None:
            overrides[name] = value
    settings = capturing.settings_for_capture(folder, overrides)
    if choices["keys"] is None:
        choices["keys"] = sys.stdin.isatty() and settings.source != "demo"
    return CapturePlan(
        settings=settings, source=Source.parse(settings.source), **choices
    )


def _say_ready(rig: Rig, plan: CapturePlan) -> None:
    rig.listener.on_notice(
        f"Ready at site {rig.plot.site}, plot {rig.plot.name}, "
        f"with room for about {rig.survey.room_photos():,} photos"
    )
    if plan.keys:
        say(KEYS_HELP)


def _field_screen(rig: Rig, settings: RigSettings) -> AbstractContextManager[object]:
    """Return a context in which the field screen is served, if the user wants it."""
    if not settings.serve:
        return nullcontext()
    with needing_hub_extra():
        from survey.web.field import FieldScreen, field_routes
        from survey.web.pages import office_routers
        from survey.web.server import Server

    screen = FieldScreen(rig.listener)
    rig.listener = screen
    rig.queue.problem = screen.problem
    routers = [field_routes(rig, screen), *office_routers(rig.survey)]
    server = Server(rig.survey, routers, settings.host, settings.port)
    say(f"The field screen is at {server.url}/field")
    if server.on_loopback:
        say(f"Open this link to log in: {server.own_link}")
    else:
        rig.survey.local.served_at = server.url
        # The link holds a token, which must not end up in a service's log.
        if sys.stderr.isatty():
            say(login_link(rig.survey, settings.observer or "field screen", server.url))
    return server.in_background()
