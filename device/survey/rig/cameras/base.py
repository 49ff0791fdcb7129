"""What every camera does."""

from typing import Protocol

import simplejpeg

from survey.errors import SurveyError
from survey.geometry import Pixels
from survey.rig.shots import Shot

PREVIEW_PX = 640


class CameraError(SurveyError):
    """The camera is missing or has stopped answering."""


class Camera(Protocol):
    def shoot(self) -> Shot:
        """At full resolution, and exposed after this call."""

    def preview(self) -> bytes | None:
        """A small JPEG for aiming, if the camera can give one."""

    def close(self) -> None: ...


def encode(pixels: Pixels, layout: str = "RGB") -> bytes:
    return simplejpeg.encode_jpeg(
        pixels, quality=95, colorspace=layout, colorsubsampling="422"
    )


def encode_preview(pixels: Pixels, layout: str = "RGB") -> bytes:
    step = max(1, pixels.shape[1] // PREVIEW_PX)
    return simplejpeg.encode_jpeg(
        pixels[::step, ::step].copy(), quality=70, colorspace=layout
    )
