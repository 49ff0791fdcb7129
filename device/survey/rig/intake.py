"""From a shot to a logged frame."""

import socket
from dataclasses import dataclass
from datetime import datetime

from survey.counting.footprint import Footprint
from survey.counting.photo import Photo, open_image
from survey.records.entries import Frame
from survey.records.folder import Survey, sha256
from survey.rig.shots import Shot


@dataclass(frozen=True, slots=True)
class Intake:
    survey: Survey
    site: str
    plot: str
    footprint: Footprint

    def save(self, shot: Shot) -> tuple[str, bool]:
        """The frame's id, and whether it is new. Durable on return."""
        frame_id = sha256(shot.photo)
        if self.survey.frame(frame_id):
            return frame_id, False
        with open_image(shot.photo) as image:
            suffix = ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
        size, now = Photo.open(shot.photo).size, datetime.now().astimezone()
        frame = Frame(
            frame_id=frame_id,
            source=shot.source,
            suffix=suffix,
            width=size.width,
            height=size.height,
            site=self.site,
            plot=self.plot,
            taken=now,
            time_source="device",
            clock_trusted=False,
            device_time=now,
            area_m2=self.footprint.area_m2,
            area_basis=self.footprint.basis,
            device=socket.gethostname(),
            demo=shot.truth is not None,
        )
        self.survey.log_frame(frame, shot.photo)
        return frame_id, True
