import io
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from helpers import lines, run, write_meadow
from survey.rig.cameras import RigCamera
from survey.rig.cameras.base import CameraError
from survey.rig.cameras.gstreamer import GStreamerCamera
from survey.rig.cameras.v4l2 import parse_modes

RED, BLUE = (255, 0, 0), (0, 0, 255)
SOURCE = "videotestsrc name=source is-live=true pattern=solid-color foreground-color=0xffff0000"


def assert_photo(jpeg, size, colour):
    image = Image.open(io.BytesIO(jpeg))
    assert image.size == size
    assert np.abs(np.asarray(image).astype(int) - colour).max() < 40


@pytest.fixture
def gstreamer():
    gi = pytest.importorskip("gi", reason="PyGObject is not installed")
    try:
        gi.require_versions({"Gst": "1.0", "GstVideo": "1.0"})
    except ValueError:
        pytest.skip("gir1.2-gst-plugins-base-1.0 is not installed")
    from gi.repository import Gst

    Gst.init([])
    if not all(map(Gst.ElementFactory.find, ["videotestsrc", "jpegenc"])):
        pytest.skip("GStreamer's base and good plugins are not installed")


@pytest.mark.parametrize(
    ("layout", "width", "height"),
    [
        ("BGRx", 3840, 2160),
        ("RGB", 321, 241),
        ("BGR", 322, 240),
        ("YUY2", 640, 480),
        ("NV12", 322, 242),
    ],
)
def test_pipeline_gives_its_full_size_in_true_colours(gstreamer, layout, width, height):
    caps = f"video/x-raw,format={layout},width={width},height={height},framerate=10/1"
    with closing(GStreamerCamera(f"{SOURCE} ! {caps}")) as camera:
        assert_photo(camera.shoot().photo, (width, height), RED)


def test_a_cameras_own_jpeg_is_kept_as_it_is_and_can_be_previewed(gstreamer):
    with closing(
        GStreamerCamera(
            f"{SOURCE} ! video/x-raw,width=1280,height=720 ! jpegenc quality=50"
        )
    ) as camera:
        photo = camera.shoot().photo
        assert_photo(photo, (1280, 720), RED)
        assert (
            Image.open(io.BytesIO(photo)).quantization[0][0] == 16
        )  # Quality 50's table.
        assert_photo(camera.preview(), (640, 360), RED)


def test_frames_queued_before_the_trigger_are_passed_over(gstreamer):
    with closing(
        GStreamerCamera(f"{SOURCE} ! queue min-threshold-buffers=6")
    ) as camera:
        camera.pipeline.get_by_name("source").set_property(
            "foreground-color", 0xFF0000FF
        )
        assert_photo(camera.shoot().photo, (320, 240), BLUE)


def test_an_unplugged_camera_is_reported_and_opened_again(gstreamer):
    with closing(RigCamera(f"gstreamer:{SOURCE} ! capsfilter name=cable")) as camera:
        stream = camera._camera
        stream.pipeline.get_by_name("cable").set_property(
            "caps", stream.gst.Caps.new_empty()
        )
        with pytest.raises(CameraError, match="videotestsrc"):
            camera.shoot()
        assert_photo(camera.shoot().photo, (320, 240), RED)


def test_a_misspelt_pipeline_is_named(gstreamer):
    with pytest.raises(CameraError, match=r"cannot build.*videotestsauce"):
        RigCamera("gstreamer:videotestsauce")


def test_capture_logs_a_frame_from_a_pipeline(gstreamer, survey):
    source = "gstreamer:videotestsrc is-live=true ! video/x-raw,width=960,height=640"
    (line,) = lines(
        "capture", "--source", source, "--gpsd", "", "--data", survey.folder
    )
    assert survey.existing(line["frame_id"]).frame.width == 960


def test_the_largest_usb_mode_comes_first():
    listing = """
        [0]: 'YUYV' (YUYV 4:2:2)
            Size: Discrete 640x480
                Interval: Discrete 0.033s (30.000 fps)
        [1]: 'MJPG' (Motion-JPEG, compressed)
            Size: Discrete 1280x720
                Interval: Discrete 0.033s (30.000 fps)
            Size: Discrete 3264x2448
                Interval: Discrete 0.067s (15.000 fps)
    """
    assert [(mode.width, mode.fourcc) for mode in parse_modes(listing)] == [
        (3264, "MJPG"),
        (1280, "MJPG"),
        (640, "YUYV"),
    ]


class Picamera2:
    """Follows picamera2 0.3.38. Its sensor saw blue before the trigger, and sees red after it."""

    unplugged = False

    @staticmethod
    def global_camera_info():
        return [
            {"Id": "/base/soc/i2c0mux/i2c@1/imx708@1a", "Num": 1},
            {"Id": "/base/scb/usb@0,0-1:1.0", "Num": 0},
        ]

    def __init__(self, camera_num=0):
        assert "imx708" in self.global_camera_info()[camera_num]["Id"]
        self.camera_controls, self.pending = {"AfMode": (0, 2, 0)}, False

    def create_still_configuration(self, main, buffer_count=1, controls=None):
        return main

    def configure(self, camera_config):
        self.order = {"BGR888": 1, "RGB888": -1}[camera_config["format"]]

    def start(self):
        pass

    @contextmanager
    def captured_request(self, wait=None, flush=None):
        if self.unplugged:
            assert wait, "this would wait for ever"
            self.pending = True
            raise TimeoutError
        colour = (RED if flush else BLUE)[:: self.order]
        yield SimpleNamespace(
            make_array=lambda name: np.full((48, 64, 3), colour, np.uint8)
        )

    def cancel_all_and_flush(self):
        self.pending = False

    def close(self):
        assert not self.pending, "this would wait for ever"


def test_pi_camera_is_exposed_after_the_trigger_and_survives_a_loose_cable(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    with closing(RigCamera(None)) as camera:
        monkeypatch.setattr(Picamera2, "unplugged", True)
        with pytest.raises(CameraError, match="ribbon cable"):
            camera.shoot()
        monkeypatch.setattr(Picamera2, "unplugged", False)
        assert_photo(camera.shoot().photo, (64, 48), RED)


@pytest.fixture
def gphoto2(tmp_path, monkeypatch):
    def install(capture="", listed="Canon EOS 5D Mark IV  usb:001,005"):
        program = tmp_path / "bin/gphoto2"
        program.parent.mkdir()
        detect = f"printf 'Model  Port\\n-----\\n{listed}\\n'"
        program.write_text(
            f'#!/bin/sh\nif [ "$1" = --auto-detect ]; then {detect}; exit; fi\n{capture}\n'
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=":")

    return install


def test_tethered_camera_gives_its_jpeg_untouched_and_keeps_its_own_copy(
    gphoto2, tmp_path
):
    photo = write_meadow(tmp_path / "card.jpg", {})
    gphoto2(
        f'case "$*" in *"--keep "*"%f.%C") echo raw > IMG_1.CR2; cp "{photo}" IMG_1.JPG;; esac'
    )
    shot = RigCamera("gphoto2").shoot()
    assert (shot.source, shot.photo) == ("IMG_1.JPG", photo.read_bytes())


@pytest.mark.parametrize(
    ("capture", "advice"),
    [
        ("echo raw > IMG_1.CR2", "set it to JPEG"),
        ("echo 'Could not claim the USB device' >&2; exit 1", "unmount it"),
    ],
)
def test_tethered_failure_says_how_to_mend_it(gphoto2, capture, advice):
    gphoto2(capture)
    with pytest.raises(CameraError, match=advice):
        RigCamera("gphoto2").shoot()


@pytest.mark.skipif(
    any(Path("/dev").glob("video*")), reason="this computer has a camera"
)
def test_no_camera_says_what_was_tried_and_never_uses_the_demo(
    gphoto2, monkeypatch, survey
):
    gphoto2(listed="Mass Storage Camera  disk:/media/card")
    monkeypatch.setitem(sys.modules, "picamera2", None)
    output = run("capture", "--gpsd", "", "--data", survey.folder, status=1).output
    assert all(f"{name}: " in output for name in ("picamera2", "csi", "gphoto2", "usb"))
    assert not list(survey.folder.rglob("*.jpg"))
