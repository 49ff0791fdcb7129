"""Cameras behind GStreamer: a Jetson's CSI camera, USB cameras, or any pipeline."""

import re
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import simplejpeg

from survey.geometry import Pixels
from survey.rig.cameras.base import PREVIEW_PX, CameraError, encode, encode_preview
from survey.rig.shots import Shot

TIMEOUT_S = 8.0
USB_FORMATS = {
    "MJPG": "image/jpeg",
    **dict.fromkeys(["YUYV", "UYVY", "NV12", "YU12", "RGB3", "BGR3"], "video/x-raw"),
}


class Mode(NamedTuple):
    pixels: int
    fps: float
    width: int
    height: int
    fourcc: str


def modes_of(device: str) -> list[Mode]:
    """Largest first. Left to negotiate, a pipeline takes a small one."""
    if not Path(device).exists():
        raise CameraError(f"there is no {device}")
    try:
        listing = subprocess.run(
            ["v4l2-ctl", "-d", device, "--list-formats-ext"],
            capture_output=True,
            text=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CameraError(
            f"cannot list the sizes of {device} ({error}); install v4l-utils"
        ) from error
    return parse_modes(listing.stdout)


def parse_modes(listing: str) -> list[Mode]:
    modes = [
        Mode(int(width) * int(height), float(fps), int(width), int(height), fourcc)
        for fourcc, sizes in re.findall(
            r"\[\d+\]: '(.{4})'(.*?)(?=\[\d+\]: '|\Z)", listing, re.DOTALL
        )
        for width, height, fps in re.findall(
            r"Size: Discrete (\d+)x(\d+)\s+Interval: [^(]*\(([\d.]+)", sizes
        )
    ]
    return sorted(modes, reverse=True)


def usb_camera(device: str = "") -> "GStreamerCamera":
    for path in [device] if device else sorted(map(str, Path("/dev").glob("video*"))):
        if mode := next(
            (mode for mode in modes_of(path) if mode.fourcc in USB_FORMATS), None
        ):
            caps = f"{USB_FORMATS[mode.fourcc]},width={mode.width},height={mode.height}"
            return GStreamerCamera(f'v4l2src device="{path}" ! {caps}')
    raise CameraError(f"no USB camera is at {device or '/dev/video*'}")


def csi_camera(number: int = 0) -> "GStreamerCamera":
    mode = next(
        (
            mode
            for mode in modes_of(f"/dev/video{number}")
            if mode.fourcc not in USB_FORMATS
        ),
        None,
    )
    if not mode:
        raise CameraError(f"/dev/video{number} is not a Jetson CSI camera")
    caps = f"video/x-raw(memory:NVMM),width={mode.width},height={mode.height},framerate={int(mode.fps)}/1"
    # Argus stamps a frame when it hands it over, some frames after its exposure.
    return GStreamerCamera(
        f"nvarguscamerasrc sensor-id={number} ! {caps} ! nvvidconv ! video/x-raw,format=BGRx",
        lag_frames=4,
    )


class GStreamerCamera:
    """Runs all the time, so that exposure has settled, and keeps only the newest frame."""

    def __init__(self, source: str, lag_frames: int = 1) -> None:
        try:
            import gi

            gi.require_versions({"Gst": "1.0", "GstVideo": "1.0"})
            from gi.repository import GLib, Gst, GstVideo
        except (ImportError, ValueError) as error:
            raise CameraError(
                "GStreamer's Python bindings (python3-gi, gir1.2-gst-plugins-base-1.0) are missing"
            ) from error
        Gst.init([])
        self.gst, self.video, self.failure, self.lag_frames = (
            Gst,
            GstVideo,
            GLib.Error,
            lag_frames,
        )
        self.name = source.partition(" ")[0]
        try:
            sink = 'appsink name=out caps="image/jpeg;video/x-raw" max-buffers=1 drop=true sync=false'
            self.pipeline = Gst.parse_launch(f"{source} ! {sink}")
        except GLib.Error as error:
            raise CameraError(
                f"GStreamer cannot build {source!r}: {error.message}"
            ) from error
        self.pipeline.set_state(Gst.State.PLAYING)
        try:
            self._sample(after_ns=None)
        except CameraError:
            self.close()
            raise

    def shoot(self) -> Shot:
        self.pipeline.get_state(self.gst.SECOND)
        clock = self.pipeline.get_pipeline_clock()
        sample = self._sample(after_ns=clock.get_time() - self.pipeline.get_base_time())
        if _is_jpeg(sample):
            return Shot(self.name, _bytes(sample))
        return Shot(self.name, encode(self._pixels(sample), "RGBX"))

    def preview(self) -> bytes:
        sample = self._sample(after_ns=None)
        if not _is_jpeg(sample):
            return encode_preview(self._pixels(sample), "RGBX")
        try:
            return encode_preview(
                simplejpeg.decode_jpeg(
                    _bytes(sample), min_width=PREVIEW_PX, strict=False
                )
            )
        except ValueError as error:
            raise CameraError(f"{self.name} gave a damaged frame: {error}") from error

    def _sample(self, after_ns: int | None) -> Any:
        """The first frame exposed after that running time. Drivers stamp a frame at its start or its end."""
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            if message := self.pipeline.get_bus().pop_filtered(
                self.gst.MessageType.ERROR | self.gst.MessageType.EOS
            ):
                cause = (
                    message.parse_error()[0].message
                    if message.type == self.gst.MessageType.ERROR
                    else "its stream ended"
                )
                raise CameraError(f"{self.name}: {cause}")
            if sample := self.pipeline.get_by_name("out").emit(
                "try-pull-sample", self.gst.SECOND // 10
            ):
                buffer = sample.get_buffer()
                frame_ns = (
                    self.gst.SECOND // 10
                    if buffer.duration == self.gst.CLOCK_TIME_NONE
                    else buffer.duration
                )
                started = sample.get_segment().to_running_time(
                    self.gst.Format.TIME, buffer.pts
                )
                if after_ns is None or started >= after_ns + self.lag_frames * frame_ns:
                    return sample
        raise CameraError(f"{self.name} gave no frame in {TIMEOUT_S:g} s")

    def _pixels(self, sample: Any) -> Pixels:
        """Four bytes a pixel, because GStreamer pads rows of three."""
        try:
            wanted = self.gst.Caps.from_string("video/x-raw,format=RGBx")
            converted = self.video.video_convert_sample(
                sample, wanted, int(TIMEOUT_S * self.gst.SECOND)
            )
        except self.failure as error:
            raise CameraError(
                f"{self.name} gave a frame that cannot be converted: {error}"
            ) from error
        width = converted.get_caps().get_structure(0).get_value("width")
        return np.frombuffer(_bytes(converted), np.uint8).reshape(-1, width, 4)

    def close(self) -> None:
        self.pipeline.set_state(self.gst.State.NULL)


def _is_jpeg(sample: Any) -> bool:
    return sample.get_caps().get_structure(0).get_name() == "image/jpeg"


def _bytes(sample: Any) -> bytes:
    buffer = sample.get_buffer()
    return buffer.extract_dup(0, buffer.get_size())
