"""A shot is a photo that has been taken, and has not been logged yet."""

from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from survey.errors import NotAssessed
from survey.imaging.photo import read_photo
from survey.rig.sensors import Moment, Readings


@dataclass(frozen=True, slots=True)
class Shot:
    """A photo's bytes, with what the rig knew when it was taken."""

    source: str
    """The path of the file, or the name that the camera gives the photo."""
    photo: bytes
    readings: Readings | None = None
    """The sensors' readings at the trigger. A photo taken earlier has none."""
    modified: Moment | None = None
    """The modification time of the file, if the photo came from one."""
    unreadable: str | None = None
    """The reason why the file could not be read. `photo` is then empty."""
    truth: dict[str, int] | None = None
    """The true counts, which only the demo camera knows."""


def file_shot(path: Path) -> Shot:
    """Read a file as a shot. If that fails, the shot's `unreadable` says why."""
    try:
        photo = read_photo(path)
        modified = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc)
        moment = Moment(modified.astimezone(), "file", trusted=False)
    except (NotAssessed, OSError) as error:
        # A memory card may be pulled out at any moment.
        return Shot(str(path), b"", unreadable=str(error))
    return Shot(str(path), photo, modified=moment)
