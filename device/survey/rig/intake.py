"""From a shot to a logged frame, with its verdict."""

import socket
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from PIL import Image

from survey.dates import is_believable
from survey.errors import NotAssessed
from survey.ground.footprint import Footprint
from survey.imaging import quality
from survey.imaging.metadata import Metadata, read_metadata
from survey.imaging.photo import Photo, open_image
from survey.imaging.repeats import ground_pattern, same_ground
from survey.records.corrections import Edit
from survey.records.entries import Frame, Plot
from survey.records.folder import SurveyFolder, sha256
from survey.records.plot_list import far_from
from survey.records.queries import last_kept
from survey.rig.footprints import altitude_of, footprint_of, height_of, pose_doubts
from survey.rig.sensors import Moment, device_time
from survey.rig.settings import RigSettings
from survey.rig.shots import Shot

REPEAT_WITHIN = timedelta(minutes=10)
SERIAL_NUMBER = Path("/proc/device-tree/serial-number")


def board_name() -> str:
    """Rigs from one cloned card share a host name, but a Jetson or Pi has a serial number of its own."""
    serial = SERIAL_NUMBER.read_text().strip("\0\n") if SERIAL_NUMBER.exists() else ""
    return f"{socket.gethostname()}-{serial[-6:]}" if serial else socket.gethostname()


@dataclass(frozen=True, slots=True)
class Saved:
    """The photo and its row are on the disk. It does not hold the photo, as it may wait long to be counted."""

    source: str
    frame: Frame
    new: bool
    warnings: tuple[str, ...] = ()
    truth: dict[str, int] | None = None

    @property
    def tune(self) -> str:
        return (
            "retake" if self.frame.doubts else "problem" if self.warnings else "saved"
        )

    @property
    def verdict(self) -> str:
        if self.frame.doubts:
            return f"retake: {', '.join(self.frame.doubts)}"
        return (
            "saved, but it repeats the last frame's ground"
            if self.frame.repeats
            else "saved"
        )


@dataclass(slots=True)
class Intake:
    survey: SurveyFolder
    settings: RigSettings
    coarsest_pixels_per_m2: float = 0
    area_m2: float | None = None
    habitat: str = ""
    notes: str = ""
    _patterns: dict[str, Image.Image] = field(default_factory=dict)

    def save(self, shot: Shot, plot: Plot, replaces: str | None = None) -> Saved:
        """Raises NotAssessed if the shot is no photo. `replaces` makes it an explicit retake of that frame."""
        if shot.unreadable:
            raise NotAssessed(shot.unreadable)
        survey, frame_id = self.survey, sha256(shot.photo)
        if known := survey.frame(frame_id):
            if survey.photo_state(frame_id) != "freed" and not _holds(
                survey, known.frame, shot.photo
            ):
                survey.store_photo(frame_id, known.frame.suffix, shot.photo)
                survey.set_photo_state(frame_id, "held")
            return Saved(shot.source, known.frame, new=False, truth=shot.truth)
        with open_image(shot.photo) as image:
            suffix = (
                ".jpg"
                if image.format in ("JPEG", "MPO")
                else f".{image.format}".lower()
            )
        survey.store_photo(frame_id, suffix, shot.photo)
        frame, warnings = self._describe(frame_id, suffix, shot, plot, replaces)
        with survey.db.transaction():
            survey.log_frame(frame)
            survey.local.last_frame = frame_id
            if replaces:
                self.edit().rule(survey.existing(replaces), "retaken", by=frame_id)
        return Saved(shot.source, frame, True, warnings, shot.truth)

    @property
    def device(self) -> str:
        return self.settings.name or board_name()

    def edit(self) -> Edit:
        return Edit(self.survey, self.settings.observer or self.device)

    def _describe(
        self, frame_id: str, suffix: str, shot: Shot, plot: Plot, replaces: str | None
    ) -> tuple[Frame, tuple[str, ...]]:
        photo, metadata, readings, settings = (
            Photo.open(shot.photo),
            read_metadata(shot.photo),
            shot.readings,
            self.settings,
        )
        footprint = footprint_of(photo, metadata, readings, settings, self.area_m2)
        moment, height_m = (
            _moment(shot, metadata),
            height_of(metadata, readings, settings),
        )
        position = (readings.position if readings else None) or metadata.position
        tilt_deg = (
            readings.tilt_deg
            if readings and metadata.tilt_deg is None and not settings.gimbal
            else metadata.tilt_deg
        )
        doubts = pose_doubts(
            footprint, height_m, altitude_of(metadata, readings), tilt_deg, settings
        )
        if footprint.pixels_per_m2(photo.size) < self.coarsest_pixels_per_m2:
            doubts.append("too high for the model")
        repeats = None
        try:
            pixels = quality.ground_pixels(photo, footprint)
            doubts += quality.picture_doubts(pixels)
            repeats = self._repeated(
                frame_id, ground_pattern(pixels), plot, moment.time, replaces
            )
        except NotAssessed:
            doubts.append("damaged")
        frame = Frame(
            frame_id=frame_id,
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
            height_m=height_m,
            position=position,
            device=self.device,
            observer=settings.observer,
            habitat=self.habitat or plot.habitat,
            notes=self.notes,
            doubts=tuple(doubts),
            repeats=repeats,
            demo=shot.truth is not None,
        )
        unfitting = settings.quadrat and footprint.basis not in ("quadrat", "stated")
        warnings = (
            moment.warning or _reset_clock(moment),
            far_from(plot, position),
            "the quadrat was set for photos of another shape, and was not used"
            * bool(unfitting),
        )
        return frame, tuple(filter(None, warnings))

    def _repeated(
        self,
        frame_id: str,
        pattern: Image.Image,
        plot: Plot,
        taken: datetime,
        replaces: str | None,
    ) -> str | None:
        """Judged against the last frame in the totals, so that a good shot after a doubtful one counts."""
        earlier_id = last_kept(self.survey, plot.key, taken.date())
        self._patterns = {
            key: value for key, value in self._patterns.items() if key == earlier_id
        } | {frame_id: pattern}
        earlier = (
            self.survey.existing(earlier_id)
            if earlier_id and earlier_id != replaces
            else None
        )
        if earlier and abs(earlier.taken - taken) <= REPEAT_WITHIN:
            with suppress(NotAssessed):  # Its photo may have been freed.
                if earlier.id not in self._patterns:
                    self._patterns[earlier.id] = _pattern_of(
                        Photo.open(self.survey.photo_of(earlier)), earlier.footprint
                    )
                return (
                    earlier.id
                    if same_ground(self._patterns[earlier.id], pattern)
                    else None
                )
        return None


def _pattern_of(photo: Photo, footprint: Footprint) -> Image.Image:
    return ground_pattern(quality.ground_pixels(photo, footprint))


def _holds(survey: SurveyFolder, frame: Frame, photo: bytes) -> bool:
    path = survey.photo_path(frame.frame_id, frame.suffix)
    return path.exists() and path.read_bytes() == photo


def _reset_clock(moment: Moment) -> str | None:
    if is_believable(moment.time):
        return None
    return (
        f"the photo is dated {moment.time:%Y-%m-%d}; mend that with `survey edit shift`"
    )


def _moment(shot: Shot, metadata: Metadata) -> Moment:
    """GPS time first; then the rig's clock at the trigger, the camera's, and the file's."""
    if shot.readings and shot.readings.moment.source == "gps":
        return shot.readings.moment
    if metadata.taken and (metadata.time_from_gps or not shot.readings):
        return Moment(
            metadata.taken,
            "gps" if metadata.time_from_gps else "exif",
            metadata.time_from_gps,
        )
    return (
        shot.readings.moment
        if shot.readings
        else shot.modified or Moment(device_time(), "device", False)
    )
