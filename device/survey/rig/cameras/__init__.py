"""Finding and opening cameras by the names that `--source` takes."""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from survey.rig.cameras.base import Camera, CameraError
from survey.rig.cameras.gstreamer import GStreamerCamera, csi_camera, usb_camera
from survey.rig.cameras.pi import PiCamera
from survey.rig.cameras.tethered import TetheredCamera
from survey.rig.shots import Shot


def _number(text: str) -> int:
    if not (text or "0").isdecimal():
        raise CameraError(f"{text!r} is not a camera's number")
    return int(text or 0)


OPENERS: dict[str, Callable[[str], Camera]] = {
    "picamera2": lambda number: PiCamera(_number(number)),
    "csi": lambda number: csi_camera(_number(number)),
    "gphoto2": lambda _: TetheredCamera(),
    "usb": usb_camera,
    "gstreamer": GStreamerCamera,
}
SEARCH_ORDER = ("picamera2", "csi", "gphoto2", "usb")


def is_camera(source: str) -> bool:
    return source.partition(":")[0] in OPENERS


class RigCamera:
    """One camera, shared between threads, and opened again after it was unplugged."""

    def __init__(self, source: str | None) -> None:
        """With no `source`, the first camera that is found. That is never the demo."""
        self._lock, tried = Lock(), []
        for self.source in [source] if source else SEARCH_ORDER:
            self._camera: Camera | None = None
            try:
                self._opened()
                return
            except CameraError as error:
                tried.append(f"  {self.source}: {error}")
        raise CameraError(
            "\n".join(
                [
                    "no camera was found. Tried:",
                    *tried,
                    "To try the tool without one, use --source demo.",
                ]
            )
        )

    def _opened(self) -> Camera:
        kind, _, argument = self.source.partition(":")
        self._camera = self._camera or OPENERS[kind](argument)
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
            return self._camera.preview() if self._camera else None
        return None

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()
