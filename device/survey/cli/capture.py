"""`survey capture`: its options. `capture_run.py` does the work, and is imported only then."""

from typing import Any

import click

from survey.cli import options


@click.command()
@click.option(
    "--source",
    help="demo; a photo or folder; watch:FOLDER; or a camera: picamera2, csi, gphoto2, usb[:DEVICE], "
    "gstreamer:PIPELINE.  [default: the first camera found]",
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
    help="For --serve: 0.0.0.0 shares it, with TLS and a login.  [default: 127.0.0.1]",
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
def capture(**given: Any) -> None:
    """Take photos, count their flowers, and log both."""
    from survey.cli.capture_run import CaptureOptions, run_capture
    from survey.rig.settings import RigSettings

    overrides = {
        key: given.pop(key) for key in list(given) if key in RigSettings.model_fields
    }
    run_capture(
        CaptureOptions(**given),
        {key: value for key, value in overrides.items() if value is not None},
    )
