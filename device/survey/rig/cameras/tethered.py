"""A camera on a USB cable, through the gphoto2 program."""

import os
import subprocess
import tempfile
from pathlib import Path

from survey.imaging.photo import find_photos
from survey.rig.cameras.base import CameraError
from survey.rig.shots import Shot

TIMEOUT_S = 30


class TetheredCamera:
    def __init__(self) -> None:
        if "usb:" not in _gphoto2(
            "--auto-detect"
        ):  # It lists memory cards too, on "disk:" ports.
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
                    "the camera gave no JPEG; set it to JPEG or RAW+JPEG, and check that it could focus"
                )
            return Shot(photos[0].name, photos[0].read_bytes())

    def preview(self) -> None:
        """Its own screen serves, and live view would slow the next shot."""

    def close(self) -> None:
        pass


def _gphoto2(*arguments: str, folder: str | None = None) -> str:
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
        hint = " A desktop may have mounted the camera; unmount it." * (
            "claim" in done.stderr
        )
        raise CameraError(
            f"gphoto2: {' '.join(done.stderr.replace('*', '').split())[:200]}{hint}"
        )
    return done.stdout
