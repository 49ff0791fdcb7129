"""This module drives a Jetson's CSI camera, a USB camera or any GStreamer pipeline.

A camera is opened in its largest mode. Left to negotiate, a pipeline would choose
a small one.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from survey.geometry import Pixels
from survey.rig.cameras.base import PREVIEW_PX, CameraError, encode, encode_preview
from survey.rig.cameras.v4l2 import modes_of
from survey.rig.shots import Shot

TIMEOUT_S = 8.0
USB_FORMATS = {
    "MJPG": "image/jpeg",
    "YUYV": "video/x-raw",
    "UYVY": "video/x-raw",
    "NV12": "video/x-raw",
    "YU12": "video/x-raw",
    "RGB3": "video/x-raw",
    "BGR3": "video/x-raw",
}
"""The formats that USB cameras offer, each with its GStreamer media type."""
SINK = (
    'appsink name=out caps="image/jpeg;video/x-raw" max-buffers=1 drop=true sync=false'
)


def usb_camera(device: str = "") -> "GStreamerCamera":
    """Open the USB camera at `device`, or else the first one that is found."""
    paths = [device] if device else sorted(map(str, Path("/dev").glob("video*")))
    for path in paths:
        for mode in modes_of(path):
            if mode.fourcc in USB_FORMATS:
                media_type = USB_FORMATS[mode.fourcc]
                caps = f"{media_type},width={mode.width},height={mode.height}"
                return GStreamerCamera(f'v4l2src device="{path}" ! {caps}')
    raise CameraError(f"no USB camera is at {device or '/dev/video*'}")


def csi_camera(number: int = 0) -> "GStreamerCamera":
    """Open a Jetson's CSI camera, which is known by its raw Bayer formats."""
    device = f"/dev/video{number}"
    raw_modes = [mode for mode in modes_of(device) if mode.fourcc not in USB_FORMATS]
    if not raw_modes:
        raise CameraError(f"{device} is not a Jetson CSI camera")
    mode = raw_modes[0]
    pipeline = (
        f"nvarguscamerasrc sensor-id={number} ! "
        f"video/x-raw(memory:NVMM),width={mode.width},height={mode.height},"
        f"framerate={int(mode.fps)}/1 ! nvvidconv ! video/x-raw,format=BGRx"
    )
    # Argus stamps a frame when it hands it over, some frames after its exposure.
    return GStreamerCamera(pipeline, lag_frames=4)


class GStreamerCamera:
    """A camera that streams all the time, so that its exposure has settled.

    Only the newest frame is kept. A frame's time stamp may be up to `lag_frames`
    later than the start of its exposure: some drivers stamp the end of a frame.
    """

    def __init__(self, source: str, lag_frames: int = 1) -> None:
        try:
            import gi

            gi.require_versions({"Gst": "1.0", "GstVideo": "1.0"})
            from gi.repository import GLib, Gst, GstVideo
        except (ImportError, ValueError) as error:
            raise CameraError(
                "GStreamer's Python bindings "
                "(python3-gi, gir1.2-gst-plugins-base-1.0) are missing"
            ) from error
        Gst.init([])
        self.gst = Gst
        self.gst_video = GstVideo
        self.glib_error = GLib.Error
        self.lag_frames = lag_frames
        self.name = source.partition(" ")[0]
        try:
            self.pipeline = Gst.parse_launch(f"{source} ! {SINK}")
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
            pixels = simplejpeg.decode_jpeg(
                _bytes(sample), min_width=PREVIEW_PX, strict=False
            )
            return encode_preview(pixels)
        except ValueError as error:
            raise CameraError(f"{self.name} gave a damaged frame: {error}") from error

    def _sample(self, after_ns: int | None) -> Any:
        """Return the first frame exposed after that running time, or with None, any."""
        sink = self.pipeline.get_by_name("out")
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            self._raise_if_stopped()
            sample = sink.emit("try-pull-sample", self.gst.SECOND // 10)
            if not sample:
                continue
            if after_ns is None or self._earliest_exposure_ns(sample) >= after_ns:
                return sample
        raise CameraError(f"{self.name} gave no frame in {TIMEOUT_S:g} s")

    def _raise_if_stopped(self) -> None:
        kinds = self.gst.MessageType
        message = self.pipeline.get_bus().pop_filtered(kinds.ERROR | kinds.EOS)
        if not message:
            return
        if message.type == kinds.ERROR:
            error, _ = message.parse_error()
            raise CameraError(f"{self.name}: {error.message}")
        raise CameraError(f"{self.name}: its stream ended")

    def _earliest_exposure_ns(self, sample: Any) -> int:
        """Return the earliest running time at which a frame's exposure can start."""
        buffer = sample.get_buffer()
        frame_ns = buffer.duration
        if frame_ns == self.gst.CLOCK_TIME_NONE:
            frame_ns = self.gst.SECOND // 10
        segment = sample.get_segment()
        stamp_ns = segment.to_running_time(self.gst.Format.TIME, buffer.pts)
        return stamp_ns - self.lag_frames * frame_ns

    def _pixels(self, sample: Any) -> Pixels:
        """Convert a raw frame to RGBx. In plain RGB, GStreamer would pad the rows."""
        try:
            wanted = self.gst.Caps.from_string("video/x-raw,format=RGBx")
            converted = self.gst_video.video_convert_sample(
                sample, wanted, int(TIMEOUT_S * self.gst.SECOND)
            )
        except self.glib_error as error:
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
