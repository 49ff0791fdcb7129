"""This package finds and opens cameras, by the names that `--source` takes."""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from survey.rig.cameras.base import Camera, CameraError
from survey.rig.cameras.gstreamer import GStreamerCamera, csi_camera, usb_camera
from survey.rig.cameras.pi import PiCamera
from survey.rig.cameras.tethered import TetheredCamera
from survey.rig.shots import Shot


def _camera_number(text: str) -> int:
    if not text:
        return 0
    if not text.isdecimal():
        raise CameraError(f"{text!r} is not a camera's number")
    return int(text)


OPENERS: dict[str, Callable[[str], Camera]] = {
    "picamera2": lambda number: PiCamera(_camera_number(number)),
    "csi": lambda number: csi_camera(_camera_number(number)),
    "gphoto2": lambda _: TetheredCamera(),
    "usb": usb_camera,
    "gstreamer": GStreamerCamera,
}
"""Each function opens one kind of camera, given the text after the colon."""
SEARCH_ORDER = ("picamera2", "csi", "gphoto2", "usb")


def is_camera(source: str) -> bool:
    """Return whether a `--source` names a real camera, not the demo or a path."""
    return source.partition(":")[0] in OPENERS


class RigCamera:
    """A camera that threads can share, and that reopens after it was unplugged.

    Without a `source`, it is the first camera that is found, and never the demo.
    """

    def __init__(self, source: str | None) -> None:
        self._lock = Lock()
        self._camera: Camera | None = None
        lines = ["no camera was found. Tried:"]
        candidates = (source,) if source else SEARCH_ORDER
        for candidate in candidates:
            self.source = candidate
            try:
                self._opened()
                return
            except CameraError as error:
                lines.append(f"  {candidate}: {error}")
        lines.append("To try the tool without one, use --source demo.")
        raise CameraError("\n".join(lines))

    def _opened(self) -> Camera:
        if self._camera is None:
            kind, _, argument = self.source.partition(":")
            self._camera = OPENERS[kind](argument)
        return self._camera

    def shoot(self) -> Shot:
        with self._lock:
            try:
                return self._opened().shoot()
            except CameraError:
                self.close()
                raise

    def preview(self) -> bytes | None:
        with self._lock, suppress(CameraError):
            if self._camera:
                return self._camera.preview()
        return None

    def close(self) -> None:
        camera = self._camera
        self._camera = None
        if camera:
            camera.close()
