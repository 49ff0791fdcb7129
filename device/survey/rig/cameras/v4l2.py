"""This module lists the sizes and formats that a Video4Linux device offers."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from survey.rig.cameras.base import CameraError

# v4l2-ctl starts each format with a line such as `[0]: 'MJPG'`. Each of its sizes
# follows, with the highest frame rate first.
_FORMAT = re.compile(r"\[\d+\]: '(.{4})'(.*?)(?=\[\d+\]: '|\Z)", re.DOTALL)
_SIZE = re.compile(r"Size: Discrete (\d+)x(\d+)\s+Interval: [^(]*\(([\d.]+)")


class Mode(NamedTuple):
    """A size and format. Modes sort by their number of pixels, then by frame rate."""

    pixels: int
    fps: float
    width: int
    height: int
    fourcc: str


def modes_of(device: str) -> list[Mode]:
    """Return the modes of a device such as /dev/video0, largest first."""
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
    """Return the modes in the output of `v4l2-ctl --list-formats-ext`."""
    modes = []
    for fourcc, sizes in _FORMAT.findall(listing):
        for width, height, fps in _SIZE.findall(sizes):
            pixels = int(width) * int(height)
            modes.append(Mode(pixels, float(fps), int(width), int(height), fourcc))
    return sorted(modes, reverse=True)
