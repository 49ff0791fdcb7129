"""This module drives a Raspberry Pi camera, through picamera2."""

from survey.geometry import Pixels
from survey.rig.cameras.base import CameraError, encode, encode_preview
from survey.rig.shots import Shot

TIMEOUT_S = 5.0
CONTINUOUS_AUTOFOCUS = 2


class PiCamera:
    """A camera on one of a Raspberry Pi's ribbon connectors."""

    def __init__(self, number: int = 0) -> None:
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise CameraError(
                "python3-picamera2 is not installed, and works only on Raspberry Pi OS"
            ) from error
        # picamera2 lists USB cameras too, but gives those neither RGB nor their full
        # resolution. It opens a camera by its index in this list, not by its "Num".
        indexes = [
            index
            for index, info in enumerate(Picamera2.global_camera_info())
            if "/usb" not in info["Id"]
        ]
        if number >= len(indexes):
            raise CameraError("libcamera sees no camera; check the ribbon cable")
        try:
            self.camera = Picamera2(indexes[number])
        except (RuntimeError, IndexError) as error:
            raise CameraError(
                f"{error} Is another program using the camera?"
            ) from error
        try:
            self._start()
        except (RuntimeError, OSError) as error:
            self.camera.close()
            raise CameraError(f"the camera does not start: {error}") from error

    def _start(self) -> None:
        controls = {}
        if "AfMode" in self.camera.camera_controls:
            controls["AfMode"] = CONTINUOUS_AUTOFOCUS
        # The default size is the sensor's full size. libcamera's "BGR888" gives
        # arrays in R, G, B order.
        configuration = self.camera.create_still_configuration(
            {"format": "BGR888"}, controls=controls, buffer_count=2
        )
        self.camera.configure(configuration)
        self.camera.start()

    def shoot(self) -> Shot:
        return Shot("picamera2", encode(self._frame(flush=True)))

    def preview(self) -> bytes:
        return encode_preview(self._frame(flush=None))

    def _frame(self, flush: bool | None) -> Pixels:
        """Return a frame. With `flush`, its exposure starts after this call."""
        try:
            with self.camera.captured_request(wait=TIMEOUT_S, flush=flush) as request:
                return request.make_array("main")
        except Exception as error:
            # picamera2's timeout is the built-in TimeoutError only from Python 3.11.
            # The request is cancelled, or closing would wait behind it for ever.
            self.camera.cancel_all_and_flush()
            raise CameraError(
                f"the camera gave no frame ({error!r}); check the ribbon cable"
            ) from error

    def close(self) -> None:
        self.camera.close()
