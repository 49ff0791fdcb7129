"""This module defines what every camera does, and encodes their frames as JPEG."""

from typing import Protocol

import simplejpeg

from survey.errors import SurveyError
from survey.geometry import Pixels
from survey.rig.shots import Shot

PREVIEW_PX = 640


class CameraError(SurveyError):
    """The camera is missing or has stopped answering."""


class Camera(Protocol):
    """A source of shots. Its methods raise `CameraError` when it fails."""

    def shoot(self) -> Shot:
        """Take a photo at full resolution, whose exposure starts after this call."""

    def preview(self) -> bytes | None:
        """Return a small JPEG for aiming, if the camera can give one."""

    def close(self) -> None:
        """Release the camera."""


def encode(pixels: Pixels, layout: str = "RGB") -> bytes:
    """Encode a frame as a JPEG that is good enough to count and to keep."""
    return simplejpeg.encode_jpeg(
        pixels, quality=95, colorspace=layout, colorsubsampling="422"
    )


def encode_preview(pixels: Pixels, layout: str = "RGB") -> bytes:
    """Encode a frame as a small JPEG, at least `PREVIEW_PX` wide if it can be."""
    step = max(1, pixels.shape[1] // PREVIEW_PX)
    return simplejpeg.encode_jpeg(
        pixels[::step, ::step].copy(), quality=70, colorspace=layout
    )
