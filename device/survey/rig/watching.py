"""This module watches a folder into which a camera or another program puts photos."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

from survey.errors import NotAssessed
from survey.geometry import Size
from survey.imaging.photo import Photo, find_photos
from survey.rig.sensors import Readings, Sensors
from survey.rig.shots import Shot, file_shot

SETTLE_S = 0.5
"""A file is read once it has not changed for this long."""
GIVE_UP_S = 60.0
"""An incomplete file that has not changed for this long is taken to be damaged."""


class FileVersion(NamedTuple):
    """A file's size and modification time, which change while it is written."""

    size: int
    modified_ns: int


@dataclass(slots=True)
class WatchedFile:
    """What the watcher knows about one file."""

    readings: Readings | None = None
    """The sensors' readings when the file appeared."""
    version: FileVersion | None = None
    changed_at: float = 0.0
    yielded_version: FileVersion | None = None


def watched_shots(folder: Path, sensors: Sensors, stop: Event) -> Iterator[Shot]:
    """Yield each photo in the folder once it is complete, until `stop` is set.

    Only a photo that arrives by itself gets the sensors' readings. Photos that
    were there already, or that arrive together, were taken somewhere else.
    """
    files = {path: WatchedFile() for path in _versions_in(folder)}
    while not stop.wait(SETTLE_S / 2):
        versions = _versions_in(folder)
        arrived = [path for path in versions if path not in files]
        readings = sensors.read() if len(arrived) == 1 else None
        for path in arrived:
            files[path] = WatchedFile(readings)

        for path, version in versions.items():
            file = files[path]
            if version != file.version:
                file.version = version
                file.changed_at = time.monotonic()
            unchanged_s = time.monotonic() - file.changed_at
            if version == file.yielded_version or unchanged_s < SETTLE_S:
                continue
            shot = file_shot(path)
            if _is_complete(shot) or unchanged_s >= GIVE_UP_S:
                yield replace(shot, readings=file.readings)
                file.yielded_version = version
                # If the file is overwritten, these readings are not the new photo's.
                file.readings = None


def _versions_in(folder: Path) -> dict[Path, FileVersion]:
    versions = {}
    try:
        for path in find_photos(folder):
            stat = path.stat()
            versions[path] = FileVersion(stat.st_size, stat.st_mtime_ns)
    except OSError:
        # The card was pulled out or a file was renamed. The next poll tries again.
        return {}
    return versions


def _is_complete(shot: Shot) -> bool:
    try:
        Photo.open(shot.photo).decode(Size(8, 8))
    except NotAssessed:
        return False
    return True
