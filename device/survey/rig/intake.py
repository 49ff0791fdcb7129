"""This module turns a shot into a logged frame, and judges whether to retake it."""

import socket
from dataclasses import dataclass, field
from pathlib import Path

from survey.dates import is_believable
from survey.errors import NotAssessed, PassingFault
from survey.imaging import quality
from survey.imaging.metadata import Metadata, read_metadata
from survey.imaging.photo import Photo, open_image
from survey.records.corrections import Edit
from survey.records.entries import Frame, Plot
from survey.records.folder import SurveyFolder, sha256
from survey.records.plot_list import far_from
from survey.records.stock import lost_photos
from survey.rig.footprints import footprint_of, height_of, pose_doubts
from survey.rig.repeats import RepeatFinder
from survey.rig.sensors import Moment, device_time
from survey.rig.settings import RigSettings
from survey.rig.shots import Shot

SERIAL_NUMBER = Path("/proc/device-tree/serial-number")


def board_name() -> str:
    """Return the host name, followed by the end of the board's serial number.

    Rigs that were cloned from one card share a host name, but each Jetson or Pi
    has its own serial number.
    """
    host = socket.gethostname()
    if not SERIAL_NUMBER.exists():
        return host
    serial = SERIAL_NUMBER.read_text().strip("\0\n")
    return f"{host}-{serial[-6:]}" if serial else host


@dataclass(frozen=True, slots=True)
class Saved:
    """A receipt for a shot whose photo and journal row are on the disk.

    It does not hold the photo, because it may wait a long time to be counted.
    """

    source: str
    frame: Frame
    new: bool
    """This is False if the same photo was logged before."""
    warnings: tuple[str, ...] = ()
    truth: dict[str, int] | None = None

    @property
    def tune(self) -> str:
        """The name of the sound that tells the user how the shot went."""
        if self.frame.doubts:
            return "retake"
        if self.warnings:
            return "problem"
        return "saved"

    @property
    def verdict(self) -> str:
        """The words that tell the user how the shot went."""
        if self.frame.doubts:
            return f"retake: {', '.join(self.frame.doubts)}"
        if self.frame.repeats:
            return "saved, but it repeats the last frame's ground"
        return "saved"


@dataclass(slots=True)
class Intake:
    """The step that stores a shot's photo, describes it, and logs it as a frame."""

    survey: SurveyFolder
    settings: RigSettings
    coarsest_pixels_per_m2: float = 0
    """The model's limit. The user is asked to retake a coarser shot."""
    area_m2: float | None = None
    habitat: str = ""
    notes: str = ""
    _repeats: RepeatFinder = field(init=False)

    def __post_init__(self) -> None:
        self._repeats = RepeatFinder(self.survey)

    @property
    def device(self) -> str:
        """The name under which this rig logs its frames."""
        return self.settings.name or board_name()

    def edit(self) -> Edit:
        """Start a correction in the name of the rig's observer."""
        return Edit(self.survey, self.settings.observer or self.device)

    def save(self, shot: Shot, plot: Plot, replaces: str | None = None) -> Saved:
        """Store and log a shot, or raise `NotAssessed` if it is not a photo.

        `replaces` is the id of the frame that this shot is a retake of.
        """
        if shot.unreadable:
            raise NotAssessed(shot.unreadable)
        survey = self.survey
        frame_id = sha256(shot.photo)
        known = survey.frame(frame_id)
        if known:
            self._mend_stored_photo(known.frame, shot.photo)
            return Saved(shot.source, known.frame, new=False, truth=shot.truth)

        suffix = _suffix_of(shot.photo)
        survey.store_photo(frame_id, suffix, shot.photo)
        metadata = read_metadata(shot.photo)
        moment = _moment_of(shot, metadata)
        frame = self._describe(frame_id, suffix, shot, metadata, moment, plot, replaces)
        warnings = self._warnings(frame, moment, plot)
        with survey.db.transaction():
            survey.log_frame(frame)
            survey.local.last_frame = frame_id
            if replaces:
                self.edit().rule(survey.existing(replaces), "retaken", by=frame_id)
        return Saved(shot.source, frame, new=True, warnings=warnings, truth=shot.truth)

    def _mend_stored_photo(self, frame: Frame, photo: bytes) -> None:
        """Store a logged frame's photo again, if its file is missing or damaged."""
        freed = self.survey.photo_state(frame.frame_id) == "freed"
        if freed and frame.frame_id not in lost_photos(self.survey):
            return
        path = self.survey.photo_path(frame.frame_id, frame.suffix)
        if path.exists() and path.read_bytes() == photo:
            return
        self.survey.store_photo(frame.frame_id, frame.suffix, photo)
        self.survey.set_photo_state(frame.frame_id, "held")

    def _describe(
        self,
        frame_id: str,
        suffix: str,
        shot: Shot,
        metadata: Metadata,
        moment: Moment,
        plot: Plot,
        replaces: str | None,
    ) -> Frame:
        """Make the journal entry for a shot, with any reasons to retake it."""
        settings = self.settings
        readings = shot.readings
        photo = Photo.open(shot.photo)
        footprint = footprint_of(photo, metadata, readings, settings, self.area_m2)
        position = metadata.position
        if readings and readings.position:
            position = readings.position

        doubts = pose_doubts(footprint, metadata, readings, settings)
        if footprint.pixels_per_m2(photo.size) < self.coarsest_pixels_per_m2:
            doubts.append("too high for the model")
        try:
            pixels = quality.ground_pixels(photo, footprint)
        except PassingFault:
            # The shot cannot be judged now, which is no reason to leave it out.
            repeats = None
        except NotAssessed:
            doubts.append("damaged")
            repeats = None
        else:
            doubts += quality.picture_doubts(pixels)
            repeats = self._repeats.frame_repeated_by(
                frame_id, pixels, plot, moment.time, replaces
            )

        return Frame(
            frame_id=frame_id,
            # A file's name may hold bytes that are not valid UTF-8.
            source=shot.source.encode(errors="replace").decode(),
            suffix=suffix,
            width=photo.size.width,
            height=photo.size.height,
            site=plot.site,
            plot=plot.name,
            taken=moment.time,
            time_source=moment.source,
            clock_trusted=moment.trusted,
            device_time=device_time(),
            area_m2=footprint.area_m2,
            area_basis=footprint.basis,
            quadrat=footprint.corners,
            height_m=height_of(metadata, readings, settings),
            position=position,
            device=self.device,
            observer=settings.observer,
            habitat=self.habitat or plot.habitat,
            notes=self.notes,
            doubts=tuple(doubts),
            repeats=repeats,
            demo=shot.truth is not None,
        )

    def _warnings(self, frame: Frame, moment: Moment, plot: Plot) -> tuple[str, ...]:
        """Return what the user should know about a frame that needs no retake."""
        warnings = []
        if moment.warning:
            warnings.append(moment.warning)
        elif not is_believable(moment.time):
            warnings.append(
                f"the photo is dated {moment.time:%Y-%m-%d}; "
                "mend that with `survey edit shift`"
            )
        distance_warning = far_from(plot, frame.position)
        if distance_warning:
            warnings.append(distance_warning)
        if self.settings.quadrat and frame.area_basis not in ("quadrat", "stated"):
            warnings.append(
                "the quadrat was set for photos of another shape, and was not used"
            )
        return tuple(warnings)


def _suffix_of(photo: bytes) -> str:
    """Return the file suffix for the format that a photo really has."""
    with open_image(photo) as image:
        if image.format in ("JPEG", "MPO"):
            return ".jpg"
        return f".{image.format}".lower()


def _moment_of(shot: Shot, metadata: Metadata) -> Moment:
    """Return when a shot was taken, by the best clock that there is.

    GPS time is best. Then come the rig's clock at the trigger, the camera's clock,
    the file's modification time, and the time now.
    """
    if shot.readings and shot.readings.moment.source == "gps":
        return shot.readings.moment
    if metadata.taken and metadata.time_from_gps:
        return Moment(metadata.taken, "gps", trusted=True)
    if shot.readings:
        return shot.readings.moment
    if metadata.taken:
        return Moment(metadata.taken, "exif", trusted=False)
    return shot.modified or Moment(device_time(), "device", trusted=False)
