"""This module drives a camera on a USB cable, through the gphoto2 program."""

import os
import subprocess
import tempfile
from pathlib import Path

from survey.imaging.photo import find_photos
from survey.rig.cameras.base import CameraError
from survey.rig.shots import Shot

TIMEOUT_S = 30


class TetheredCamera:
    """A photo camera that is tethered by USB. It keeps each photo on its card too."""

    def __init__(self) -> None:
        # gphoto2 lists memory cards too, but on "disk:" ports.
        if "usb:" not in _gphoto2("--auto-detect"):
            raise CameraError("gphoto2 sees no camera; is it switched on and awake?")

    def shoot(self) -> Shot:
        with tempfile.TemporaryDirectory() as folder:
            _gphoto2(
                "--capture-image-and-download",
                "--keep",
                "--force-overwrite",
                "--filename",
                "%f.%C",
                folder=folder,
            )
            photos = find_photos(Path(folder))
            if not photos:
                raise CameraError(
                    "the camera gave no JPEG; set it to JPEG or RAW+JPEG, "
                    "and check that it could focus"
                )
            return Shot(photos[0].name, photos[0].read_bytes())

    def preview(self) -> None:
        """Give no preview: the camera has a screen, and live view slows a shot."""

    def close(self) -> None:
        pass


def _gphoto2(*arguments: str, folder: str | None = None) -> str:
    """Run gphoto2 in `folder`, and return what it printed."""
    try:
        done = subprocess.run(
            ["gphoto2", *arguments],
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except FileNotFoundError as error:
        raise CameraError("gphoto2 is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise CameraError(
            f"the camera did not answer gphoto2 in {TIMEOUT_S} s"
        ) from error
    if done.returncode:
        cause = " ".join(done.stderr.replace("*", "").split())
        message = f"gphoto2: {cause[:200]}"
        if "claim" in done.stderr:
            message += " A desktop may have mounted the camera; unmount it."
        raise CameraError(message)
    return done.stdout
