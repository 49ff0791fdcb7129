"""A photo on its way in, and the sources that are files."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from threading import Event

from survey.errors import NotAssessed
from survey.geometry import Size
from survey.imaging.photo import Photo, find_photos, read_photo
from survey.rig.sensors import Moment, Readings, Sensors

SETTLE_S = 0.5
GIVE_UP_S = 60.0
"""A file that is still incomplete after lying unchanged for so long is taken to be damaged."""


@dataclass(frozen=True, slots=True)
class Shot:
    source: str
    photo: bytes
    readings: Readings | None = None
    """At the trigger. A file that was taken earlier has none."""
    modified: Moment | None = None
    unreadable: str | None = None
    """Why there is no photo."""
    truth: dict[str, int] | None = None
    """Known only to the demo camera."""


def file_shot(path: Path) -> Shot:
    try:
        photo = read_photo(path)
        modified = datetime.fromtimestamp(
            path.stat().st_mtime, timezone.utc
        ).astimezone()
    except (NotAssessed, OSError) as error:  # A card may be pulled out at any moment.
        return Shot(str(path), b"", unreadable=str(error))
    return Shot(str(path), photo, modified=Moment(modified, "file", False))


def watched_shots(folder: Path, sensors: Sensors, stop: Event) -> Iterator[Shot]:
    """Each photo in the folder, once it is complete. Only those that arrive singly get the rig's position."""
    first_seen: dict[Path, tuple[tuple[int, int], float]] = {}
    offered: dict[Path, tuple[int, int]] = {}
    readings: dict[Path, Readings | None] = dict.fromkeys(_signatures(folder))
    while not stop.wait(SETTLE_S / 2):
        present = _signatures(folder)
        arrived: Sequence[Path] = [path for path in present if path not in readings]
        readings |= dict.fromkeys(
            arrived, sensors.read() if len(arrived) == 1 else None
        )
        for path, signature in present.items():
            if path not in first_seen or first_seen[path][0] != signature:
                first_seen[path] = signature, time.monotonic()
            still_s = time.monotonic() - first_seen[path][1]
            if offered.get(path) != signature and still_s >= SETTLE_S:
                shot = file_shot(path)
                if _is_complete(shot) or still_s >= GIVE_UP_S:
                    yield replace(
                        shot, readings=readings[path] if path not in offered else None
                    )
                    offered[path] = signature


def _signatures(folder: Path) -> dict[Path, tuple[int, int]]:
    """Empty for the moment if the card is pulled out, or a file is renamed under us."""
    with suppress(OSError):
        return {
            path: (stat.st_size, stat.st_mtime_ns)
            for path in find_photos(folder)
            for stat in [path.stat()]
        }
    return {}


def _is_complete(shot: Shot) -> bool:
    try:
        Photo.open(shot.photo).decode(Size(8, 8))
    except NotAssessed:
        return False
    return True
