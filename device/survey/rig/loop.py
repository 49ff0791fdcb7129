"""This module is the capture loop, which takes a shot from its trigger to its count.

Triggers run on threads of their own, and only add work to a queue. One thread does
that work in order: it exposes a shot, has `Intake` store and log it, tells the
`Listener`, and hands the frame to the `CountingQueue`. That has it counted by
`records/assessing.py`, which calls `counting/counter.py` and logs the result.
"""

import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Protocol

from survey.errors import DamagedDatabase, NotAssessed, SurveyError, Unwritable
from survey.records.current import FrameState
from survey.records.database import is_damage
from survey.records.entries import Plot
from survey.records.plot_list import next_plot
from survey.records.queries import last_at
from survey.rig.cameras.base import Camera
from survey.rig.counting_queue import CountingQueue
from survey.rig.intake import Intake, Saved
from survey.rig.sensors import Readings, Sensors
from survey.rig.shots import Shot, file_shot

LATE_SHOTS = 3
"""At most this many triggers wait for the camera. A later one would miss its ground."""
LOW_ROOM_PHOTOS = 20
"""Each shot gets a warning once the disk has room for fewer photos than this."""

Work = Callable[[], object]


class Listener(Protocol):
    """Whatever tells the user what the rig does. Any thread may call it."""

    def saved(self, saved: Saved) -> None:
        """A shot is safely on the disk."""

    def counted(self, saved: Saved, state: FrameState) -> None:
        """A saved shot has been counted, or has been found not assessable."""

    def unreadable(self, source: str, reason: str) -> None:
        """A shot was not a photo, and was not saved."""

    def on_notice(self, news: str) -> None:
        """Something ordinary has happened, such as a move to another plot."""

    def problem(self, message: str) -> None:
        """Something has failed, and the rig carries on."""


@dataclass(frozen=True, slots=True)
class RefusedPhoto:
    """A photo that stays in the watched folder until the disk has room for it."""

    path: Path
    readings: Readings | None
    plot: Plot
    replaces: str | None


class Rig:
    """A running capture. It stops after `frames` shots, if that number is given.

    Any thread may call `later`, `trigger` and `quit`. The other methods belong to
    the thread that calls `run`; pass them to `later` from anywhere else.
    """

    def __init__(
        self,
        intake: Intake,
        queue: CountingQueue,
        listener: Listener,
        plot: Plot,
        camera: Camera | None,
        frames: int | None,
    ) -> None:
        self.intake = intake
        self.survey = intake.survey
        self.queue = queue
        self.listener = listener
        self.plot = plot
        self.camera = camera
        self.frames_left = frames
        self.sensors = Sensors()
        self.stop = Event()
        self.retake_next = False
        # None in the queue ends the loop.
        self._work: SimpleQueue[Work | None] = SimpleQueue()
        self._had_position = False
        self._refused: list[RefusedPhoto] = []

    def later(self, work: Work) -> None:
        """Add work to the end of the queue."""
        self._work.put(work)

    def trigger(self) -> None:
        """Queue a shot, unless the camera is too far behind."""
        if self._work.qsize() >= LATE_SHOTS:
            self.listener.problem(
                "a shot was skipped: "
                "the triggers come faster than the camera can follow"
            )
        else:
            self.later(self.shoot)

    def quit(self) -> None:
        """End the loop once the work that is in the queue is done."""
        self._work.put(None)

    def run(self) -> None:
        """Do the queued work until the rig stops. A failed shot does not stop it."""
        while not self.stop.is_set():
            work = self._work.get()
            if work is None:
                return
            self._do_and_report_failure(work)

    def expose(self) -> Shot:
        """Take a photo with the camera, together with the sensors' readings."""
        if not self.camera:
            raise SurveyError("this source has no camera to trigger")
        readings = self.sensors.read()
        try:
            return replace(self.camera.shoot(), readings=readings)
        except SurveyError as error:
            raise SurveyError(f"no photo was taken: {error}") from error

    def shoot(self, retake: bool = False) -> Saved | None:
        """Take a photo with the camera, and save it."""
        return self.take(self.expose(), retake)

    def retake(self) -> None:
        """Replace the last frame with a new shot.

        The rig cannot trigger the camera that fills a watched folder, so there the
        next photo to arrive is the retake.
        """
        if self.camera:
            self.shoot(retake=True)
        else:
            self.retake_next = True

    def take(self, shot: Shot, retake: bool = False) -> Saved | None:
        """Save a shot at the current plot. Return None if it is not a photo.

        A retake replaces the last frame, if that frame is of the same plot.
        """
        retake = retake or self.retake_next
        replaces = last_at(self.survey, self.plot.key) if retake else None
        saved = self._take_at(
            self.plot, shot, replaces, nothing_to_replace=retake and not replaces
        )
        if saved:
            self.retake_next = False
        return saved

    def take_all(self, shots: Iterable[Shot]) -> None:
        """Save one shot after another, until they run out or the rig stops."""
        for shot in shots:
            self.take(shot)
            if self.stop.is_set():
                break

    def take_watched(self, shot: Shot) -> None:
        """Save a photo from a watched folder. If the disk is full, try again later."""
        self._do_and_report_failure(self.take_refused)
        try:
            self.take(shot)
        except SurveyError:
            if not self._has_room_for(shot):
                self._remember_refused(shot)
            raise

    def take_refused(self) -> None:
        """Save the watched photos that did not fit earlier, as far as they fit now."""
        for refused in list(self._refused):
            if not refused.path.exists():
                # Its memory card is out, and may be put back.
                continue
            shot = replace(file_shot(refused.path), readings=refused.readings)
            if self.stop.is_set() or not self._has_room_for(shot):
                return
            self._refused.remove(refused)
            self._take_at(refused.plot, shot, refused.replaces)

    def step_plot(self, step: int = 1) -> None:
        """Move to the next plot, or with a step of -1 to the previous one."""
        self.go_to(next_plot(self.survey, self.plot, step))

    def go_to(self, plot: Plot) -> None:
        """Move to a plot, and remember it so that a restart goes on there."""
        self.survey.local.plot = (plot.site, plot.name)
        self.plot = plot
        self.retake_next = False
        self.listener.on_notice(f"Site {plot.site}, plot {plot.name}")

    def accept(self) -> None:
        """Let the last frame into the totals, although it is doubtful or repeated."""
        frame_id = self.survey.local.last_frame
        state = self.survey.frame(frame_id) if frame_id else None
        if not state or state.left_out not in ("doubtful", "repeated"):
            raise SurveyError("the last frame needs no accepting")
        self.intake.edit().rule(state, "accepted")
        self.listener.on_notice(f"Accepted frame {state.id[:12]}")

    def _do_and_report_failure(self, work: Work) -> None:
        try:
            work()
        except (SurveyError, OSError, sqlite3.Error) as error:
            self.listener.problem(str(error))

    def _has_room_for(self, shot: Shot) -> bool:
        return self.survey.room_bytes() >= len(shot.photo)

    def _remember_refused(self, shot: Shot) -> None:
        replaces = last_at(self.survey, self.plot.key) if self.retake_next else None
        refused = RefusedPhoto(Path(shot.source), shot.readings, self.plot, replaces)
        self._refused.append(refused)
        self.retake_next = False

    def _take_at(
        self,
        plot: Plot,
        shot: Shot,
        replaces: str | None,
        nothing_to_replace: bool = False,
    ) -> Saved | None:
        """Save a shot, acknowledge it, and queue it for counting, in that order."""
        try:
            saved = self.intake.save(shot, plot, replaces)
            saved = self._with_warnings(saved, shot, nothing_to_replace)
        except NotAssessed as error:
            # It goes through the queue so that results keep the order of the shots.
            report = partial(self.listener.unreadable, shot.source, str(error))
            self.queue.call_in_turn(report)
            self._use_up_a_frame()
            return None
        except (DamagedDatabase, Unwritable) as error:
            raise SurveyError(f"{shot.source} was NOT saved: {error}") from error
        except (OSError, sqlite3.Error) as error:
            if is_damage(error):
                raise DamagedDatabase(
                    f"{shot.source} was NOT saved: {self.survey.db.path}: {error}"
                ) from error
            raise SurveyError(
                f"{shot.source} was NOT saved ({error}); "
                f"check the disk of {self.survey.folder}"
            ) from error
        self.listener.saved(saved)
        self.queue.count(saved.frame.frame_id, partial(self.listener.counted, saved))
        self._use_up_a_frame()
        return saved

    def _use_up_a_frame(self) -> None:
        if self.frames_left is None:
            return
        self.frames_left -= 1
        if self.frames_left == 0:
            self.stop.set()

    def _with_warnings(
        self, saved: Saved, shot: Shot, nothing_to_replace: bool
    ) -> Saved:
        """Add the warnings that depend on the state of the rig, not on the photo."""
        warnings = list(saved.warnings)
        if saved.frame.position:
            self._had_position = True
        elif shot.readings and self._had_position:
            warnings.append("no GPS fix: saved without a position")
        if saved.new:
            if nothing_to_replace:
                warnings.append(
                    "nothing was replaced, as the last frame is not of this plot; "
                    "see `survey edit void`"
                )
            room = self.survey.room_photos()
            if room < LOW_ROOM_PHOTOS:
                warnings.append(f"the disk has room for about {room} more photos")
        return replace(saved, warnings=tuple(warnings))
